/* Recursion, to watch with backtrail step --into. */
#include <stdio.h>

int factorial(int n)
{
    if (n <= 1)
        return 1;
    return n * factorial(n - 1);
}

int main(void)
{
    int product = factorial(4);
    printf("%d\n", product);
    return 0;
}
