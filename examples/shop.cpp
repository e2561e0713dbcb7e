// A call that is inlined, for addr2line and where.
#include <cstdio>

namespace shop {
struct Cart {
    __attribute__((always_inline)) void add(int price)
    {
        total += price;
    }
    int total = 0;
} cart;

__attribute__((noinline)) int checkout(int price)
{
    cart.add(price);
    return cart.total;
}
}

int main(int argc, char **) { std::printf("%d\n", shop::checkout(argc)); }
