/* Crashes, or with an argument uses freed memory, for a sanitizer to report. */
#include <stdlib.h>

static void store(int *p) {
    *p = 1; /* @store */
}

int main(int argc, char **argv) {
    int *p = argc > 1 ? malloc(sizeof *p) : NULL; /* @malloc */
    free(p);                                      /* @free */
    store(p);                                     /* @main */
    return 0;
}
