// Each mode ends the program, or lets it hang, without a signal that dumps core.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static const char *mode;
static sigjmp_buf recovery;
static volatile int spinning = 1;

static int is(const char *name) { return !strcmp(mode, name); }

static void *fault(void *nowhere)
{
    *(volatile int *)nowhere = 1; // @fault
    return nowhere;
}

static void on_fault(int signal)
{
    if (!strncmp(mode, "recovers", 8))
        siglongjmp(recovery, signal);
    if (is("calls_exit"))
        exit(3);
    if (is("kills"))
        raise(SIGKILL);
    while (is("sleeps"))
        pause();
    while (is("spins") && spinning)
        ;
    _exit(3);
}

static void on_request(int signal) { _exit(signal); }

int main(int argc, char **argv)
{
    static char other_stack[1 << 16];
    struct sigaction action = {.sa_handler = on_fault, .sa_flags = SA_ONSTACK | SA_NODEFER};
    pthread_t thread;
    int ends[2];
    mode = argv[argc - 1];
    sigaction(SIGSEGV, &action, 0);
    sigaction(SIGABRT, &action, 0);
    signal(SIGQUIT, on_request);
    if (is("other_stack"))
        sigaltstack(&(stack_t){other_stack, 0, sizeof other_stack}, 0);
    if (is("in_thread") && !pthread_create(&thread, 0, fault, 0))
        pthread_join(thread, 0);
    while (is("grows"))
        *(volatile char *)malloc(4000) = 1;
    if (is("aborts"))
        abort();
    if (is("broken_socket") && !socketpair(AF_UNIX, SOCK_STREAM, 0, ends) && !close(ends[1]))
        return write(ends[0], "", 1);
    if (!sigsetjmp(recovery, 1))
        fault(0);
    if (is("recovers_and_quits"))
        raise(SIGQUIT);
    while (is("recovers_and_sleeps"))
        pause();
    return 3;
}
