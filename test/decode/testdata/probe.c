/* Prints the facts from which the tests write a trace in any shape: the load bias,
 * the faulting pc, the return addresses, and the memory map. */
#define _GNU_SOURCE
#include <execinfo.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#ifdef PADDING
__attribute__((used)) static void padding(void) { __asm__(".skip " PADDING ", 0x90"); }
#endif

static int print_bias(struct dl_phdr_info *info, size_t size, void *data) {
    printf("%p\n", (void *)(info->dlpi_addr | 1));
    return 1;
}

static void on_crash(int signal_number) {
    void *frames[16];
    int count = backtrace(frames, 16); /* @handler */
    FILE *maps = fopen("/proc/self/maps", "r");

    dl_iterate_phdr(print_bias, NULL);
    for (int i = 0; i < count; i++)
        printf("%p\n", frames[i]);
    puts("maps");
    for (int c; (c = getc(maps)) != EOF;)
        putchar(c);
    fflush(stdout);
    _exit(0);
}

__attribute__((noinline)) void prepare(void) { __asm__ volatile(""); }

/* The fault is the first instruction of its line and follows a call, so only its place in the trace shows that it is exact. */
__attribute__((noinline)) void store(void) {
    prepare();
    __asm__ volatile("movl $1, 0"); /* @store */
}

__attribute__((noinline)) void parse(void) {
    store(); /* @parse */
    prepare();
}

__attribute__((noinline)) static void serve(void) {
    parse(); /* @serve */
    prepare();
}

int main(void) {
    signal(SIGSEGV, on_crash);
    serve(); /* @main */
    return 0;
}
