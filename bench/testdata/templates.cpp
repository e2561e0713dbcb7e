// Optimized C++ with deep inlining. Each value of UNIT gives an object file of its own.
#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#define JOIN(a, b) a##b
#define NAMED(a, b) JOIN(a, b)

namespace NAMED(unit, UNIT) {
template <int N> struct Record {
    std::string name;
    std::vector<int> scores;
    bool operator<(const Record &other) const { return name < other.name; }
};

template <int N> int tally(const std::string &text, int *total)
{
    std::map<std::string, Record<N>> byName;
    std::unordered_map<int, std::shared_ptr<Record<N>>> byNumber;
    std::deque<Record<N>> queue;
    for (char c : text) {
        queue.push_back(byName[text + c] = {text.substr(c % 2), {c, N}});
        byNumber[c] = std::make_shared<Record<N>>(queue.back());
    }
    std::vector<Record<N>> sorted(queue.begin(), queue.end());
    std::sort(sorted.begin(), sorted.end());
    std::function<int()> rest = [&] {
        if constexpr (N > 0)
            return tally<N - 1>(text, total);
        return *total;
    };
    return rest() + byNumber.size();
}

int run(int *total) { return tally<5>("text", total); }
}

#if UNIT == 0
int main(int argc, char **argv) { return unit0::run(reinterpret_cast<int *>(argv[argc])); }
#endif
