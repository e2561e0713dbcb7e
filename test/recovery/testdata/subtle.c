/* Damages its own frame in a way that looks harmless, then aborts. It needs frame pointers. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define FUNCTION __attribute__((noipa))

static void *elsewhere;
volatile int sink;

FUNCTION int remember(void) {
    elsewhere = __builtin_return_address(0);
    return sink;
}

FUNCTION int bystander(void) { return remember() + 1; }

FUNCTION int victim(const char *how) {
    void *volatile *record = __builtin_frame_address(0);
    if (strcmp(how, "other-call") == 0)
        record[1] = elsewhere; /* a true return address, of a frame of the same size */
    else if (strcmp(how, "frame-pointer") == 0)
        record[0] = *(void **)record[0]; /* skips a frame */
    else
        record[0] = record[1] = 0; /* how a stack ends */
    abort();
}

FUNCTION int inner(const char *how) { return victim(how) + 1; }
FUNCTION int middle(const char *how) { return inner(how) + 2; }
FUNCTION void *outer(void *how) { return (char *)how + middle(how); }

int main(int argc, char **argv) {
    pthread_t thread;
    bystander();
    if (strcmp(argv[argc - 1], "thread") != 0)
        return outer(argv[argc - 1]) != 0;
    pthread_create(&thread, 0, outer, argv[argc - 1]);
    return pthread_join(thread, 0);
}
