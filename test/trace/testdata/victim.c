/* One call through a pointer leads to two functions in turn. The second overflows its buffer and returns.
   The last calls of both are still below the stack pointer, so the stack does not say which returned. */
#include <string.h>

static volatile int size = 160;
static void *(*volatile fill)(void *, int, size_t) = memset;

static void other(void)
{
    char buffer[4096];

    fill(buffer, 0, size);
}

static void spill(void)
{
    char buffer[16];

    fill(buffer, 'A', size);
}

static void (*volatile steps[])(void) = {other, spill};

int main(int argc, char **argv)
{
    (void)argv;
    for (int i = 0; i <= argc; i++)
        steps[i]();
    return 0;
}
