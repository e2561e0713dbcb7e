/* Functions that are called, and referred to, in every way. */
#include <stdio.h>
#include <string.h>

#ifdef __clang__
#define KEEP static __attribute__((noinline, used))
#else
#define KEEP static __attribute__((noipa))
#endif

void (*volatile sink)(void);
volatile int count;

KEEP void only_called(void) { count++; }
KEEP void in_table(void) { count += 2; }
KEEP void computed(void) { count += 3; }
KEEP void tail_called(void) { count += 4; }

void (*table[])(void) = {in_table};

KEEP void caller(const char *text)
{
    only_called();
    sink = computed;
    sink();
    count = strlen(text);
    tail_called();
}

int main(int argc, char **argv)
{
    caller(argv[0]);
    table[argc - 1]();
    return 0;
}
