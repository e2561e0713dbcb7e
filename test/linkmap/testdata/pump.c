/* The static functions follow global ones, whose names they must not take. */
#include <stdio.h>

int *volatile valve;

__attribute__((noinline)) void announce(void) { puts("priming"); }

static void open_valve(void);
static void prime(void);
void (*volatile on_start)(void) = prime;

__attribute__((noinline)) static void open_valve(void) { *valve = 1; }

__attribute__((noinline)) void pump(void) {
    open_valve();
    puts("open");
}

__attribute__((noinline)) static void prime(void) {
    pump();
    puts("primed");
}

int main(void) {
    announce();
    on_start();
    return 0;
}
