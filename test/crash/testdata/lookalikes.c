/* Crashes whose signs are those of another kind of crash. The first argument picks one.
 * With -DPLUGIN this is the library that some of them load, from the second argument. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#ifdef RUNTIME
#include "backtrail.h"
#endif

#define FN __attribute__((noinline, used))

#ifdef PLUGIN
int call_back(void (*callback)(void)) { callback(); return 1; }
void *spin(void *started) { for (;;) *(volatile int *)started = 1; }
#else

enum { PAGE = 4096, STACK = 64 * PAGE, GUARD_INSTALL = 102 };

static const char *plugin_path;
static void *plugin;
static int *volatile null;
static volatile int flag;
static volatile uintptr_t wild = 0x7654321;
static sigjmp_buf escape;

static void *find(const char *name) { return dlsym(plugin = dlopen(plugin_path, RTLD_NOW), name); }
static char *map(size_t size) { return mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

static void handle(int number, void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_NODEFER};
    sigaction(number, &action, NULL);
}

/* ---- Code and stacks that go away ---- */

FN static void unloads(void)
{
    char message[32];
    snprintf(message, sizeof message, "reload %d", flag);
    flag = dlclose(plugin) + (int)strlen(message);
}
FN static void unloads_and_faults(void) { unloads(); *null = 1; }
FN static void call_plugin(void (*callback)(void)) { flag = ((int (*)(void (*)(void)))find("call_back"))(callback); }
FN static void returns_to_unloaded(void) { call_plugin(unloads); }
FN static void faults_under_unloaded(void) { call_plugin(unloads_and_faults); }

FN static void start_spinning(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, (void *(*)(void *))find("spin"), (void *)&flag);
    while (!flag)
        usleep(1000);
}
FN static void runs_in_unloaded(void) { start_spinning(); dlclose(plugin); pause(); }
FN static void library_cut_short(void) { start_spinning(); flag = truncate(plugin_path, 0); pause(); }
FN static void calls_unloaded(void)
{
    int (*stale)(void *) = (int (*)(void *))find("call_back");
    dlclose(plugin);
    flag = stale(NULL);
}

static char *fiber_stack;
FN static void frees_own_stack(void)
{
    char name[24];
    snprintf(name, sizeof name, "fiber %d", flag);
    flag = munmap(fiber_stack, STACK) + name[0];
}
FN static void fiber_unmapped(void)
{
    static ucontext_t fiber, home;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = fiber_stack = map(STACK), .ss_size = STACK};
    makecontext(&fiber, frees_own_stack, 0);
    swapcontext(&home, &fiber);
}

/* ---- Writes to a return address ---- */

FN static uintptr_t *return_slot(void *frame, void *return_address)
{
    uintptr_t *slot = (uintptr_t *)frame - 1;
    while (*slot != (uintptr_t)return_address)
        slot++;
    return slot;
}
FN static void stray_write(void)
{
    char name[24];
    snprintf(name, sizeof name, "stray %d", flag);
    *(volatile uintptr_t *)return_slot(__builtin_frame_address(0), __builtin_return_address(0)) = wild;
}

FN static void count_up(long *to, int count) { while (count-- > 0) to[count] = count; }
FN static void counted_overrun(void)
{
    long numbers[4];
    count_up(numbers, 12 + flag);
    flag = (int)numbers[1];
}

FN static void scalar_overrun(void)
{
    char name[16] = "bystander";
    int number;
    memset(&number, 'A', (size_t)(64 + flag));
    flag = name[0];
}

/* ---- Handlers ---- */

static void probes_and_aborts(int number)
{
    if (flag)
        siglongjmp(escape, number);
    flag = 1;
    if (!sigsetjmp(escape, 1))
        flag = *(volatile int *)0x1234;
    abort();
}
FN static void nested_fault(void) { handle(SIGSEGV, probes_and_aborts); *null = 1; }

static void raises_blocked(int number) { signal(number, SIG_DFL); raise(number); }
FN static void raised_after_return(void) { signal(SIGSEGV, raises_blocked); *null = 1; }

static void raises_segv(int number) { flag = raise(number - SIGALRM + SIGSEGV); }
FN static void alarm_raises_segv(void) { handle(SIGALRM, raises_segv); ualarm(20000, 0); for (;;) pause(); }

static void leaves(int number) { siglongjmp(escape, number); }
FN static void aborts_after_assertion(void)
{
    handle(SIGABRT, leaves);
    if (!sigsetjmp(escape, 1))
        assert(flag == 42);
    signal(SIGABRT, SIG_DFL);
    abort();
}

static void aborts_again(int number) { signal(number, SIG_DFL); abort(); }
FN static void assertion_handled(void) { handle(SIGABRT, aborts_again); assert(flag == 42); }

/* ---- Signals that are sent ---- */

static void *watchdog(void *victim)
{
    while (!flag)
        usleep(1000);
    pthread_kill(*(pthread_t *)victim, SIGABRT);
    return NULL;
}
FN static void killed_by_thread(void)
{
    static pthread_t self, other;
    self = pthread_self();
    pthread_create(&other, NULL, watchdog, &self);
    for (;;)
        flag = 1;
}

FN static void killed_by_timer(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGABRT};
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000}, NULL);
    for (;;)
        pause();
}

FN static void raises_sigsys(void) { flag = raise(SIGSYS); }
FN static void raises_sigxcpu(void) { flag = raise(SIGXCPU); }
FN static void raises_sigxfsz(void) { flag = raise(SIGXFSZ); }
FN static void file_too_large(void)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 30, 1 << 30});
    flag = (int)pwrite(fileno(tmpfile()), "x", 1, 1 << 30);
}

FN static void seccomp_trap(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});
    flag = getppid();
}

/* ---- The ends of stacks ---- */

FN static int descend(int depth)
{
    volatile char room[100];
    room[0] = (char)depth;
    return (flag ? 0 : descend(depth + 1)) + room[0];
}
static void *overflows(void *unused) { return (char *)unused + descend(0); }

FN static void run_on(char *stack, void *(*start)(void *))
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, STACK);
    pthread_create(&thread, &attributes, start, stack);
    pthread_join(thread, NULL);
}

/* As glibc 2.42 makes stacks. Before Linux 6.13, it falls back in the same way. */
static char *guarded_stack(void)
{
    char *guard = map(2 * STACK + PAGE) + STACK;
    if (madvise(guard, PAGE, GUARD_INSTALL) != 0)
        mprotect(guard, PAGE, PROT_NONE);
    return guard + PAGE;
}
FN static void guard_in_mapping(void) { run_on(guarded_stack(), overflows); }
FN static void guard_and_handler(void) { handle(SIGSEGV, aborts_again); guard_in_mapping(); }

static void *writes_below(void *stack)
{
    volatile char room[STACK - 12 * PAGE];
    room[flag] = 1;
    ((volatile char *)stack)[-1] = room[0];
    return NULL;
}
FN static void pointer_into_guard(void) { run_on(guarded_stack(), writes_below); }

/* ---- What x86 gives no address for ---- */

#ifdef __x86_64__
FN static void privileged(void) { __asm__ volatile("cli"); }
FN static void misaligned_vector(void) { __asm__ volatile("movaps 4(%%rsp), %%xmm0" ::: "xmm0"); }
FN static void alignment_check(void) { __asm__ volatile("pushf; orl $0x40000, (%%rsp); popf; mov 1(%%rsp), %%eax" ::: "eax"); }
FN static void writes_itself(void) { __asm__ volatile("1: movb $0, 1b(%rip)"); }
FN static void sanitizer_trap(void) { __asm__ volatile(".byte 0x67, 0x0f, 0xb9, 0x40, 0x02"); }
FN static void faults(void) { *null = 1; }
FN static void own_fiber(void) { __asm__ volatile("mov %0, %%rsp; jmp *%1" ::"r"((char *)memset(map(STACK), 0xcd, STACK) + STACK - 72), "r"(faults)); }
FN static void invalid_call(void)
{
    void (*volatile target)(void) = (void (*)(void))(wild << 36);
    target();
    flag = 1;
}
#endif

#define CASE(name) {#name, name}

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    CASE(returns_to_unloaded), CASE(faults_under_unloaded), CASE(runs_in_unloaded), CASE(library_cut_short),
    CASE(calls_unloaded), CASE(fiber_unmapped), CASE(stray_write), CASE(counted_overrun), CASE(nested_fault),
    CASE(raised_after_return), CASE(alarm_raises_segv), CASE(aborts_after_assertion), CASE(assertion_handled),
    CASE(killed_by_thread), CASE(killed_by_timer), CASE(raises_sigsys), CASE(raises_sigxcpu), CASE(raises_sigxfsz),
    CASE(file_too_large), CASE(seccomp_trap), CASE(guard_in_mapping), CASE(guard_and_handler), CASE(pointer_into_guard),
    CASE(scalar_overrun),
#ifdef __x86_64__
    CASE(privileged), CASE(misaligned_vector), CASE(alignment_check), CASE(writes_itself), CASE(sanitizer_trap),
    CASE(own_fiber), CASE(invalid_call),
#endif
};

int main(int argc, char **argv)
{
#ifdef RUNTIME
    backtrail_install(".");
#endif
    plugin_path = argv[argc - 1];
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        void (*volatile chosen)(void) = cases[i].run;
        if (strcmp(cases[i].name, argv[1]) == 0)
            chosen();
    }
    return 0;
}
#endif
