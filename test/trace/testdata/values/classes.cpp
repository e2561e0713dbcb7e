// Each call in main is followed by what the trace must show of it: see kinds.c.
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif
#define USE(value) ({ auto &&same = (value); __asm__ volatile("" : : "r"(&same) : "memory"); })
#define HIDE(value) ({ volatile auto hidden = (value); hidden; })

enum class Level : char { Low, High };
struct Empty {};
struct Plain { int a; float b; Plain(const Plain &) = default; ~Plain() = default; Plain(int a, float b) : a(a), b(b) {} };
struct Closes { int fd; ~Closes() { USE(fd); } };
struct Copies { int n; explicit Copies(int n) : n(n) {} Copies(const Copies &other) : n(other.n) { USE(n); } };
struct Holds { Closes inner; };
struct MovesOnly { int n; explicit MovesOnly(int n) : n(n) {} MovesOnly(const MovesOnly &) = delete; MovesOnly(MovesOnly &&) = default; };
struct Virtual { int n = 4; virtual int get() { return n; } };
struct Derived : Empty { double x, y; };

struct Account {
    long balance = 10;
    KEEP long t_method(long amount) { return balance += amount; }
    KEEP std::string t_name(int n) const { USE(this); return std::string(n, 'n'); }
    KEEP static int t_static(int n) { return -n; }
};

struct Base { int b = 1; };
struct t_Shared : virtual Base { KEEP explicit t_Shared(int n) { b = n; } };
struct Most : t_Shared { Most() : t_Shared(HIDE(8)) {} };

KEEP std::string t_strings(const std::string &name, std::string copy, std::string_view view) { return name + copy + std::string(view); }
KEEP void t_references(const int &n, double &d, Level level, Account &account, std::string &&moved) { USE(n); USE(d); USE(level); USE(account); USE(moved); }
KEEP Plain t_plain(Plain p, int after) { return {p.a + after, p.b}; }
KEEP Closes t_closes(Closes c, int after) { return {c.fd + after}; }
KEEP int t_by_address(Copies c, Holds h, Virtual v, int after) { return c.n + h.inner.fd + v.n + after; }
KEEP int t_moves(MovesOnly m, Empty, int after) { return m.n + after; }
KEEP Derived t_derived(Derived d, double after) { d.x += after; return d; }
KEEP std::pair<int, double> t_library(std::pair<int, double> p, std::tuple<int, int> t, std::optional<int> o, int after) { USE(t); USE(o); USE(after); return p; }
KEEP std::unique_ptr<int> t_owner(std::unique_ptr<int> p, std::vector<int> v, int after) { USE(v); USE(after); return p; }
KEEP int t_member(int (Virtual::*method)(), int after) { USE(method); return after; }
KEEP auto t_auto(double d) { return d + 1; }
template <class... All> KEEP long t_pack(int first, All... rest) { return first + (rest + ...); }
KEEP int t_throws(int n) { if (n) throw n; return 0; }
KEEP int t_catches(int n) { try { t_throws(n); } catch (int) {} return n + 1; }

namespace {
struct Local {
    __attribute__((noinline)) int t_local(int unused, int n) { (void)unused; USE(n); return n * 1000 + 1; }
};
__attribute__((noinline)) std::string t_hidden(int unused, int n) { (void)unused; return std::string(n, 'h'); }
}

int main()
{
    Account account;
    double d = 2.5;
    std::string name = "a name too long to be kept inside";

    USE(t_strings(name, "copy", std::string_view("a view", 3))); // name="a name too long to be kept inside" | copy="copy" | view="a v" | "a name too long to be kept insidecopya v"
    t_references(7, d, Level::High, account, std::string("a\0b", 3)); // n=7 | d=2.5 | level=Level::High | account=@* | moved="a\000b"
    USE(account.t_method(5)); // this=* | amount=5 | 15
    USE(account.t_name(3)); // this=* | n=3 | "nnn"
    USE(Account::t_static(HIDE(3))); // n=3 | -3
    USE(t_plain({1, 2.5}, 3)); // p={a = 1, b = 2.5} | after=3 | {a = 4, b = 2.5}
    USE(t_closes({5}, 6)); // c={fd = 5} | after=6 | {fd = 11}
    USE(t_by_address(Copies(1), {{2}}, {}, 3)); // c={n = 1} | h={inner = {fd = 2}} | v={n = 4} | after=3 | 10
    USE(t_moves(MovesOnly(1), {}, 2)); // m={n = 1} | ?={} | after=2 | 3
    USE(t_derived({{}, 1, 2}, 3)); // d={x = 1, y = 2} | after=3 | {x = 4, y = 2}
    USE(t_library({1, 2.5}, {3, 4}, 5, 6)); // p={first = 1, second = 2.5} | t={...} | o=5 | after=6 | {first = 1, second = 2.5}
    USE(t_owner(nullptr, {1, 2}, 3)); // p=0x0 | v={...} | after=3 | 0x0
    USE(t_member(&Virtual::get, 4)); // ?method={...} | after=4 | 4
    USE(t_auto(1.5)); // d=1.5 | 2.5
    USE(t_pack(1, 2, 3L)); // first=1 | rest=2 | rest=3 | 6
    USE(t_catches(1)); // n=1 | 2
    // t_throws: n=1
    USE(Most());
    // t_Shared: this=* | n=8
    Local().t_local(HIDE(1), HIDE(2)); // ?this=* | ?unused=1 | n=2 | ?2001
    USE(t_hidden(HIDE(1), HIDE(2))); // ?unused=1 | n=2 | ?"hh"
}
