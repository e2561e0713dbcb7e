/* Which function called which, and from where?
 *
 *     cc -g -finstrument-functions -o addmul addmul.c
 *     backtrail trace record -o addmul.trace -- ./addmul
 *     backtrail trace replay addmul.trace
 */
#include <stdio.h>

static int mul(int a, int b)
{
    return a * b;
}

static int addmul(int a, int b, int c)
{
    return a + mul(b, c); /* @mul */
}

int main(void)
{
    int sum = addmul(1, 2, 3); /* @first */

    for (int i = 0; i < 1000; i++)
        sum = addmul(sum, i, 2); /* @loop */
    printf("%d\n", sum);
    return 0;
}
