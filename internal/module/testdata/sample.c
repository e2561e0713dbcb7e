#include <stdio.h>
#include <stdlib.h>

const char greeting[] = "hello";

static inline __attribute__((always_inline)) void greet(void) {
    puts(greeting); /* @greet */
}

static void at_end(void) { perror(greeting); }

__attribute__((noinline)) int work(int n) {
    greet(); /* @work */
    return n + 1;
}

#ifdef LOADER
void _dl_debug_state(void) {}
#endif

int main(int argc, char **argv) {
    atexit(at_end);
    return work(argc) * 2;
}
