// Each argument is a mistake that the C library or a sanitizer has words for.
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static int shared;

static void *race(void *unused) {
    shared++;
    return unused;
}

int main(int argc, char **argv) {
    char *volatile block = malloc(8), small[4];
    volatile int most = INT_MAX;
    if (!strcmp(argv[1], "fortify")) return *strcpy(small, argv[1]) + small[argc];
    if (!strcmp(argv[1], "overflow")) return most + argc;
    if (!strcmp(argv[1], "race")) {
        pthread_t one, other;
        pthread_create(&one, NULL, race, NULL);
        pthread_create(&other, NULL, race, NULL);
        pthread_join(one, NULL);
        pthread_join(other, NULL);
        return shared;
    }
    free(block);
    if (!strcmp(argv[1], "twice")) free(block);
    return block[0];
}
