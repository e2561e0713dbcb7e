// An exception that begins on one thread, and ends the program on another.
#include <future>
#include <vector>

static int lookup(std::size_t index)
{
    return std::vector<int>{1, 2, 3}.at(index);
}

int main()
{
    auto answer = std::async(std::launch::async, lookup, 7);
    return answer.get();
}
