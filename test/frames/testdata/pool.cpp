// A server of many threads, deep in templates. The argument says how it ends.
#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dirent.h>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <pthread.h>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

namespace warehouse::inventory {
struct Item {
    std::string name;
    std::vector<int> shelves;
    std::map<std::string, double> prices;
};
using Catalogue = std::map<std::string, std::vector<Item>>;

std::mutex stock, ledger;
std::atomic<int> holding, arrived;

template <class Key, class Job> class WorkQueue {
    std::mutex mutex;
    std::condition_variable ready;
    std::map<Key, std::vector<Job>> jobs;

public:
    template <class Filter> Job take(const Key &key, Filter wanted, const Catalogue &catalogue) {
        std::vector<std::string> tried{key, "spare"};
        std::unique_lock<std::mutex> lock(mutex);
        arrived++;
        ready.wait(lock, [&] { return !jobs[key].empty() && wanted(catalogue); }); // @take
        int position = tried.size();
        return jobs[key][position];
    }
};
WorkQueue<std::string, std::function<void(const Catalogue &)>> queue;

void lockBoth(std::mutex &first, std::mutex &second) {
    std::lock_guard<std::mutex> outer(first);
    for (holding++; holding < 2;) usleep(1000);
    arrived++;
    std::lock_guard<std::mutex> inner(second); // @inner
}

void audit() {
    while (holding < 2) usleep(1000);
    arrived++;
    std::lock_guard<std::mutex> lock(ledger);
}

Catalogue load(int worker) {
    Catalogue catalogue;
    for (int i = 0; i < 12; i++) {
        std::string name = "part-" + std::to_string(worker * 100 + i);
        catalogue["aisle " + std::to_string(i % 4)].push_back({name, {worker, i, 7}, {{"retail", i + 0.5}, {"trade", i + 0.25}}});
    }
    return catalogue;
}

void work(int worker, bool deadlock) {
    std::string name = (worker < 2 ? "clerk-" : worker < 6 ? "auditor-" : "worker-") + std::to_string(worker);
    pthread_setname_np(pthread_self(), name.c_str());
    Catalogue catalogue = load(worker);
    if (deadlock && worker < 2)
        lockBoth(worker ? ledger : stock, worker ? stock : ledger);
    if (deadlock && worker < 6)
        audit();
    std::packaged_task<void()> task([&] { queue.take(name, [](auto &all) { return !all.empty(); }, catalogue)(catalogue); });
    task();
}

template <class Order> void rank(std::vector<Item *> &items, Order before) {
    int count = items.size();
    std::sort(items.begin(), items.end(), before);
    int ranked = count;
    std::printf("%d\n", ranked);
}

double priceOf(const Item &item, const std::string &kind) {
    double discount = 0.9;
    double price = item.prices.at(kind); // @at
    int rounded = price * discount;
    return rounded;
}
} // namespace warehouse::inventory

static int countSleepers() {
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    while (dirent *task = readdir(tasks)) {
        char path[300], status[200] = "";
        std::snprintf(path, sizeof path, "/proc/self/task/%s/stat", task->d_name);
        if (FILE *file = task->d_name[0] == '.' ? nullptr : std::fopen(path, "r")) {
            count += std::fgets(status, sizeof status, file) && std::strstr(status, ") S ");
            std::fclose(file);
        }
    }
    closedir(tasks);
    return count;
}

int main(int argc, char **argv) {
    using namespace warehouse::inventory;
    std::string how = argv[1];
    const int workers = 60;
    std::vector<std::thread> pool;
    for (int i = 0; i < workers; i++) pool.emplace_back(work, i, how == "deadlock");
    Catalogue catalogue = load(workers);
    std::vector<Item> &aisle = catalogue["aisle 0"];
    std::vector<Item *> items{&aisle[0], nullptr, &aisle[1]};
    while (arrived < workers || countSleepers() < workers) usleep(1000);
    if (how == "sort")
        rank(items, [](const Item *a, const Item *b) { return a->name < b->name; }); // @compare
    if (how == "throw")
        priceOf(aisle[0], "wholesale");
    std::abort();
}
