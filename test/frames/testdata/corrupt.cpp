// Containers that are broken, or huge. A comment of the form "name = value" gives what a report must show.
#include <cstdio>
#include <cstring>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <sys/mman.h>
#include <unordered_set>
#include <vector>

int *volatile nowhere;

// Both take libstdc++'s layouts for granted.
template <typename T> void **words(T &object) { return reinterpret_cast<void **>(&object); }
template <typename Iterator> void **node(Iterator at) { return static_cast<void **>(words(at)[0]); }

std::vector<int> make(int round)
{
    if (round == 1)
        *nowhere = 1;
    return {1, 2, 3};
}

void loop()
{
    for (int round = 0; round < 2; round++) {
        int n = round;
        std::vector<int> stale = make(n);       // stale = <invalid or not yet constructed>
        std::string after = "of the first round"; // after = <invalid or not yet constructed>
    }
}

int main()
{
    std::list<int> looped{1, 2, 3};             // looped = std::list of length 3 = {1, 2, <corrupt>}
    node(++looped.begin())[0] = node(looped.begin());
    std::list<int> boastful{1};                 // boastful = std::list of length 1000000000 = {1, <corrupt>}
    words(boastful)[2] = (void *)1000000000;
    std::forward_list<int> circle{1, 2, 3};     // circle = <corrupt: its links form a cycle>
    node(++circle.begin())[0] = node(circle.begin());
    std::map<int, int> knotted{{1, 1}, {2, 2}, {3, 3}}; // knotted = std::map of length 3 = {[1] = 1, [2] = 2, [3] = 3, <corrupt>}
    node(knotted.find(3))[3] = node(knotted.find(2));
    std::map<int, int> wild{{1, 1}, {2, 2}, {3, 3}}; // wild = std::map of length 3 = {[1] = 1, [2] = 2, <corrupt>}
    node(wild.find(2))[3] = (void *)0x4141414140;
    std::unordered_set<int> endless{1, 2, 3};   // endless = <corrupt: its links form a cycle>
    node(++endless.begin())[0] = node(endless.begin());
    std::deque<int> smashed{1};                 // smashed = <invalid or not yet constructed>
    std::memset(words(smashed), 'A', sizeof smashed);
    std::map<int, int> original{{1, 1}};
    std::map<int, int> copied;                  // copied = <invalid or not yet constructed>
    std::memcpy(words(copied), words(original), sizeof copied);
    std::shared_ptr<int> misled = std::make_shared<int>(1); // misled = <invalid or not yet constructed>
    const void *noCounts[2] = {&stdout, (void *)0x700000000};
    words(misled)[1] = noCounts;
    std::vector<int> backwards{1, 2};           // backwards = <invalid or not yet constructed>
    std::swap(words(backwards)[0], words(backwards)[1]);
    std::forward_list<char> lengthy(70000);
    void *zeroes = mmap(nullptr, 1000000000, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    std::span<char> billion(static_cast<char *>(zeroes), 1000000000);
    loop();
}
