/* It needs no C library, so it builds for any CPU. */
#include "chain.h"

volatile int total;

/* The linker discards this with --gc-sections. It is large, to reach real code from address 0. */
int unused(const struct point *p)
{
#define TEN(x) x x x x x x x x x x
    TEN(TEN(TEN(total += p->x;))) /* @unused */
    return middle(p);
}

static __attribute__((noinline)) int scaled(const struct point *p, int factor)
{
    for (int i = 0; i < p->y; i++) {
        int step = middle(p); /* @scaled */
        total += step * factor;
    }
    return total;
}

__attribute__((noinline)) int relay(const struct point *p)
{
    total++;
    return other(p);
}

int main(void)
{
    struct point p = {total, total + 2};

    return scaled(&p, 3) + relay(&p) + middle(&p);
}
