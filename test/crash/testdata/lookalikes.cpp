// Calls of std::terminate that an exception is near, but not the reason for.
#include <stdexcept>
#include <string>
#include <thread>

struct Base {
    Base() { start(); }
    __attribute__((noinline)) void start() { run(); }
    virtual void run() = 0;
};
struct Derived : Base {
    void run() override {}
};

int main(int, char **argv)
{
    std::string how = argv[1];
    try {
        throw std::runtime_error("caught");
    } catch (const std::exception &) {
        if (how == "joinable")
            std::thread([] {});
        if (how == "pure")
            Derived{};
        throw;
    }
}
