// Each argument is a way to wait with no owner to blame. From "timed" on, something else can end the wait.
#include <condition_variable>
#include <cstdio>
#include <future>
#include <linux/futex.h>
#include <semaphore.h>
#include <shared_mutex>
#include <string>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

struct Queue {
    std::mutex mutex;
    std::condition_variable filled;
};

int main(int, char **argv) {
    std::string way = argv[1];
    Queue queue;
    std::promise<int> answer;
    std::shared_mutex table;
    sem_t stop;
    sem_init(&stop, 0, 0);
    void *page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    std::thread worker([&] {
        std::unique_lock lock(queue.mutex);
        queue.filled.wait(lock, [] { return false; });
    });
    std::printf("ready %d\n", getpid());
    std::fflush(stdout);
    if (way == "future") answer.get_future().wait();
    if (way == "upgrade") table.lock_shared(), table.lock();
    if (way == "timed") answer.get_future().wait_for(std::chrono::hours(1));
    if (way == "signal") sem_wait(&stop);
    if (way == "shared") syscall(SYS_futex, page, FUTEX_WAIT, 0, nullptr);
    if (way == "sleep") pause();
    worker.join();
}
