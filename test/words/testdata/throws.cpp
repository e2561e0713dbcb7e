// Each argument is a way for a C++ program to end with something to say. A test holds what each one says.
#include <any>
#include <cassert>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>
#ifndef _WIN32
#include <thread>
#endif

struct Derived : std::runtime_error {
    Derived() : std::runtime_error("derived") {}
};
struct Tagged {
    virtual ~Tagged() {}
    long tag = 7;
};
struct Second : Tagged, std::logic_error {
    Second() : std::logic_error("second base") {}
};
struct Left : virtual std::exception {
    const char *text = "virtual base";
    const char *what() const noexcept override { return text; }
};
struct Right : virtual std::exception {};
struct Diamond : Tagged, Right, Left {};
struct Constant : std::runtime_error {
    Constant() : std::runtime_error("the base's") {}
    const char *what() const noexcept override { return "its own"; }
};
struct Member : Tagged, std::exception {
    std::string text;
    explicit Member(const char *text) : text(text) {}
    const char *what() const noexcept override { return text.c_str(); }
};
struct Wrapper : std::exception {
    std::runtime_error inner{"wrapped"};
    const char *what() const noexcept override { return inner.what(); }
};
struct Computed : std::runtime_error {
    mutable char text[32] = "stale";
    Computed() : std::runtime_error("the base's") {}
    const char *what() const noexcept override { return std::strcpy(text, "computed"); }
};
struct Chosen : std::runtime_error {
    int code = 1;
    Chosen() : std::runtime_error("the base's") {}
    const char *what() const noexcept override { return code == 1 ? "chosen" : std::runtime_error::what(); }
};

__attribute__((noinline)) void flush() { throw std::runtime_error("disk full"); }
struct File {
    ~File() { flush(); }
};
__attribute__((noinline)) void promised() noexcept { flush(); }

struct Loud {
    ~Loud() noexcept(false) { flush(); }
};
template <typename... Types> void checked(int count) { assert(count < 0); }
template <int... N> void checkedAtLength(std::integer_sequence<int, N...>) { checked<std::integral_constant<int, N>...>(0); }

int main(int argc, char **argv) {
#ifdef _WIN32
    // As the Universal C Runtime's abort does, and Wine's does not.
    std::signal(SIGABRT, [](int) { __asm__ volatile("int $0x29" : : "c"(7)); });
#endif
    std::string way = argv[1];
    if (way == "at") return std::map<int, int>().at(argc);
    if (way == "derived") throw Derived();
    if (way == "second") throw Second();
    if (way == "diamond") throw Diamond();
    if (way == "constant") throw Constant();
    if (way == "short") throw Member("short");
    if (way == "long") throw Member("a text that is too long to be kept in place");
    if (way == "wrapper") throw Wrapper();
    if (way == "computed") throw Computed();
    if (way == "chosen") throw Chosen();
    if (way == "system") throw std::system_error(EACCES, std::generic_category(), "open");
    if (way == "filesystem") return std::filesystem::file_size("/no/such/file");
    if (way == "stream") std::ifstream{"/no/such/file"}.exceptions(std::ios::failbit);
    if (way == "alloc") throw std::bad_alloc();
    if (way == "cast") return std::any_cast<int>(std::any(1.5));
    if (way == "literal") throw "a literal";
    if (way == "string") throw std::string("a string");
    if (way == "number") throw 42;
    if (way == "lines") throw std::runtime_error("one\n\x1b[2Jand another line");
    if (way == "pointer") std::rethrow_exception(std::make_exception_ptr(Derived()));
    if (way == "index") return std::vector<int>(2)[argc];
    if (way == "nothing") throw;
    if (way == "template") checkedAtLength(std::make_integer_sequence<int, 200>());
#ifndef _WIN32
    if (way == "joinable") std::thread([] {});
#endif
    if (way == "replaced" || way == "rethrown" || way == "terminate") {
        try {
            flush();
        } catch (...) {
            if (way == "rethrown") throw;
            if (way == "terminate") std::terminate();
            throw Derived();
        }
    }
    try {
        if (way == "noexcept") promised();
        if (way == "destructor") File file;
        if (way == "unwinding") Loud(), throw 1;
    } catch (...) {
    }
}
