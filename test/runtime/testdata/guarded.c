/* Threads whose stacks are one mapping, with guards inside it, as glibc 2.42 makes them on Linux 6.13.
 * The second argument says which thread runs into trouble, and the third whether by overflowing. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backtrail.h"

#define GUARD_INSTALL 102
enum { THREADS = 3, SIZE = 1 << 20, GUARD = 4096 };

static int overflows;

int recurse(int depth)
{
    volatile char pad[100];

    pad[0] = (char)depth;
    if (!overflows && depth == 2000)
        *(volatile int *)(long)overflows = 1;
    return depth < 0 ? 0 : recurse(depth + 1) + pad[0];
}

void *worker(void *chosen)
{
    while (!chosen)
        pause();
    return (void *)(long)recurse(0);
}

int main(int argc, char **argv)
{
    char *memory = mmap(NULL, THREADS * SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    pthread_attr_t attributes;
    pthread_t thread;

    overflows = argc > 3;
    backtrail_install(argv[1]);
    for (long i = 0; i < THREADS; i++) {
        if (madvise(memory + i * SIZE, GUARD, GUARD_INSTALL) != 0)
            mprotect(memory + i * SIZE, GUARD, PROT_NONE); /* as glibc does on an older kernel */
    }
    for (long i = 0; i < THREADS; i++) {
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, memory + i * SIZE + GUARD, SIZE - GUARD);
        pthread_create(&thread, &attributes, worker, (void *)(long)(i == atol(argv[2])));
    }
    return pause();
}
