// A tour of the C library, to be stopped at every instruction.
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline))

static volatile long long wide = 0x123456789abcdefLL;
static volatile int narrow = 37;
static volatile double real = 2.5;

FUNCTION static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

FUNCTION static void sorts(void) {
    int numbers[] = {5, 3, 9, 1, 7};
    qsort(numbers, 5, sizeof *numbers, compare);
    narrow += numbers[0];
}

FUNCTION static int formats(char *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(out, 100, format, arguments);
    va_end(arguments);
    return length;
}

FUNCTION static void copies(int size) {
    char buffer[size + 8], *heap = calloc(1, size + 8);
    memset(buffer, 'x', size);
    buffer[size] = 0;
    memcpy(heap + 1, buffer, size);
    memmove(heap + 3, heap + 1, size);
    strcpy(heap, buffer);
    narrow += memcmp(heap, buffer, size) + strcmp(heap, buffer + 1) + strlen(heap) + !strchr(heap, 'y') + !memchr(heap, 'y', size);
    free(realloc(heap, 4 * size));
}

FUNCTION static void divides(void) {
    wide = wide / narrow + wide % (narrow + 1) + (unsigned long long)wide / 0x123456789ULL;
    narrow = narrow / (narrow - 30) + narrow % (narrow - 31) + 40;
    real = real * narrow / (real + 1) + (real < narrow) + (double)wide;
}

// QEMU runs a handler's first instruction unseen, so that must not be i386's call for the pc.
FUNCTION static void on_signal(int number) { __asm__ volatile("nop" : : "r"(number)); }

FUNCTION static void on_signal_with_info(int number, siginfo_t *info, void *context) {
    __asm__ volatile("nop" : : "r"(number), "r"(info), "r"(context));
}

FUNCTION void signals(void) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, 0);
    sigaction(SIGUSR2, &(struct sigaction){.sa_sigaction = on_signal_with_info, .sa_flags = SA_SIGINFO}, 0);
    raise(SIGUSR1);
    kill(getpid(), SIGUSR2);
    narrow++;
}

FUNCTION static void waits(void) {
    struct timespec now;
    char byte;
    clock_gettime(CLOCK_MONOTONIC, &now);
    nanosleep(&(struct timespec){0, 1}, 0);
    narrow += read(-1, &byte, 1);
}

int main(void) {
    char text[100];
#ifndef SHORT
    raise(SIGTRAP);
#endif
    sorts();
    formats(text, "%d %s %.2f %lld", narrow, "text", real, wide);
    real = strtod(text, 0);
    sscanf(text, "%c", text);
    copies(narrow);
#ifdef SHORT
    raise(SIGTRAP);
#endif
    copies(narrow + 200);
    divides();
#ifndef PROFILED
    signals();
#endif
    waits();
    return 0;
}
