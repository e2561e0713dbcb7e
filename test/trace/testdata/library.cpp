// Runs much of the C++ library's own code, nearly all of it inlined.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

int main()
{
    std::map<std::string, std::vector<int>> lists;
    for (int i = 0; i < 200; i++)
        lists[std::to_string(i * 7919 % 13)].push_back(i * 31 % 17);
    for (auto &entry : lists)
        std::stable_sort(entry.second.begin(), entry.second.end());
    return lists.size() != 13;
}
