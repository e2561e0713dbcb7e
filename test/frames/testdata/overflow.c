/* Overflows a buffer, far enough to reach the return address. */
#include <string.h>

__attribute__((noinline)) int parse(const char *text, int length)
{
    char buffer[16];
    memcpy(buffer, text, length);
    return buffer[0];
}

int main(void)
{
    static char text[128];
    memset(text, 'A', sizeof text);
    return parse(text, 16 + 3 * sizeof(void *) + 8) + 1;
}
