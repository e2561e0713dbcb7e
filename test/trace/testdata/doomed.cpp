// Catches an exception, makes many short calls, and crashes.
#include <map>
#include <stdexcept>
#include <string>

static int parse(int digit)
{
    if (digit > 9)
        throw std::out_of_range("digit");
    return digit;
}

static void tick(int) {}

static int lookup(const std::map<std::string, int *> &table) { return *table.at("key"); }

int main()
{
    try {
        parse(10);
    } catch (const std::exception &) {
    }
    for (int i = 0; i < 200000; i++)
        tick(i);
    return lookup({{"key", nullptr}}); // @lookup
}
