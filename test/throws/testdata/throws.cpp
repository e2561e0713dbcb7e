// Each mode lets an exception end the program, or not, in one way.
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <future>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#define KEPT extern "C" __attribute__((noinline))

static volatile int calls;

KEPT void origin(int id)
{
    if (id)
        throw std::runtime_error("first"); // @origin
}

KEPT void middle()
{
    origin(42); // @middle
    calls = calls + 1;
}

KEPT void handled()
{
    try {
        throw std::runtime_error("other");
    } catch (const std::exception &) {
    }
}

KEPT std::exception_ptr unthrown()
{
    auto made = std::make_exception_ptr(std::runtime_error("first")); // @unthrown
    calls = calls + 1;
    return made;
}

static std::exception_ptr caught(void (*work)())
{
    try {
        work();
    } catch (...) {
        return std::current_exception();
    }
    return nullptr;
}

static void rethrows()
{
    try {
        middle();
    } catch (...) {
        handled();
        throw;
    }
}

static void cleans_up() noexcept
{
    std::string text(100, 'x');
    middle();
    puts(text.c_str());
}

static void deep(int levels)
{
    volatile char room[1000] = {};
    levels ? deep(levels - 1) : middle();
    room[0] = room[1];
}

// The stack ends just under a page that cannot be read.
static void on_own_stack()
{
    const size_t size = 1 << 18;
    static std::exception_ptr kept;
    static ucontext_t caller, callee;
    char *stack = (char *)mmap(nullptr, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack + size, size, PROT_NONE);
    getcontext(&callee);
    callee.uc_stack = {stack, 0, size};
    callee.uc_link = &caller;
    makecontext(&callee, [] { kept = caught(middle); }, 0);
    swapcontext(&caller, &callee);
    munmap(stack, 2 * size);
    std::rethrow_exception(kept);
}

static void storm(int rounds)
{
    std::vector<std::thread> threads;
    for (int i = 0; i < 8; i++)
        threads.emplace_back([=] {
            for (int j = 0; j < rounds; j++)
                handled();
        });
    for (auto &thread : threads)
        thread.join();
}

// This raises what Rust's library would, for the CPUs that there is no Rust compiler for here.
KEPT void mimics_panic()
{
    static const uintptr_t vtable[] = {0, 3 * sizeof(void *), sizeof(void *), 0};
    static uintptr_t text[] = {16, (uintptr_t)strdup("mimicked"), 8};
    static struct {
        _Unwind_Exception header;
        const void *canary, *payload, *vtable;
    } panic = {{}, "", text, vtable};
    memcpy(&panic.header.exception_class, "MOZ\0RUST", 8);
    panic.header.exception_cleanup = [](_Unwind_Reason_Code, _Unwind_Exception *) { memset((void *)text[1], '-', 8); };
    _Unwind_RaiseException(&panic.header); // @mimics_panic
    abort();
}

int main(int, char **argv)
{
    std::string mode = argv[1];
    if (mode == "direct")
        middle();
    if (mode == "rethrow")
        rethrows();
    if (mode == "noexcept")
        cleans_up();
    if (mode == "future")
        std::async(std::launch::async, middle).get();
    if (mode == "deep")
        std::rethrow_exception(caught([] { deep(200); }));
    if (mode == "own_stack")
        on_own_stack();
    if (mode == "after_storm") {
        std::exception_ptr kept;
        std::thread([&] { kept = caught(middle); }).join();
        storm(500);
        std::thread([&] { std::rethrow_exception(kept); }).join();
    }
    if (mode == "same_address") {
        handled();
        rethrows();
    }
    if (mode == "unthrown") {
        caught(middle);
        std::rethrow_exception(unthrown());
    }
    if (mode == "among_many" || mode == "pushed_out") {
        std::vector<std::exception_ptr> kept{caught(middle)};
        while (kept.size() < 600)
            kept.push_back(caught([] { throw std::runtime_error("other"); }));
        std::rethrow_exception(kept[mode == "among_many" ? 0 : 100]);
    }
    if (mode == "forked") {
        if (fork() == 0)
            std::async(std::launch::async, middle).get();
        wait(nullptr);
    }
    if (mode == "handled")
        storm(500);
    if (mode == "handled_then_aborts") {
        caught(middle);
        abort();
    }
    if (mode == "kills_tracer") {
        pid_t tracer = getppid();
        std::thread busy(storm, 2000);
        kill(tracer, SIGKILL);
        while (getppid() == tracer)
            handled();
        busy.join();
        storm(500);
        puts("ran on");
    }
    if (mode == "mimics_panic")
        try {
            mimics_panic();
        } catch (...) {
            return 101;
        }
}
