/* Functions of the shapes that compilers give them. None is inlined or recursive, so each call in the source is one that runs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#define OWN __attribute__((noinline))
#else
#define OWN __attribute__((noinline, noclone, no_icf))
#endif

static volatile int sink;
static jmp_buf escape;

struct node {
    struct node *next;
    int value;
};
struct large {
    long words[9];
};

OWN int add(int a, int b) { return sink = a + b; }
OWN int twice(int a) { return add(a, a); }
OWN int maybe(int a) { return a & 1 ? twice(a) : a; }
OWN int through(int (*function)(int), int a) { return function(a); }
OWN int around(int (*function)(int), int a) { return function(a) + 1; }
OWN size_t length(const char *text) { sink++; return strlen(text); }
OWN __attribute__((cold)) int rare(int a) { return sink -= a; }
OWN int mostly(int a) { return a % 17 == 0 ? rare(a) * rare(a + 1) + 3 : add(a, 1) + 1; }

/* Its first instruction is the head of its loop. */
OWN struct node *last(struct node *at)
{
    while (*(struct node *volatile *)&at->next)
        at = at->next;
    return at;
}

OWN int choose(int a, int b)
{
    switch (a % 11) {
    case 0: return b;
    case 1: return twice(b);
    case 2: b += 5; /* fall through */
    case 3: return b * 7;
    case 4: return b ^ sink;
    case 5: sink = b; break;
    case 6: return rare(b) + 2;
    case 8: return maybe(b);
    case 9: return -b;
    }
    return 0;
}

OWN int interpret(const unsigned char *code, int a)
{
    static const void *const labels[] = {&&stop, &&increment, &&doubled, &&call};

    goto *labels[*code++];
increment:
    a++;
    goto *labels[*code++];
doubled:
    a *= 2;
    goto *labels[*code++];
call:
    a = add(a, 3);
    goto *labels[*code++];
stop:
    return a;
}

OWN double total(int count, ...)
{
    double sum = 0;
    va_list list;

    for (va_start(list, count); count > 0; count--)
        sum += va_arg(list, double);
    va_end(list);
    return sum;
}

OWN long double widest(long double a, float b) { sink++; return a / 3 + b; }

OWN struct large spread(long a, long b, long c, long d, long e, long f, long g, long h, long i)
{
    struct large all = {{a, b, c, d, e, f, g, h, i + sink}};

    return all;
}

OWN int compare(const void *a, const void *b) { sink++; return *(const int *)a - *(const int *)b; }
OWN void leap(int a) { if (a % 3 == 0) longjmp(escape, 1); sink++; }
OWN int climb(int a) { leap(a); return sink; }

OWN int attempt(int a)
{
    int pair[2] = {a, 5};

    if (setjmp(escape) == 0)
        return climb(a);
    qsort(pair, 2, sizeof *pair, compare);
    return pair[0];
}

int main(void)
{
    static const unsigned char code[] = {1, 2, 3, 2, 1, 0};
    struct node nodes[3] = {{&nodes[1], 1}, {&nodes[2], 2}, {NULL, 3}};
    unsigned long sum = 0;
    int i;

    for (i = 0; i < 100; i++) {
        sum = sum * 31 + (unsigned)maybe(i);
        sum += (unsigned)through(twice, i);
        sum += (unsigned)around(maybe, i);
        nodes[2].value = i;
        sum += (unsigned)last(&nodes[i % 3])->value;
        sum += length(&"some text"[i % 9]);
        sum += (unsigned)mostly(i);
        sum += (unsigned)choose(i, i + 2);
        sum += (unsigned)interpret(code + i % 4, i);
        sum += (unsigned long)total(9, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5, (double)i);
        sum += (unsigned long)(widest(i, 0.25f) * 1000);
        sum += (unsigned long)spread(1, 2, 3, 4, 5, 6, 7, 8, i).words[i % 9];
        sum += (unsigned)attempt(i);
    }
    printf("%lu\n", sum);
    return 0;
}
