/* Sorts straight from main, so that qsort's frames cover return addresses left by the start-up code. */
#include <stdlib.h>

static int *volatile nowhere;

static int compare(const void *a, const void *b)
{
    return *nowhere + (a < b); /* @compare */
}

int main(int argc, char **argv)
{
    int numbers[2] = {1, 1};
    qsort(numbers, 2, sizeof *numbers, compare); /* @main */
    return 0;
}
