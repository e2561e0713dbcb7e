// Each argument is a way to fault whose headline could blame the wrong thing.
#include <cstdlib>
#include <exception>
#include <string>
#include <vector>

struct User {
    std::string *name = nullptr;
    size_t length() { return name->size(); }
};

int grid() {
    volatile char cells[64 << 20];
    return cells[0] = 1;
}

void fail() { throw 1; }

int main(int, char **argv) {
    std::string way = argv[1];
    if (way == "library") return User().length();
    if (way == "empty") return std::vector<int>().back();
    if (way == "hook") std::set_terminate([] { std::abort(); }), fail();
    if (way == "large") return grid();
}
