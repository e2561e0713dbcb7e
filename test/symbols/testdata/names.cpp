#define INLINE inline __attribute__((always_inline))
#define APART __attribute__((noinline))

volatile int total;
typedef unsigned long size;
typedef struct { int n; } plain;

namespace shop {
struct Cart {
    int items;
    INLINE void add(size count) const { total += count + items; }
};

template <class T> INLINE void weigh(T &thing) { total += sizeof thing; }

namespace {
struct Till {
    int cash;
    INLINE void ring(const char *const *notes, size count, int (*tax)(int), const Cart &cart) const { total += **notes + tax(cash) + count + cart.items; }
};
INLINE void shapes(int (&grid)[2][3], int Cart::*field, plain *p, Cart &&moved) { total += grid[1][1] + moved.*field + p->n; }
}

static INLINE void nothing() { total++; }
static APART int apart(long value, int unused) { return total += value; }
}

extern "C" APART int c_linkage(int value) { return total += value; }

int main(int argc, char **argv)
{
    shop::Cart cart{argc};
    int grid[2][3] = {};
    plain p{argc};

    cart.add(2);
    shop::weigh(cart);
    shop::Till{argc}.ring(argv, 1, c_linkage, cart);
    shop::shapes(grid, &shop::Cart::items, &p, shop::Cart{3});
    shop::nothing();
    return shop::apart(argc, 7);
}
