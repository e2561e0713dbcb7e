// Exceptions, cancellation and backtrace(), also from signals that arrive inside stubs and hooks.
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#define OWN extern "C" __attribute__((noinline, noipa))

static volatile int sink, signals, lost;
static void *outermost;

struct Guard {
    ~Guard() { sink = sink + 1; }
};

OWN void thrower(int a) { if (a) throw a; }
OWN void cleaner(int a) { Guard guard; thrower(a); }
OWN void after(void) { sink = 0; }

OWN void catcher(int a)
{
    try {
        cleaner(a);
    } catch (int) {
        after();
    }
}

// The load that faults is the function's first instruction, so it runs in a stub.
OWN int load(volatile int *p) { return *p + sink; }

OWN int load_here(volatile int *p)
{
    try {
        return *p;
    } catch (int) {
        return -2;
    }
}

OWN void on_fault(int) { throw 1; }

OWN int faults(void)
{
    try {
        return load(nullptr);
    } catch (int) {
        return load_here(nullptr);
    }
}

OWN void on_tick(int)
{
    void *frames[64], **end = frames + backtrace(frames, 64);

    signals = signals + 1;
    lost = lost + (std::find(frames, end, outermost) == end);
}

OWN int leaf(int a) { return a + sink; }
OWN int jumps(int a) { return leaf(a + 1); }
OWN int calls(int (*f)(int), int a) { return f(a) + 1; }

#ifdef __x86_64__
// Compilers leave their own pushes of the flags out of the unwind table.
#define FLIP_TRAP_FLAG() \
    __asm__ __volatile__("pushf\n.cfi_adjust_cfa_offset 8\nxorw $0x100, (%%rsp)\npopf\n.cfi_adjust_cfa_offset -8" ::: "cc", "memory")

// The trap flag raises a signal after every instruction.
OWN void stepped(void)
{
    outermost = __builtin_return_address(0);
    signal(SIGTRAP, on_tick);
    for (volatile int round = 0; round < 2; round = round + 1) {
        if (round)
            FLIP_TRAP_FLAG();
        sink = calls(jumps, 1);
    }
    FLIP_TRAP_FLAG();
}
#endif

OWN void ticked(void)
{
    const itimerval soon = {{0, 0}, {0, 100}};

    outermost = __builtin_return_address(0);
    signal(SIGALRM, on_tick);
    for (int before = 0; before < 40; before = signals) {
        setitimer(ITIMER_REAL, &soon, nullptr);
        while (signals == before)
            sink = calls(jumps, 1) & 1;
    }
}

OWN void waits(void) { Guard guard; for (;;) pause(); }
OWN void *cancelled(void *) { waits(); return nullptr; }

int main(int, char **argv)
{
    void *first[1];

    backtrace(first, 1); // It loads the unwinder, which a handler must not.
    if (strcmp(argv[1], "throw") == 0) {
        struct sigaction action = {};
        pthread_t thread;

        catcher(1);
        catcher(0);
        action.sa_handler = on_fault;
        action.sa_flags = SA_NODEFER;
        sigaction(SIGSEGV, &action, nullptr);
        printf("%d ", faults());
        pthread_create(&thread, nullptr, cancelled, nullptr);
        pthread_cancel(thread);
        pthread_join(thread, nullptr);
        printf("%d\n", sink);
        return 0;
    }
#ifdef __x86_64__
    if (strcmp(argv[1], "step") == 0)
        stepped();
#endif
    if (strcmp(argv[1], "tick") == 0)
        ticked();
    printf("%s, %d lost\n", signals > 5 ? "interrupted" : "too few", lost);
    return 0;
}
