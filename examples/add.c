/*
 * The smallest call worth drawing: two arguments, one local and a result.
 *
 * Watch it one instruction at a time:
 *     gcc -g -O0 add.c -o add && backtrail step --at Add -- ./add
 *
 * Or stop it just before it returns, and draw its frame:
 *     gcc -g -O0 -DSTOP add.c -o add && backtrail run --anatomy -- ./add
 */
#include <stdio.h>

int Add(int x, int y)
{
    int z = x + y;
#ifdef STOP
    if (z == 30)
        __builtin_trap();
#endif
    return z;
}

int main(void)
{
    int sum = Add(10, 20);
    printf("%d\n", sum);
    return 0;
}
