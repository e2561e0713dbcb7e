// Two threads take two locks of the standard library in opposite orders. The argument says which kind.
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>

namespace bank {
template <class Mutex> struct Account {
    std::string owner;
    Mutex mutex;
};

std::atomic<int> holding;

void meet() {
    for (holding++; holding < 2;) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

template <class Mutex> class Transfer {
    std::shared_ptr<Account<Mutex>> from, to;

public:
    Transfer(decltype(from) from, decltype(to) to) : from(from), to(to) {}
    void operator()() {
        std::lock_guard<Mutex> first(from->mutex);
        meet();
        std::unique_lock<Mutex> second(to->mutex); // @second
    }
};

template <class Mutex> void deadlock() {
    auto a = std::make_shared<Account<Mutex>>(), b = std::make_shared<Account<Mutex>>();
    std::thread one(Transfer<Mutex>(a, b)), two(Transfer<Mutex>(b, a));
    one.join();
    two.join();
}
} // namespace bank

int main(int, char **arguments) {
    std::string kind = arguments[1];
    if (kind == "mutex") bank::deadlock<std::mutex>();
    if (kind == "recursive") bank::deadlock<std::recursive_mutex>();
    if (kind == "timed") bank::deadlock<std::timed_mutex>();
    if (kind == "shared") bank::deadlock<std::shared_mutex>();
}
