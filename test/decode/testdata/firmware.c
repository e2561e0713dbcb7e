/* Needs no C library, so it links for any CPU. */
volatile int port;

__attribute__((noinline)) void store(int value) { port = value; }

__attribute__((noinline)) void parse(void) {
    store(1); /* @parse */
    port = 2;
}

void _start(void) {
    parse(); /* @start */
    port = 3;
}
