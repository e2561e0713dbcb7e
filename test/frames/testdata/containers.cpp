// The C++ library's containers. A comment of the form "name = value" gives what a report must show.
#include <array>
#include <atomic>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <queue>
#include <set>
#include <span>
#include <stack>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

#define APART __attribute__((noinline))

struct Shape { int id = 1; virtual ~Shape() = default; };
struct Named { const char *name = "disc"; virtual void draw() {} };
struct Circle : Named, Shape { int radius = 2; };
namespace { template <typename T> struct Hidden : Shape { T secret = 3; }; }
struct Wraps { Circle first; };
struct Nothing {};
struct alignas(32) Wide { int n; };
struct Ring { std::shared_ptr<Ring> next; };
struct Link { int n; Link *next; };
struct ByRank {
    std::map<int, int> ranks{{1, 2}, {2, 1}, {3, 0}};
    bool operator()(int a, int b) const { return ranks.at(a) < ranks.at(b); }
};

int *volatile nowhere;
template <typename... Objects> APART void keep(Objects &...) { *nowhere = 1; }

APART void pointers(Shape *base, Shape &hidden, Wraps *outer, Link *link)
{
    // base = ADDRESS -> Circle {<Named> = {name = ADDRESS "disc"}, <Shape> = {id = 1}, radius = 2}
    // hidden = @ADDRESS: Hidden<int> {<Shape> = {id = 1}, secret = 3}
    // outer = ADDRESS -> {first = {<Named> = {name = ADDRESS "disc"}, <Shape> = {id = 1}, radius = 2}}
    // link = ADDRESS -> {n = 1, next = ADDRESS}
    keep(base, hidden, outer, link);
}

APART void wrappers()
{
    std::array<int, 3> three{1, 2, 3};                   // three = {1, 2, 3}
    std::array<int, 0> zero;                             // zero = {}
    std::span<int> some(three.data(), 2);                // some = std::span of length 2 = {1, 2}
    std::span<int, 3> all(three);                        // all = std::span of length 3 = {1, 2, 3}
    std::pair<int, std::string> both{1, "b"};            // both = {first = 1, second = "b"}
    std::tuple<int, Nothing, std::tuple<bool>> mixed{1, {}, true}; // mixed = (1, {}, (true))
    std::optional<std::string> maybe = "yes";            // maybe = std::optional containing "yes"
    std::optional<int> no;                               // no = std::nullopt
    std::optional<std::optional<int>> twice{std::in_place}; // twice = std::optional containing std::nullopt
    std::variant<int, std::string, double> text = "t";   // text = std::variant [index 1] containing "t"
    std::variant<int, std::string, double> real = 0.5;   // real = std::variant [index 2] containing 0.5
    std::atomic<int> counter{-4};                        // counter = -4
    std::atomic<bool> ready{true};                       // ready = true
    std::unique_ptr<Shape> owner(new Hidden<int>);       // owner = std::unique_ptr ADDRESS -> Hidden<int> {<Shape> = {id = 1}, secret = 3}
    std::unique_ptr<int> null;                           // null = std::unique_ptr 0x0
    std::unique_ptr<int, void (*)(int *)> custom(&three[1], [](int *) {}); // custom = std::unique_ptr ADDRESS -> 2
    auto shared = std::make_shared<int>(7), again = shared; // shared = std::shared_ptr (use count 2, weak count 1) ADDRESS -> 7
    std::weak_ptr<int> weak = shared;                    // weak = std::weak_ptr (use count 2, weak count 1) ADDRESS -> 7
    std::weak_ptr<int> gone = std::make_shared<int>(8);  // gone = std::weak_ptr (expired, weak count 1) ADDRESS
    auto ring = std::make_shared<Ring>();                // ring = std::shared_ptr (use count 2, weak count 0) ADDRESS -> {next = std::shared_ptr (use count 2, weak count 0) ADDRESS -> <cycle>}
    ring->next = ring;
    Wraps wraps;
    Link last{2, nullptr}, first{1, &last};
    pointers(&wraps.first, *owner, &wraps, &first);
    keep(three, zero, some, all, both, mixed, maybe, no, twice, text, real, counter, ready, owner, null, custom, shared, again, weak, gone, ring);
}

int main()
{
    std::map<std::string, int> ages{{"b", 2}, {"a", 1}, {"c", 3}}; // ages = std::map of length 3 = {["a"] = 1, ["b"] = 2, ["c"] = 3}
    std::map<int, std::map<int, double>> nested{{1, {{2, 0.5}}}};  // nested = std::map of length 1 = {[1] = std::map of length 1 = {[2] = 0.5}}
    std::map<int, int> blank;                            // blank = std::map of length 0 = {}
    std::multimap<int, int> many{{1, 2}, {1, 3}};        // many = std::multimap of length 2 = {[1] = 2, [1] = 3}
    std::set<int, ByRank> ranked{1, 2};                  // ranked = std::set of length 2 = {2, 1}
    std::multiset<long long> bag{5, 4, 5};               // bag = std::multiset of length 3 = {4, 5, 5}
    std::unordered_map<std::string, int> hashed{{"k", 1}}; // hashed = std::unordered_map of length 1 = {["k"] = 1}
    std::unordered_multimap<int, double> twins{{1, 2}, {1, 2}}; // twins = std::unordered_multimap of length 2 = {[1] = 2, [1] = 2}
    std::unordered_set<double> single{1.5};              // single = std::unordered_set of length 1 = {1.5}
    std::unordered_multiset<int> unused;                 // unused = std::unordered_multiset of length 0 = {}
    std::list<std::string> chain{"x", "y"};              // chain = std::list of length 2 = {"x", "y"}
    std::list<Wide> aligned{{1}, {2}};                   // aligned = std::list of length 2 = {{n = 1}, {n = 2}}
    std::list<int> bare;                                 // bare = std::list of length 0 = {}
    std::forward_list<short> forward{1, 2, 3};           // forward = std::forward_list of length 3 = {1, 2, 3}
    std::deque<int> ends{1, 2};                          // ends = std::deque of length 3 = {0, 1, 2}
    std::deque<std::string> lines{"l", "m"};             // lines = std::deque of length 2 = {"l", "m"}
    std::deque<int> drained;                             // drained = std::deque of length 0 = {}
    std::vector<bool> bits{true, false};                 // bits = std::vector of length 2 = {true, false}
    std::stack<int> pile(ends);                          // pile = std::stack of length 2 = {1, 2}
    std::queue<int> waiting(ends);                       // waiting = std::queue of length 2 = {1, 2}
    std::priority_queue<int> heap;                       // heap = std::priority_queue of length 2 = {9, 1}
    ends.push_front(0);
    heap.push(1);
    heap.push(9);
    wrappers();
    std::vector<int> later{1};                           // later = <invalid or not yet constructed>
    keep(ages, nested, blank, many, ranked, bag, hashed, twins, single, unused, chain, aligned, bare, forward, ends, lines, drained, bits, pile, waiting, heap, later);
}
