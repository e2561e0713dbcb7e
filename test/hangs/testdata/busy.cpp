// A healthy program that looks as much like a deadlocked one as it can: its threads fight over
// locks in every order that is safe, time out in an order that is not, and come and go.
#include <array>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <random>
#include <shared_mutex>
#include <thread>
#include <unistd.h>

using namespace std::chrono_literals;

std::array<std::mutex, 3> plain;
std::array<std::timed_mutex, 2> timed;
std::recursive_mutex recursive;
std::shared_mutex shared;
std::condition_variable changed;

void rest() { std::this_thread::sleep_for(200us); }

void work(unsigned seed) {
    for (std::minstd_rand random(seed);;) {
        unsigned a = random() % 3, b = (a + 1 + random() % 2) % 3;
        if (auto way = random() % 6; way == 0) {
            std::scoped_lock both(plain[a], plain[b]);
            rest();
        } else if (way == 1) {
            std::lock_guard first(timed[a % 2]);
            rest();
            std::unique_lock second(timed[1 - a % 2], 2ms);
        } else if (way == 2) {
            std::scoped_lock outer(recursive), inner(recursive);
            std::thread([a] { std::lock_guard held(plain[a]); rest(); }).join();
        } else if (way == 3) {
            std::unique_lock writing(shared);
            std::lock_guard held(plain[a]);
            changed.notify_all();
        } else if (way == 4) {
            std::shared_lock reading(shared);
            rest();
        } else {
            std::unique_lock held(plain[0]);
            changed.wait_for(held, 1ms);
        }
    }
}

int main() {
    for (unsigned seed = 1; seed < 12; seed++) std::thread(work, seed).detach();
    std::printf("ready %d\n", getpid());
    std::fflush(stdout);
    work(12);
}
