/* Ends with 16 million calls open, on a stack of its own that is large enough. */
#include <pthread.h>
#include <unistd.h>

static int descend(int depth)
{
    if (depth == 16000000)
        _exit(0);
    return descend(depth + 1) + 1;
}

static void *start(void *unused) { return (char *)unused + descend(1); }

int main(void)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 30);
    return pthread_create(&thread, &attributes, start, 0) || pthread_join(thread, 0);
}
