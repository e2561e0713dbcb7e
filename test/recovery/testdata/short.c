/* short FUNCTION LENGTH overflows that function's buffer. Build it with -O0. */
#include <stdlib.h>
#include <string.h>

static size_t length;

static void copy(void) {
    char in_copy[16];
    memset(in_copy, 'A', length);
}

static int use(int value) {
    copy();
    return value;
}

int main(int argc, char **argv) {
    char in_main[16];
    length = atoi(argv[2]);
    if (strcmp(argv[1], "copy") == 0)
        return use(argc);
    memset(in_main, 'A', length);
    return 0;
}
