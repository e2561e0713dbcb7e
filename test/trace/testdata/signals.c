/* Interrupts the hooks, at whatever instruction, with handlers that make calls too. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

#define NOINLINE __attribute__((noinline))

static sigjmp_buf back;
static volatile long handled, leaves, inners, jumping, wanted = 300;

NOINLINE static void inner(void) { inners++; }
NOINLINE static void leaf(void) { leaves++; }

NOINLINE static void step(void)
{
    leaf();
    leaf();
}

/* Now and then it fills several chunks before the hook that it interrupted resumes. */
NOINLINE static void handler(int number)
{
    struct itimerval soon = {{0, 0}, {0, 150}};
    long i, calls = ++handled % 100 ? 1 : 30000;

    for (i = 0; i < calls; i++)
        inner();
    if (handled < wanted)
        setitimer(ITIMER_REAL, &soon, NULL);
    if (jumping && number)
        siglongjmp(back, 1);
}

NOINLINE static void spin(void)
{
    struct itimerval soon = {{0, 0}, {0, 150}};

    if (!sigsetjmp(back, 1))
        setitimer(ITIMER_REAL, &soon, NULL);
    while (handled < wanted)
        step();
}

int main(int argc, char **argv)
{
    char above[1 << 16]; /* Higher than the frames that it will interrupt. */
    stack_t stack = {0};
    struct sigaction action = {0};

    stack.ss_sp = above;
    stack.ss_size = sizeof above;
    sigaltstack(&stack, NULL);
    action.sa_handler = handler;
    action.sa_flags = argc > 1 && strstr(argv[1], "alternate") ? SA_ONSTACK : 0;
    jumping = argc > 1 && strstr(argv[1], "jump");
    sigaction(SIGALRM, &action, NULL);
    spin();
    printf("%ld %ld %ld\n", handled, inners, leaves);
    return 0;
}
