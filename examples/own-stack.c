/* Prints its own stack, and then, given a folder for a dump, crashes. For Windows or Linux.
 *
 *     backtrail runtime .
 *     x86_64-w64-mingw32-gcc -g -I. examples/own-stack.c backtrail.c -o own-stack.exe
 *     wine own-stack.exe 2>&1 | backtrail decode -e own-stack.exe
 */
#include <stdio.h>

#include "backtrail.h"

#ifdef _MSC_VER
#define SEPARATE __declspec(noinline)
#else
#define SEPARATE __attribute__((noinline))
#endif

int *volatile balance;

SEPARATE void withdraw(int amount, int crash) {
    if (crash)
        *balance -= amount; /* @fault */
    else
        backtrail_print(2); /* @print */
    printf("withdrew %d\n", amount);
}

SEPARATE void pay_rent(int crash) {
    withdraw(900, crash); /* @withdraw */
    puts("paid the rent");
}

int main(int argc, char **argv) {
    backtrail_install(argc > 1 ? argv[1] : NULL);
    pay_rent(argc > 1); /* @pay_rent */
    return 0;
}
