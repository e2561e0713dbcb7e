/* Every kind of frame that a compiler builds. It is only ever read, not run. */
#include <alloca.h>
#include <assert.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline, used))

struct big { int words[9]; };

void *volatile sink;
int (*volatile hook)(int);
struct big (*volatile big_hook)(int);
jmp_buf escape;

KEEP int use(void *p) { sink = p; return hook(1); }
KEEP int leaf(int a, int b) { return a * b + 1; }
KEEP int tail_call(int n) { use(0); return leaf(n, 3); }
KEEP int tail_call_by_pointer(int n) { use(0); return hook(n); }
KEEP int null_write(void) { *(volatile int *)0 = 1; __builtin_trap(); }
KEEP __attribute__((noreturn)) void die(const char *why) { fputs(why, stderr); abort(); }
KEEP void after_noreturn(int n) { char text[40]; use(text); if (n) die(text); die("no"); }
KEEP int asserts(int n) { assert(n > 1); use(0); assert(n < 9); return n; }
KEEP void for_ever(void) { for (char text[24];;) use(text); }
KEEP int shrink_wrapped(int *p) { if (!p) return 0; int n = use(p); return n + use(p) + *p; }
KEEP int with_alloca(int n) { return use(alloca(n)) + use(alloca(32)); }
KEEP int with_array(int n) { for (int i = 1; i < n; i++) { char text[i]; use(text); } return n; }
KEEP int realigned(int n) { __attribute__((aligned(128))) char text[128]; return use(text) + n; }
KEEP int realigned_with_alloca(int n) { __attribute__((aligned(128))) char text[128]; return use(text) + use(alloca(n)); }
KEEP int large(void) { char text[5000]; return use(text) + text[9]; }
KEEP int huge(void) { char text[1000000]; return use(text) + text[9]; }
KEEP double floating(double a, double b) { use(0); double c = a * b; use(0); return a + b + c; }
KEEP int variadic(int n, ...) { va_list list; va_start(list, n); n = vprintf("%d", list); va_end(list); return n; }
KEEP int many_arguments(int n) { return variadic(n, 1, 2, 3, 4, 5, 6, 7, 8, 9) + variadic(n, 1.5); }
KEEP int by_value(int n, struct big big) { return use(&big) + n; }
KEEP struct big makes_big(int n) { struct big big = {{n}}; use(&big); return big; }
KEEP int takes_big(int n) { return makes_big(n).words[1] + big_hook(n).words[2] + div(n, 3).rem + use(0); }
KEEP int jumps_back(void) { if (setjmp(escape)) return use(0); use(escape); longjmp(escape, 1); }
KEEP int unlikely(int n) { if (__builtin_expect(n == 7, 0)) { printf("%d", n); abort(); } return use(0) + n; }

KEEP int cases(int n)
{
    char text[20];
    for (;; n = use(text)) {
        switch (n) {
        case 0: puts("a"); break;
        case 1: return leaf(n, 2) + 1;
        case 2: die(text);
        case 3: printf("%d %d", n, use(0)); break;
        case 4: exit(use(0));
        case 5: use(&n); /* fall through */
        case 6: hook(n); break;
        case 7: return variadic(1, 2, 3, 4, 5, 6, 7, 8) - 1;
        case 8: abort();
        }
    }
}

KEEP int threaded(const char *code)
{
    static void *const labels[] = {&&first, &&second, &&last};
first:
    use(0);
    goto *labels[(int)*code++];
second:
    puts(code);
    goto *labels[(int)*code++];
last:
    return hook(2) + 1;
}

KEEP int registers(int a, int b, int c, int d)
{
    int e = use(0), f = use(0), g = use(0), h = use(0), i = use(0), j = use(0), k = use(0);
    return use(0) * a + b * c + d * e + f * g + h * i + j * k;
}

KEEP int stays_small(int n) { return n + 1; }

int main(int argc, char **argv)
{
    hook = stays_small;
    after_noreturn(cases(argc) + use(argv));
}
