/* Tasks that share more than threads do, and more threads than can record. The first argument chooses. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define STACK (256 * 1024)

static volatile int sink;
static long calls;
static pthread_barrier_t barrier;

NOINLINE static void in_child(void) { sink++; }
NOINLINE static void in_parent(void) { sink++; }

NOINLINE static int child(void *unused)
{
    for (long i = 0; i < calls; i++)
        in_child();
    return unused != NULL;
}

NOINLINE static void *thread(void *unused)
{
    in_child();
    pthread_barrier_wait(&barrier);
    return unused;
}

int main(int argc, char **argv)
{
    static char far[2][STACK];
    char near[2][STACK];
    long count = atol(argv[2]);
    int status = 0;

    calls = argc > 3 ? atol(argv[3]) : 0;
    if (strcmp(argv[1], "clone") == 0) {
        for (long round = 0; round < count && status == 0; round++) {
            for (int i = 0; i < 2; i++)
                clone(child, (round % 2 ? near : far)[i] + STACK, CLONE_VM | SIGCHLD, NULL);
            for (long i = 0; i < calls; i++)
                in_parent();
            while (status == 0 && wait(&status) > 0)
                continue;
        }
    } else if (strcmp(argv[1], "threads") == 0) {
        pthread_t *ids = calloc(count, sizeof *ids);
        pthread_attr_t small;

        pthread_attr_init(&small);
        pthread_attr_setstacksize(&small, 128 * 1024);
        pthread_barrier_init(&barrier, NULL, count);
        for (long i = 0; i < count; i++) {
            if (pthread_create(&ids[i], &small, thread, NULL) != 0)
                return 2;
        }
        for (long i = 0; i < count; i++)
            pthread_join(ids[i], NULL);
        in_parent();
    } else { /* It limits its own address space to some megabytes, and uses half. */
        struct rlimit limit = {count << 20, count << 20};
        void *volatile memory = setrlimit(RLIMIT_AS, &limit) == 0 ? malloc(count << 19) : NULL;

        status = memory == NULL;
    }
    return status != 0;
}
