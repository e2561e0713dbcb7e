// Two transfers lock the same accounts in opposite orders.
#include <atomic>
#include <mutex>
#include <thread>

struct Account {
    std::mutex lock;
    int balance = 100;
};

static Account checking, savings;
static std::atomic<int> begun;

static void transfer(Account &from, Account &to)
{
    std::lock_guard<std::mutex> first(from.lock);
    for (begun++; begun < 2;) std::this_thread::yield(); // In a real program, bad luck does this.
    std::lock_guard<std::mutex> second(to.lock);
    from.balance -= 10;
    to.balance += 10;
}

int main()
{
    std::thread save([] { transfer(checking, savings); });
    std::thread spend([] { transfer(savings, checking); });
    save.join();
    spend.join();
}
