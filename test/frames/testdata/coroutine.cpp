// A coroutine that crashes after it is resumed, when its parameters are only in its frame on the heap.
#include <coroutine>

struct Task {
    struct promise_type {
        Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    std::coroutine_handle<> handle;
};

struct Session {
    int id = 5;
    Task read(int fd, int *out, const int &limit)
    {
        int doubled = fd * 2;
        co_await std::suspend_always{};
        *out = doubled + fd + limit + id;
    }
};

int *volatile nowhere;
volatile int descriptor = 7;

int main()
{
    Session session;
    int limit = 9;
    volatile std::coroutine_handle<> task = session.read(descriptor, nowhere, limit).handle;
    const_cast<std::coroutine_handle<> &>(task).resume();
}
