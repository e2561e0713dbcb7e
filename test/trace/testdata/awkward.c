/* Programs that are hard on hooks. The first argument chooses. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#define NOINLINE __attribute__((noinline))

static volatile int sink;

NOINLINE static void leaf(void) { sink++; }

/* The C library and the runtime's start-up call this too. */
void *__libc_malloc(size_t);
void *malloc(size_t size) { return __libc_malloc(size); }

NOINLINE static void descend(int depth)
{
    if (depth != 0)
        descend(depth - 1);
    sink++;
}

static ucontext_t home, away;

NOINLINE static void yield(void) { swapcontext(&away, &home); }

NOINLINE static void coroutine(void)
{
    for (;;) {
        leaf();
        yield();
    }
}

/* Each coroutine is dropped in mid-call, and its stack unmapped. */
NOINLINE static void *schedule(void *unused)
{
    for (int i = 0; i < 50; i++) {
        getcontext(&away);
        away.uc_stack.ss_size = 1 << 16;
        away.uc_stack.ss_sp = mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        makecontext(&away, coroutine, 0);
        for (int j = 0; j < 3; j++) {
            swapcontext(&home, &away);
            leaf();
        }
        munmap(away.uc_stack.ss_sp, 1 << 16);
        leaf();
    }
    return unused;
}

int main(int argc, char **argv)
{
    static char low[1 << 18] __attribute__((aligned(16)));
    pthread_attr_t attributes;
    pthread_t thread;

    if (argc == 3)
        descend((int)strtol(argv[2], NULL, 10));
    if (strcmp(argv[1], "coroutines") == 0) {
        /* Once with the coroutines' stacks below the thread's, and once above. */
        schedule(NULL);
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, low, sizeof low);
        pthread_create(&thread, &attributes, schedule, NULL);
        pthread_join(thread, NULL);
    }
    return 0;
}
