// Throws in the way that its argument names.
#include <exception>
#include <stdexcept>
#include <string>
#include <thread>

namespace shop {
template <class T> struct OutOf : std::runtime_error {
    OutOf() : std::runtime_error("sold out") {}
};

struct Cart {
    __attribute__((noinline)) virtual int add(const std::string &item, int count) {
        if (count > 0 && !item.empty())
            throw OutOf<int>(); // @add
        return count;
    }
};
} // namespace shop

static volatile int sink;

__attribute__((noinline)) void buy(shop::Cart *cart, int count) {
    sink = cart->add("tea", count); // @buy
}

int main(int argc, char **argv) {
    shop::Cart cart;
    std::string how = argv[argc - 1];
    if (how == "rethrow") {
        std::exception_ptr saved;
        std::thread([&] {
            try {
                buy(&cart, argc);
            } catch (...) {
                saved = std::current_exception();
            }
        }).join();
        std::rethrow_exception(saved); // @rethrow
    } else if (how == "abort") {
        try {
            buy(&cart, argc);
        } catch (...) {
            std::abort(); // @abort
        }
    }
    buy(&cart, argc); // @main
    return 0;
}
