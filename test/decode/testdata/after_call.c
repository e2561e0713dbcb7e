/* Prints a faulting pc that directly follows a call, and its caller. */
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile int sink;

static void on_crash(int signal_number) {
    void *frames[4];

    backtrace(frames, 4);
    dprintf(1, "%p\n%p\n", frames[2], frames[3]);
    _exit(0);
}

__attribute__((noipa)) static int *lookup(void) { return getpid() == 0 ? (int *)&sink : NULL; }

__attribute__((noipa)) static void store(void) {
    int *p = lookup();
    *p = 1; /* @store */
}

int main(void) {
    signal(SIGSEGV, on_crash);
    store(); /* @main */
    return sink;
}
