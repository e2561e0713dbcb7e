/* As many threads as the argument says, each with values of its own, and then a crash. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_barrier_t started;

static int descend(long id, int depth)
{
    char label[32];
    snprintf(label, sizeof label, "connection %ld", id);
    if (depth > 0)
        return descend(id, depth - 1) + label[0];
    pthread_barrier_wait(&started);
    return pause();
}

static void *serve(void *id)
{
    return (void *)(long)descend((long)id, (long)id % 12);
}

int main(int argc, char **argv)
{
    long count = atol(argv[1]);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 16 << 10);
    pthread_barrier_init(&started, NULL, count);
    for (long id = 1; id < count; id++) {
        pthread_t thread;
        if (pthread_create(&thread, &small, serve, (void *)id))
            return 1;
    }
    pthread_barrier_wait(&started);
    return *(volatile int *)0;
}
