// AArch64 ignores the top byte of an address. Android's allocator, HWASan and MTE keep a tag there.
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

template <class T> T *tagged(T *pointer) { return (T *)((uintptr_t)pointer | 0xb4ull << 56); }

static char arena[1 << 20], *next = arena;
extern "C" void *malloc(size_t size) { return tagged((next += (size + 31) & ~15) - ((size + 31) & ~15)); }
extern "C" void *calloc(size_t count, size_t size) { return malloc(count * size); }
extern "C" void *realloc(void *old, size_t size) { return old ? memcpy(malloc(size), old, size) : malloc(size); }
extern "C" void free(void *) {}

struct Order { int count; int *total; };

void book(Order *order, const char *name) {
    std::string note = "longer than fits in the object";
    std::vector<int> sizes{1, 2};
    *order->total = order->count;
}

int main(int argc, char **argv) {
    if (argc > 1) throw std::runtime_error("out of stock");
    book(new Order{7, tagged((int *)8)}, strdup("hello"));
}
