// Crashes with known values in every frame, or throws.
#include <windows.h>

#include <csignal>
#include <stdexcept>
#include <string>
#include <vector>

#define KEEP __attribute__((noinline))

namespace shop {
enum Size { tiny, large = 7 };
struct Item {
    int count;
    unsigned fragile : 1, shelf : 5;
    Size size;
    char code[4];
    int weigh(int *scale, short tare) const;
};
struct SoldOut : std::runtime_error {
    using runtime_error::runtime_error;
};

static volatile int sink;

KEEP int Item::weigh(int *scale, short tare) const
{
    return *scale * count + tare; // @weigh
}

KEEP int __stdcall pack(int boxes, long long total, int *scale)
{
    Item item = {boxes, 1, 19, large, "abc"};
    std::string label = "a label";
    std::vector<int> widths = {boxes, 2};
    volatile double price = 2.5;
    if (boxes > 100)
        throw SoldOut("no boxes");
    sink = item.weigh(scale, -3); // @pack
    return boxes + int(total / 3) + int(price) + widths[sink] + label[sink];
}
}

static DWORD WINAPI worker(void *) { return shop::pack(101, 0, nullptr) + 1; }

int main(int argc, char **argv)
{
    // As the Universal C Runtime's abort does, and Wine's does not.
    std::signal(SIGABRT, [](int) { __asm__ volatile("int $0x29" : : "c"(7)); });
    if (argc > 1 && argv[1][0] == 't')
        WaitForSingleObject(CreateThread(nullptr, 0, worker, nullptr, 0, nullptr), INFINITE);
    int *volatile scale = nullptr;
    return shop::pack(argc > 1 ? 101 : argc + 11, argc * 5000000000LL, scale) + 1; // @main
}
