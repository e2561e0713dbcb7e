/* Threads pass strings that another keeps making unreadable, while a timer's handler makes calls of its own.
 * Then it forks, and crashes. It forbids the reading of processes' memory at the end or, given "sandbox", at the start. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))
enum { THREADS = 2, ROUNDS = 5000, DEPTH = 3000 };

static char *page;
static volatile int done;

KEEP long twice(long n, const char *digits, const char *stale) { (void)digits, (void)stale; return 2 * n; }
KEEP long onwards(long n) { return twice(n, "-1", NULL); }
KEEP long down(long n) { volatile long below = n ? down(n - 1) : 0; (void)below; return 2 * n; }
KEEP long crash(long n) { return *(volatile long *)n * 1000; }

static void on_timer(int signal) { (void)signal; onwards(-1); }

static void *work(void *none)
{
    char digits[24];

    for (long n = 0; n < ROUNDS; n++) {
        snprintf(digits, sizeof digits, "%ld", n);
        twice(n, digits, page);
    }
    return none;
}

static void *churn(void *none)
{
    while (!done) {
        mprotect(page, 1, PROT_NONE);
        mprotect(page, 1, PROT_READ);
    }
    return none;
}

static void enter_sandbox(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof rules / sizeof *rules, rules});
}

int main(int argc, char **argv)
{
    struct itimerval timer = {{0, 500}, {0, 500}}, off = {0};
    pthread_t workers[THREADS], churner;

    page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (argc > 1)
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (argc > 1 && strcmp(argv[1], "sandbox") == 0)
        enter_sandbox();
    signal(SIGALRM, on_timer);
    setitimer(ITIMER_REAL, &timer, NULL);
    pthread_create(&churner, NULL, churn, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&workers[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i], NULL);
    twice(0, "0", strdup("far"));
    done = 1;
    pthread_join(churner, NULL);
    setitimer(ITIMER_REAL, &off, NULL);
    if (fork() == 0)
        _exit(down(DEPTH) != 2 * DEPTH);
    wait(NULL);
    enter_sandbox();
    twice(-1, "-1", page);
    onwards(-1);
    return (int)crash(8) + 1;
}
