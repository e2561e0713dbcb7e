#define INLINE static inline __attribute__((always_inline))

struct point { int x, y; };

void sink(int value);
void fail(void) __attribute__((cold, noreturn));
int other(const struct point *p);

INLINE int inner(int value)
{
    sink(value); /* @inner */
    return value + 1;
}

INLINE int middle(const struct point *p)
{
    int sum = inner(p->x); /* @middle */

    if (sum > 100) {
        sink(-sum);
        fail();
    }
    return sum * inner(p->y);
}
