// Each argument is a mistake that the C library or a sanitizer has words for.
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

static int shared;
static long turn;

// ThreadSanitizer may miss two writes at the same instant. It does not take relaxed turns for an order.
static void *race(void *mine) {
    while (__atomic_load_n(&turn, __ATOMIC_RELAXED) != (long)mine) sched_yield();
    shared++;
    __atomic_store_n(&turn, 1, __ATOMIC_RELAXED);
    return NULL;
}

int main(int argc, char **argv) {
    char *volatile block = malloc(8), small[4];
    volatile int most = INT_MAX;
    if (!strcmp(argv[1], "fortify")) return *strcpy(small, argv[1]) + small[argc];
    if (!strcmp(argv[1], "overflow")) return most + argc;
    if (!strcmp(argv[1], "race")) {
        pthread_t one, other;
        pthread_create(&one, NULL, race, NULL);
        pthread_create(&other, NULL, race, (void *)1);
        pthread_join(one, NULL);
        pthread_join(other, NULL);
        return shared;
    }
    free(block);
    if (!strcmp(argv[1], "twice")) free(block);
    return block[0];
}
