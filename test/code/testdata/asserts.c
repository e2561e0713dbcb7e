/* Fails an assert four calls deep: from main, or with THREADS in a thread. */
#include <assert.h>
#ifdef THREADS
#include <pthread.h>
#include <unistd.h>
#endif

#define KEEP __attribute__((noinline))

volatile int count;

KEEP void fourth(int n) { assert(n == 0); }
KEEP void third(int n) { fourth(n + 1); count++; }
KEEP void second(int n) { char text[300] = {0}; third(text[count] + n); count++; }
KEEP void *first(void *unused) { second(count); count++; return unused; }

int main(void)
{
#ifdef THREADS
    pthread_t thread;
    pthread_create(&thread, 0, first, 0);
    for (;;)
        pause();
#else
    first(0);
    return count;
#endif
}
