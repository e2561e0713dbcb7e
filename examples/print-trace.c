/* A program that prints its own stack when it crashes, as many servers do.
 *
 *     cc -g examples/print-trace.c -o print-trace
 *     ./print-trace 2>&1 | backtrail decode
 */
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void on_crash(int signal_number) {
    void *frames[32];
    int count = backtrace(frames, 32); /* @handler */
    char **lines = backtrace_symbols(frames, count);

    fprintf(stderr, "caught signal %d\n", signal_number);
    for (int i = 0; lines != NULL && i < count; i++)
        fprintf(stderr, "%s\n", lines[i]);
    _exit(EXIT_FAILURE);
}

int *volatile total;

static inline __attribute__((always_inline)) void add(int amount) {
    *total += amount; /* @fault */
}

__attribute__((noinline)) void count_word(const char *word) {
    add(word[0]); /* @add */
    puts(word);
}

__attribute__((noinline)) static void count_line(const char *line) {
    count_word(line); /* @count_word */
    puts("counted a line");
}

int main(int argc, char **argv) {
    signal(SIGSEGV, on_crash);
    count_line(argv[argc - 1]); /* @count_line */
    return EXIT_SUCCESS;
}
