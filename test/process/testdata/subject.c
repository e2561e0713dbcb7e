/* A program that does, by its first argument, one of the things that a watcher must not disturb. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static char **arguments;
static int *volatile nowhere;

static void fault(void) {
    *nowhere = 1; /* @fault */
}

static void say(const char *text) {
    if (write(1, text, strlen(text)) < 0) _exit(99);
}

static void ready(void) { dprintf(1, "%d\n", (int)getpid()); }

static void await_input(void) {
    char byte;
    while (read(0, &byte, 1) < 0 && errno == EINTR) {} /* @await_input */
}

static void on(int signal, void (*handler)(int), int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    sigaction(signal, &action, NULL);
}

static pthread_t start(void *(*work)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    return thread;
}

static void *faulting_thread(void *unused) {
    prctl(PR_SET_NAME, "worker");
    fault();
    return unused;
}

/* Handlers of faults. */

static sigjmp_buf escape;
static void jump_out(int signal) { siglongjmp(escape, signal); }
static void reset_and_return(int number) { signal(number, SIG_DFL); }
static void reset_and_raise(int number) { signal(number, SIG_DFL), raise(number); }
static void reset_and_kill(int number) {
    signal(number, SIG_DFL), kill(getpid(), number);
    for (;;) pause();
}
static void just_abort(int signal) { (void)signal, abort(); }

static void survives(void) {
    on(SIGSEGV, jump_out, 0);
    for (volatile int i = 0; i < 100; i++)
        if (!sigsetjmp(escape, 1)) fault();
    say("survived\n");
}

static void survives_then_aborts(void) { survives(), abort(); }
static void returns(void) { on(SIGSEGV, reset_and_return, 0), fault(); }
static void raises_later(void) { on(SIGSEGV, reset_and_raise, 0), fault(); }
static void raises_at_once(void) { on(SIGSEGV, reset_and_raise, SA_NODEFER), fault(); }
static void kills(void) { on(SIGSEGV, reset_and_kill, 0), pthread_join(start(faulting_thread), NULL); }
static void aborts(void) { on(SIGSEGV, just_abort, 0), fault(); }

/* Reads memory that may not be there, as a crash reporter does, and then aborts. */
static void probe_and_abort(int signal) {
    static volatile int probing;
    if (probing++) siglongjmp(escape, signal);
    for (volatile int i = 0; i < 200; i++)
        if (!sigsetjmp(escape, 1)) (void)*(volatile char *)(0x123400L + i);
    abort();
}

static void probes(void) { survives(), on(SIGSEGV, probe_and_abort, SA_NODEFER), fault(); }

static void fills_stderr(void) {
    static const char zeros[4096];
    fcntl(2, F_SETFL, O_NONBLOCK);
    while (write(2, zeros, sizeof zeros) > 0) {}
    fault();
}

static int is_traced(void) {
    char line[256];
    int traced = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (memcmp(line, "TracerPid:", 10) == 0) traced = atoi(line + 10);
    return fclose(status), traced;
}

#if defined(__aarch64__)
#define BREAKPOINT "brk #0"
#elif defined(__thumb__)
#define BREAKPOINT ".inst 0xde01"
#elif defined(__arm__)
#define BREAKPOINT ".inst 0xe7f001f0"
#elif defined(__riscv)
#define BREAKPOINT "ebreak"
#elif defined(__mips__)
#define BREAKPOINT "break"
#else
#define BREAKPOINT "int3"
#endif

static void breaks_if_traced(void) {
    for (int i = 0; i < 2; i++)
        if (is_traced()) raise(SIGTRAP);
    for (volatile int traced = is_traced(), i = 0; i < 2; i++)
        if (traced) __asm__ volatile(BREAKPOINT);
    say("went on\n");
}

static void ignores(void) { signal(SIGSEGV, SIG_IGN), fault(); }

static void blocks(void) {
    sigset_t all;
    sigfillset(&all);
    on(SIGSEGV, jump_out, 0);
    sigprocmask(SIG_BLOCK, &all, NULL);
    fault();
}

static int recurse(int depth) {
    volatile char room[256] = {0};
    return depth < 0 ? 0 : recurse(depth + 1) + room[0];
}

static void overflows_with_handler(void) { on(SIGSEGV, just_abort, 0), recurse(0); }

/* Threads and children. */

static void in_thread(void) { pthread_join(start(faulting_thread), NULL); }

static pthread_barrier_t together;
static void *faulting_together(void *unused) {
    pthread_barrier_wait(&together);
    return faulting_thread(unused);
}

static void in_many_threads(void) {
    pthread_barrier_init(&together, NULL, 9);
    for (int i = 0; i < 8; i++) start(faulting_together);
    faulting_together(NULL);
}

static pthread_t main_thread;
static void *outliving_thread(void *unused) {
    pthread_join(main_thread, NULL);
    ready();
    await_input();
    return faulting_thread(unused);
}

static void after_main(void) {
    main_thread = pthread_self();
    start(outliving_thread);
    pthread_exit(NULL);
}

static void *execing_thread(void *unused) {
    execv(arguments[2], arguments + 2);
    return unused;
}

static void execs_from_thread(void) { pthread_join(start(execing_thread), NULL); }

static void in_children(void) {
    for (int i = 0; i < 3; i++)
        if (fork() == 0) fault();
    for (int status; wait(&status) > 0;) dprintf(1, "signal %d\n", WTERMSIG(status));
}

static void daemonizes(void) {
    if (fork() != 0) exit(7);
    setsid();
    ready();
    await_input();
    say("still here\n");
}

static void is_filtered(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {4, rules};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
    syscall(SYS_getppid); /* @is_filtered */
}

/* Programs that wait. Each prints its process ID when it is ready, and ends on a byte of input. */

static void *sleeper(void *unused) {
    prctl(PR_SET_NAME, "sleeper");
    pthread_barrier_wait(&together);
    for (;;) pause(); /* @sleeper */
    return unused;
}

static void waits(void) {
    pthread_barrier_init(&together, NULL, 4);
    for (int i = 0; i < 3; i++) start(sleeper);
    pthread_barrier_wait(&together);
    ready();
    await_input();
    say("done\n");
}

static void waits_in_vfork(void) {
    if (vfork() == 0) { /* @waits_in_vfork */
        dprintf(1, "%d\n", (int)getppid());
        await_input();
        _exit(0);
    }
}

static void waits_in_epoll(void) {
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, 0, &event);
    ready();
    say(epoll_wait(poller, &event, 1, -1) == 1 ? "input\n" : "interrupted\n");
}

/* Threads that keep moving, on stacks that share one mapping with their guards, as those of glibc 2.42 do. */

static void nap(void) { usleep(200); }
static void short_way(void) { nap(); }

static void long_way(void) {
    volatile char room[200] = {0};
    (void)room, nap();
}

static void *mover(void *unused) {
    for (;;) short_way(), long_way();
    return unused;
}

static void moves_between_guards(void) {
    enum { THREADS = 8, SIZE = 1 << 20, GUARD = 4096, GUARD_INSTALL = 102 };
    char *stacks = mmap(NULL, THREADS * SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (char *stack = stacks; stack < stacks + THREADS * SIZE; stack += SIZE) {
        pthread_attr_t attributes;
        pthread_t thread;
        if (madvise(stack, GUARD, GUARD_INSTALL) != 0) mprotect(stack, GUARD, PROT_NONE); /* Before Linux 6.13. */
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, stack + GUARD, SIZE - GUARD);
        pthread_create(&thread, &attributes, mover, NULL);
    }
    ready();
    await_input();
}

static void name_signal(int signal) {
    char line[] = {'0' + signal / 10, '0' + signal % 10, '\n', 0};
    say(line);
}

static void tidy_and_stop(int number) {
    name_signal(number);
    signal(number, SIG_DFL);
    raise(number);
}

static void names_signals(void) {
    int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGTERM, SIGCONT, SIGWINCH, 40};
    struct sigaction action = {.sa_handler = name_signal};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) sigaction(signals[i], &action, NULL);
    on(SIGTSTP, tidy_and_stop, SA_NODEFER);
    ready();
    await_input();
    say("done\n");
}

/* Starts the rest of its arguments with signals in an unusual state. */
static void launches(void) {
    int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGCHLD, SIGUSR1, SIGSEGV, SIGTTOU, SIGURG, 50};
    sigset_t blocked;
    sigemptyset(&blocked);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        signal(signals[i], SIG_IGN);
        sigaddset(&blocked, signals[i]);
    }
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    execvp(arguments[2], arguments + 2);
}

static void as_nobody(void) {
    if (setuid(65534) == 0) execvp(arguments[2], arguments + 2);
}

static void shows_identity(void) {
    const char *word = getenv("WORD");
    printf("uid %d, effective %d, %s %s %s\n", (int)getuid(), (int)geteuid(), arguments[0], arguments[2], word ? word : "");
}

#define MODE(name) {#name, name}

static const struct {
    const char *name;
    void (*run)(void);
} modes[] = {
    MODE(fault), MODE(survives), MODE(survives_then_aborts), MODE(returns), MODE(raises_later),
    MODE(raises_at_once), MODE(kills), MODE(aborts), MODE(ignores), MODE(blocks), MODE(overflows_with_handler),
    MODE(in_thread), MODE(in_many_threads), MODE(after_main), MODE(execs_from_thread), MODE(in_children),
    MODE(daemonizes), MODE(is_filtered), MODE(waits), MODE(waits_in_vfork), MODE(waits_in_epoll),
    MODE(names_signals), MODE(launches), MODE(as_nobody), MODE(shows_identity), MODE(probes), MODE(fills_stderr),
    MODE(breaks_if_traced), MODE(moves_between_guards),
};

int main(int argc, char **argv) {
    arguments = argv;
    for (size_t i = 0; argc > 1 && i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(argv[1], modes[i].name) == 0) {
            modes[i].run();
            return 0;
        }
    }
    return 98;
}
