/* Crashes below functions of a DLL whose frames cover the return addresses of earlier calls. */
#include <stdlib.h>

static int *volatile nowhere;

static int compare(const void *a, const void *b)
{
    return *nowhere + (a < b);
}

static void at_end(void)
{
    *nowhere = 1;
}

int main(int argc, char **argv)
{
    int numbers[2] = {1, 1};
    if (argc > 1) {
        atexit(at_end);
        exit(0);
    }
    qsort(numbers, 2, sizeof *numbers, compare);
    return 0;
}
