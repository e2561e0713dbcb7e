/* ---- Alternate stacks ----
 *
 * A thread that has overflowed its stack needs another to run the handler on, and
 * only the thread itself can set one. So pthread_create is wrapped. */

/* An earlier handler runs on it too. Pages that are never used cost nothing. */
#define BT_ALTERNATE_SIZE (32768 * BT_WORD)
#define BT_GUARD_SIZE 65536u
#define BT_LEAST_ALTERNATE_SIZE 32768u

/* Older glibc keeps threads and dlsym in libraries that the program may not link. */
#if !BT_THREADS || defined(BACKTRAIL_NO_WRAP)
#define BT_WRAP 0
#elif defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 34)
#define BT_WRAP 1
#define BT_MERGED_GLIBC
#include <mqueue.h>
#elif defined(__GLIBC__) && !defined(__UCLIBC__) && !defined(BACKTRAIL_WRAP)
#define BT_WRAP 0
#else
#define BT_WRAP 1
#endif

/* Returns a stack with a guard below it. */
BT_PRIVATE char *bt_new_alternate(void)
{
    char *memory = (char *)bt_map(BT_GUARD_SIZE + BT_ALTERNATE_SIZE);
    if (memory == NULL)
        return NULL;
    mprotect(memory, BT_GUARD_SIZE, PROT_NONE);
    return memory + BT_GUARD_SIZE;
}

#if BT_WRAP
static pthread_key_t bt_alternate_key;
static pthread_once_t bt_threads_once = PTHREAD_ONCE_INIT;
static int bt_has_alternate_key;
#endif

/* Gives the calling thread a stack, to be freed when it ends. */
BT_PRIVATE int bt_use_alternate(char *memory)
{
    stack_t stack;
    stack.ss_sp = memory;
    stack.ss_size = BT_ALTERNATE_SIZE;
    stack.ss_flags = 0;
#if BT_WRAP
    if (bt_has_alternate_key)
        pthread_setspecific(bt_alternate_key, memory);
#endif
    return sigaltstack(&stack, NULL);
}

#if BT_WRAP

#include <dlfcn.h>

typedef void *bt_routine(void *);
typedef int bt_create(pthread_t *, const pthread_attr_t *, bt_routine *, void *);

typedef struct {
    bt_routine *routine;
    void *argument;
} bt_thread_start;

/* The C library's own name for pthread_create, in a static program. */
BT_EXTERN_C bt_create __pthread_create __attribute__((weak)), __pthread_create_2_1 __attribute__((weak));
#pragma weak dlsym

/* Our definition keeps the linker from taking the library's, unless one of these needs it. */
static void (*const bt_thread_library[])(void) __attribute__((used)) = {
    (void (*)(void))pthread_join,
    (void (*)(void))pthread_exit,
#ifdef BT_MERGED_GLIBC
    (void (*)(void))mq_notify,
#endif
};

static bt_create *bt_real_create;

BT_PRIVATE void bt_free_alternate(void *memory)
{
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && stack.ss_sp == memory) {
        stack.ss_flags = SS_DISABLE;
        if (sigaltstack(&stack, NULL) != 0)
            return; /* the thread ends inside a handler */
    }
    munmap((char *)memory - BT_GUARD_SIZE, BT_GUARD_SIZE + BT_ALTERNATE_SIZE);
}

BT_PRIVATE void bt_prepare_threads(void)
{
    void *next = NULL;
    bt_real_create = __pthread_create_2_1 != NULL ? __pthread_create_2_1 : __pthread_create;
    if (bt_real_create == NULL) {
        next = dlsym(RTLD_NEXT, "pthread_create");
        memcpy(&bt_real_create, &next, sizeof next);
    }
    bt_has_alternate_key = pthread_key_create(&bt_alternate_key, bt_free_alternate) == 0;
}

/* It ends in a tail call, to leave no frame of its own in the thread's stack. */
#ifndef __clang__
__attribute__((optimize("O2", "optimize-sibling-calls")))
#endif
static BT_PLAIN void *bt_run_thread(void *start)
{
    bt_routine *routine = ((bt_thread_start *)start)->routine;
    void *argument = ((bt_thread_start *)start)->argument;
    bt_use_alternate((char *)start);
    return routine(argument);
}

BT_PUBLIC BT_TUNED __attribute__((weak)) int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, bt_routine *routine, void *argument)
#if defined(__cplusplus) && defined(__THROWNL)
    __THROWNL
#endif
{
    bt_thread_start *start;
    int error;
    pthread_once(&bt_threads_once, bt_prepare_threads);
    if (bt_real_create == NULL)
        return ENOSYS;
    if (!bt_has_alternate_key || (start = (bt_thread_start *)(void *)bt_new_alternate()) == NULL)
        return bt_real_create(thread, attributes, routine, argument);
    start->routine = routine;
    start->argument = argument;
    if ((error = bt_real_create(thread, attributes, bt_run_thread, start)) != 0)
        bt_free_alternate(start);
    return error;
}

#endif

/* Gives the calling thread an alternate stack, unless it has one that is large enough. */
BT_PRIVATE int bt_protect_thread(void)
{
    stack_t stack;
    char *memory;
    if (sigaltstack(NULL, &stack) == 0 && !(stack.ss_flags & SS_DISABLE) &&
        (stack.ss_size >= BT_LEAST_ALTERNATE_SIZE || stack.ss_flags & SS_ONSTACK))
        return 0;
#if BT_WRAP
    pthread_once(&bt_threads_once, bt_prepare_threads);
#endif
    return (memory = bt_new_alternate()) != NULL ? bt_use_alternate(memory) : -1;
}
