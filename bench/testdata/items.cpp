// Writes, parses and reads a JSON document: a few lines of its own, and millions of calls in headers.
#include <nlohmann/json.hpp>

static nlohmann::json make(int count)
{
    nlohmann::json items;
    for (int i = 0; i < count; i++)
        items.push_back({{"n", i}, {"name", "x" + std::to_string(i)}});
    return items;
}

int main()
{
    int total = 0;
    for (auto &item : nlohmann::json::parse(make(500).dump()))
        total += item["n"].get<int>();
    return total != 124750;
}
