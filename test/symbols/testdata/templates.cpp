// Templates with every kind of argument, beside those of a real library.
#include <array>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>

enum Plain { one = 1 };
enum class Scoped : unsigned char { two = 2 };
namespace { struct Hidden { int n; int get() const; }; }
template <class... T> struct Types {};
template <auto... V> struct Values {};
template <template <class...> class T> struct Templates {};

Types<> none;
Types<const char *, char *const, const volatile int *const *, int &, int &&, decltype(nullptr), long double> pointers;
Types<int[3], const char (&)[2], int *[2][3], int (*)(char, ...), void(int), int *(int), void (*const)()> declarators;
Types<Hidden, int Hidden::*, int (Hidden::*)() const, void (Hidden::*)(int) &&, const Types<int>, Plain> *members;
Values<1, -2, 3U, -4L, ~0UL, 5LL, 6ULL, true, short(-7), (unsigned short)8> numbers;
Values<'a', '\n', '\'', '\0', '\xe9', (unsigned char)'b', (signed char)-1, one, Scoped::two> others;
Templates<std::vector> templates;

int main(int, char **argv) {
    std::map<std::string, std::array<int, 2>> table = nlohmann::json::parse(argv[1]);
    std::function<int(const std::string &)> first = [&](const std::string &key) { return table.at(key)[0]; };
    return first(argv[2]) + !members;
}
