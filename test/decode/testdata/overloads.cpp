// Prints a trace through two functions of one name.
#include <execinfo.h>

namespace shop {
template <typename Key, int Size> struct Index {
    void add(const char *, Key) const {
        void *frames[3];
        int count = backtrace(frames, 3); // @inner
        backtrace_symbols_fd(frames, count, 1);
    }
    void add(Key key) const {
        add("", key); // @outer
    }
};
} // namespace shop

int main() {
    shop::Index<long, 2>().add(1); // @main
}
