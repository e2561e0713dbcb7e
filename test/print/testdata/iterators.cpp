#include <cstdlib>
#include <deque>
#include <filesystem>
#include <list>
#include <map>
#include <set>
#include <string>
#include <unordered_map>

int main() {
    std::map<std::string, int> ages{{"ann", 31}};
    std::set<long> ids{4};
    std::list<const char *> names{"bo"};
    std::deque<int> queue{7};
    std::unordered_map<int, std::string> hosts{{1, "db"}};
    std::filesystem::path folder = "/srv";
    auto age = ages.cbegin();
    auto id = ids.begin();
    auto name = names.begin();
    auto next = queue.begin();
    auto host = hosts.begin();
    //? age->second ==> 31
    //? *age ==> {first = "ann", second = 31}
    //? *id ==> 4
    //? *name ==> 0x* "bo"
    //? *next ==> 7
    //? host->second ==> "db"
    //? folder ==> "/srv"
    std::abort();
}
