// Two bugs that end in the same frames of the standard library.
#include <cstddef>
#include <functional>
#include <vector>

// In C++ this name is the program's to use.
namespace core {
char *volatile kept;

__attribute__((noinline)) void parse_header(size_t n) {
    std::vector<char> header(n);
    kept = header.data();
}

__attribute__((noinline)) void build_cache(size_t n) {
    std::vector<char> cache(n + 1);
    kept = cache.data();
}
}  // namespace core

int main(int argc, char **) {
    std::function<void(size_t)> work = [argc](size_t n) { argc == 1 ? core::parse_header(n) : core::build_cache(n); };
    work(size_t(-1) / 4);
}
