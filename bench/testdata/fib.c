/* The worst case for a tracer: nothing but calls. Arguments: n, and how many times. */
#include <stdlib.h>

int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

int main(int argc, char **argv)
{
    int sum = 0;

    for (long i = argc == 3 ? strtol(argv[2], NULL, 10) : 0; i > 0; i--)
        sum |= fib(strtol(argv[1], NULL, 10));
    return sum == 0;
}
