/* A RISC-V program with no C library, for RV32, which Debian has none for. It stops for
 * a debugger and then makes every kind of frame. Given an argument, it faults in a handler. */
#include <stdarg.h>

#define FUNCTION __attribute__((noinline))

enum { KILL = 129, SIGACTION = 134, GETPID = 172, SIGTRAP = 5, SIGUSR1 = 10 };

static volatile int sink, count = 5;
static int *volatile target = (int *)&sink;

static long call(long number, long first, long second) {
    register long a7 __asm__("a7") = number, a0 __asm__("a0") = first, a1 __asm__("a1") = second;
    register long a2 __asm__("a2") = 0, a3 __asm__("a3") = 8;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a7), "r"(a1), "r"(a2), "r"(a3) : "memory");
    return a0;
}

FUNCTION static void stores(int value) { *target = value; /* @store */ }

FUNCTION static void on_signal(int number) {
    stores(number);
    sink++;
}

FUNCTION static void signals(void) {
    static const struct { void (*handler)(int); long flags, mask[2]; } action = {on_signal, 0, {0}};
    call(SIGACTION, SIGUSR1, (long)&action);
    call(KILL, call(GETPID, 0, 0), SIGUSR1);
    sink++;
}

FUNCTION static int fibonacci(int n) { return n < 2 ? n + sink : fibonacci(n - 1) * fibonacci(n - 2); }

FUNCTION static int sums(int length, ...) {
    va_list arguments;
    int sum = 0;
    va_start(arguments, length);
    while (length--) sum += fibonacci(va_arg(arguments, int));
    va_end(arguments);
    return sum;
}

FUNCTION static int large(int n) {
    volatile char buffer[5000];
    buffer[n] = 2;
    return sums(2, buffer[n], 3) + buffer[n];
}

FUNCTION static int varies(int n) {
    volatile char buffer[n + 1];
    buffer[n] = 1;
    return large(n) + buffer[n];
}

static int (*volatile chosen)(int) = varies;

FUNCTION static int picks(int way) {
    switch (way) {
    case 0: return fibonacci(3) + 1;
    case 1: return chosen(count);
    case 2: return large(count);
    case 3: return sums(1, 2) * 3;
    case 4: return signals(), 7;
    default: return varies(way) - 1;
    }
}

FUNCTION int main(int arguments) {
    if (arguments > 1) target = 0;
    else call(KILL, call(GETPID, 0, 0), SIGTRAP);
    for (int way = 0; way <= count; way++) sink += picks(way) & 1;
    return 0;
}

__asm__(".text\n.globl _start\n.type _start, @function\n_start:\n"
        ".option push\n.option norelax\nla gp, __global_pointer$\n.option pop\n"
        "lw a0, 0(sp)\ncall main\nli a7, 94\necall\nebreak\n.size _start, . - _start");
