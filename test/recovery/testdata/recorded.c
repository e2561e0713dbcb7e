/* An overflow that destroys several calls, all of them through pointers. */
#include <string.h>

#define FUNCTION __attribute__((noipa))

typedef int step(void);
step victim, third, second, first;
step *volatile steps[] = {victim, third, second, first};
char *volatile limit;

FUNCTION int victim(void) {
    char buffer[16];
    char *volatile start = buffer;
    memset(start, 'A', limit - start);
    return buffer[3];
}

FUNCTION int third(void) { return steps[0]() + 1; }

FUNCTION int second(void) {
    limit = __builtin_dwarf_cfa();
    return steps[1]() + 2;
}

FUNCTION int first(void) { return steps[2]() + 3; }

int main(void) { return steps[3]() + 4; }
