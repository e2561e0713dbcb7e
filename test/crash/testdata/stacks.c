/* Stacks that unwinders get wrong. Build it with -O2. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#ifdef __clang__
#define FUNCTION __attribute__((noinline))
#else
#define FUNCTION __attribute__((noipa))
#endif

int *volatile nowhere;
volatile int sink;

FUNCTION int fault(int n) {
    *nowhere = n; // @fault
    return sink;
}

FUNCTION int second_hop(int n) {
    return fault(n + 2); // @second_hop
}

FUNCTION int first_hop(int n) {
    return second_hop(n + 1); // @first_hop
}

FUNCTION int left(int n) { return fault(n * 3); }
FUNCTION int right(int n) { return fault(n * 5); }

/* Nothing shows which way this went. */
FUNCTION int either(int n) {
    if (sink)
        return left(n);
    return right(n);
}

__attribute__((noreturn)) FUNCTION void give_up(void) {
    abort(); // @give_up
}

FUNCTION void ends_in_call(void) {
    give_up(); // @ends_in_call
}

__attribute__((cold)) FUNCTION void rarely(int n) {
    sink = fault(n); // @rarely
}

FUNCTION int has_cold_part(int n) {
    for (int i = 0; i < n + 3; i++) {
        if (sink == i) {
            rarely(i); // @has_cold_part
            sink = i * n;
        }
        sink += 2;
    }
    return n;
}

FUNCTION void coroutine(void) {
    sink = fault(0); // @coroutine
}

FUNCTION void in_coroutine(void) {
    static ucontext_t own, other;
    getcontext(&other);
    other.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    makecontext(&other, coroutine, 0);
    swapcontext(&own, &other);
}

#ifdef __x86_64__
/* Calls its argument from generated code that keeps no frame pointer, and then
 * leaves by a jump that says nothing about its frame. */
FUNCTION int through_jit(void) {
    static const char code[] = "\x48\x83\xec\x68\x31\xed\xff\xd7\xff\xe0";
    void *page = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int (*run)(int (*)(int)) = (int (*)(int (*)(int)))memcpy(page, code, sizeof code);
    return run(fault) + 1; // @through_jit
}

/* As V8's builtins are: no table, and nothing that holds its address. */
__asm__(".pushsection .text\n"
        "builtins: .skip 16, 0xcc\n"
        ".type builtin, @function\n"
        "builtin: push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret\n"
        ".size builtin, . - builtin\n"
        ".popsection");
extern char builtins[] __attribute__((visibility("hidden")));

/* This generated code keeps a frame pointer, but what follows its call is not how it leaves. */
FUNCTION int through_builtin(void) {
    static const char code[] = "\x55\x48\x89\xe5\x48\x83\xec\x40\xff\xd6\x48\x83\xc4\x18\xc3";
    static volatile int offset = 16;
    void *page = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int (*run)(int (*)(int), char *) = (int (*)(int (*)(int), char *))memcpy(page, code, sizeof code);
    return run(fault, builtins + offset) + 1; // @through_builtin
}
#endif

int main(int argc, char **argv) {
    switch (argv[argc - 1][0]) {
    case 't':
        return first_hop(argc) + 1; // @tail
    case 'e':
        return either(argc) + 2; // @either
    case 'n':
        ends_in_call(); // @noreturn
        return 3;
    case 'c':
        return has_cold_part(argc) + 4; // @cold
    case 'm':
        in_coroutine();
        return 5;
#ifdef __x86_64__
    case 'j':
        return through_jit() + 6; // @jit
    case 'b':
        return through_builtin() + 7; // @builtin
#endif
    }
    return 0;
}
