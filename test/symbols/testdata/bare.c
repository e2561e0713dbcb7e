#include <stdio.h>

#ifdef __x86_64__
__asm__(".text\n.globl sizeless\n.type sizeless, @function\nsizeless: nop\nnop\nret\n");
#endif

static __attribute__((noinline)) int hidden(const char *text) { return puts(text) + fflush(stdout); }

int __public_alias(const char *text) { return hidden(text) + 1; }
int public(const char *text) __attribute__((weak, alias("__public_alias")));

int main(void) { return public("hello"); }
