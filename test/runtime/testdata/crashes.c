/* Crashes in the way that its first argument names, with the runtime installed.
 * The second argument is the folder for dumps. */
#define _GNU_SOURCE
#include <alloca.h>
#include <assert.h>
#include <link.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#if !defined(__UCLIBC__) || defined(__UCLIBC_HAS_THREADS__)
#include <pthread.h>
#define THREADS
#endif

#include "backtrail.h"

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

#pragma weak _DYNAMIC
extern ElfW(Dyn) _DYNAMIC[];

static const char *how;
static volatile int sink;
static int *volatile nowhere;
static void (*volatile no_function)(void);
static int is(const char *name) { return strcmp(how, name) == 0; }
static void say(const char *text) { sink = (int)write(1, text, strlen(text)); }

KEEP void store(int *p) { *p = 1; }

KEEP int recurse(int depth)
{
    volatile int local = depth;
    return sink < 0 ? 0 : recurse(depth + 1) + local;
}

KEEP int compare(const void *a, const void *b)
{
    store(nowhere);
    return *(const int *)a - *(const int *)b + sink;
}

KEEP void on_signal(int number)
{
    if (is("print-in-handler"))
        backtrail_print(2);
    else
        store(nowhere);
    sink = number;
}

KEEP void large_frame(void)
{
    volatile char buffer[20000];
    buffer[sink] = 0;
    store(nowhere);
    sink = buffer[0];
}

KEEP void with_alloca(int size)
{
    volatile char *buffer = (char *)alloca((size_t)size);
    buffer[0] = 0;
    if (sink >= 0)
        abort();
    sink = buffer[0];
}

KEEP void with_varargs(int count, ...)
{
    va_list list;
    va_start(list, count);
    sink = va_arg(list, int);
    va_end(list);
    abort();
}

KEEP void in_switch(int value)
{
    switch (value) {
    case 0: sink += 3; break;
    case 1: say("one"); break;
    case 2: sink = recurse(2); break;
    case 3: assert(value != 3); break;
    case 4: sink ^= 9; break;
    case 5: store(nowhere); break;
    case 6: sink *= 11; break;
    }
    sink++;
}

KEEP void smash(void)
{
    char buffer[16];
    char *volatile hidden = buffer;
    memset(hidden, 'A', 96);
    if (is("smash-print")) {
        backtrail_print(2);
        _exit(0);
    }
    store(nowhere);
    sink++;
}

KEEP int in_loader(struct dl_phdr_info *info, size_t size, void *data)
{
    store(nowhere);
    return info != data && size > 0;
}

KEEP void ruin_heap(void)
{
    char *volatile block = (char *)malloc(2000), *volatile next = (char *)malloc(2000), *volatile freed = block;
    free(block);
    ((volatile size_t *)freed)[0] = ((volatile size_t *)freed)[1] = 0x414140;
    block = (char *)malloc(3000);
    free(next);
    sink++;
}

/* Points the loader's list of libraries into the void. */
static void ruin_loader(void)
{
    const ElfW(Dyn) *entry;
    for (entry = _DYNAMIC; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_DEBUG)
            memset(((struct r_debug *)entry->d_un.d_ptr)->r_map, 0x41, 128);
}

static void close_log(void)
{
    int ends[2];
    if (pipe(ends) == 0 && dup2(ends[1], 2) == 2)
        close(ends[0]);
}

KEEP void inner(void)
{
    int numbers[2] = {2, 1};
    stack_t stack = {0};
    struct sigaction action = {0};
    action.sa_handler = on_signal;
    if (is("alternate") && (stack.ss_sp = malloc(stack.ss_size = 65536)) != NULL && sigaltstack(&stack, NULL) == 0)
        action.sa_flags = SA_ONSTACK;
    sigaction(SIGUSR1, &action, NULL);

    if (is("closed-log"))
        close_log();
    if (is("ruined-loader"))
        ruin_loader(), store(nowhere);
    if (is("print"))
        backtrail_print(2);
    else if (is("assert"))
        assert(sink == 42);
    else if (is("call-null"))
        no_function();
    else if (is("trap"))
        __builtin_trap();
    else if (is("raise"))
        raise(SIGBUS);
    else if (is("in-libc"))
        sink = (int)strlen((const char *)nowhere);
    else if (is("callback"))
        qsort(numbers, 2, sizeof *numbers, compare);
    else if (is("handler") || is("alternate") || is("print-in-handler"))
        raise(SIGUSR1);
    else if (is("overflow") || is("thread-overflow"))
        sink = recurse(0);
    else if (is("large-frame"))
        large_frame();
    else if (is("alloca"))
        with_alloca(300 + sink);
    else if (is("varargs"))
        with_varargs(1, 2);
    else if (is("switch"))
        in_switch(3 + sink);
    else if (is("smash") || is("smash-print"))
        smash();
    else if (is("loader"))
        dl_iterate_phdr(in_loader, NULL);
    else if (is("malloc"))
        ruin_heap();
    else
        store(nowhere);
    sink++;
}

KEEP void middle(void) { inner(); sink++; }
KEEP void outer(void) { middle(); sink++; }

#ifdef THREADS
static pthread_barrier_t together;

KEEP void *worker(void *unused)
{
    pthread_barrier_wait(&together);
    outer();
    return unused;
}

static void in_threads(unsigned count)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    pthread_barrier_init(&together, NULL, count);
    while (count-- > 0)
        pthread_create(&thread, &attributes, worker, NULL);
    pthread_join(thread, NULL);
}
#endif

int main(int argc, char **argv)
{
    how = argv[1];
    if (backtrail_install(argc > 2 ? argv[2] : NULL) != 0)
        perror("backtrail_install");
    if (is("no-descriptors"))
        while (dup(1) >= 0)
            continue;
#ifdef THREADS
    if (is("thread") || is("thread-overflow") || is("two-threads"))
        in_threads(is("two-threads") ? 2 : 1);
#endif
    outer();
    return sink < 0;
}
