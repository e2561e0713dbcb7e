/* Preloaded into a program, samples its stack from a timer's signal. Once it has SAMPLES of them it writes
 * a line for each frame, and an empty one after each stack, to standard output, and ends the program. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

enum { DEPTH = 24 };

static void *stacks[SAMPLES][DEPTH];
static int depths[SAMPLES], taken;

static void print_frame(void *address) {
    char line[1024];
    Dl_info info = {"-", 0, 0, 0};

    dladdr(address, &info);
    write(1, line, snprintf(line, sizeof line, "%lx %s %lx %s %lx\n", (long)address, info.dli_fname, (long)info.dli_fbase,
                            info.dli_sname ? info.dli_sname : "-", (long)info.dli_saddr));
}

static void arm(void) { setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 150}, NULL); }

static void on_timer(int signal_number) {
    depths[taken] = backtrace(stacks[taken], DEPTH);
    if (++taken < SAMPLES) {
        arm();
        return;
    }
    for (int i = 0; i < SAMPLES; i++) {
        for (int frame = 0; frame < depths[i]; frame++)
            print_frame(stacks[i][frame]);
        write(1, "\n", 1);
    }
    _exit(0);
}

__attribute__((constructor)) static void start(void) {
    backtrace(stacks[0], DEPTH); /* Its first call loads a library, which a handler must not do. */
    signal(SIGALRM, on_timer);
    arm();
}
