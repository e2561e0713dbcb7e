// Templates, virtual calls and library containers, on one of many threads.
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace shop::inventory {

struct Pricing {
    virtual ~Pricing() = default;
    virtual int price(int count) const = 0;
};

struct Flat : Pricing {
    int each = 7;
    int price(int count) const override { return count * each; }
};

template <class Key, class Items> class Ledger {
  public:
    int record(const Key &key, int count)
    {
        entries[key].push_back(count);
        total += pricing->price(count);
        return total;
    }

  private:
    std::map<Key, Items> entries;
    std::unique_ptr<Pricing> pricing = std::make_unique<Flat>();
    int total = 0;
};

} // namespace shop::inventory

static void serve()
{
    shop::inventory::Ledger<std::string, std::vector<int>> ledger;
    std::string key = "bolts";
    ledger.record(key, 6);
}

int main()
{
    std::vector<std::thread> threads;
    for (int i = 0; i < 16; i++)
        threads.emplace_back(serve);
    for (auto &thread : threads)
        thread.join();
}
