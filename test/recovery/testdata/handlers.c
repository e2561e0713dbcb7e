/* The handler that the argument names is called through a pointer, and overruns its buffer. */
#include <stdio.h>
#include <string.h>

#define KEEP __attribute__((noinline))

static char input[131];
volatile int length = 130, zero;

KEEP int leaf(const char *text)
{
    char bytes[16];
    volatile char *to = bytes;
    for (int i = 0; i < length; i++)
        to[i] = text[i];
    return to[zero];
}

KEEP int copies(const char *text)
{
    char tag[24];
    strcpy(tag, text);
    return puts(tag) + zero;
}

KEEP int clears(const char *text)
{
    char field[24];
    memset(field, 0, length);
    return field[zero] + *text;
}

int (*volatile handlers[])(const char *) = {leaf, copies, clears};

KEEP int dispatch(int which)
{
    volatile int innocent[6];
    innocent[0] = which;
    return handlers[which](input) + innocent[0];
}

KEEP int serve(int which)
{
    volatile int room[200];
    room[0] = which;
    return dispatch(which) + room[0];
}

int main(int argc, char **argv)
{
    char first = *argv[argc - 1];
    memset(input, 'B', length);
    fflush(NULL); /* Its return addresses stay behind in room. */
    return serve(first == 'z' ? 2 : first == 'c') + zero;
}
