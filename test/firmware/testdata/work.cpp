// Firmware with many kinds of frame, for stepping through. Its buffers are left as they are, full of stale return addresses.
#include <stdarg.h>

#include "board.h"

#ifdef REBUILT
#define CHANGE(n) if ((REBUILT) >> (n) & 1) sink = sink + (n)
#else
#define CHANGE(n)
#endif

volatile int sink;
volatile float level;
extern "C" {
volatile int finished;
}

static volatile bool in_tick;

// It makes the tick pending. The stepper holds that back, and lets it in at some later instruction.
APART int leaf(int n)
{
    CHANGE(0);
#ifndef __riscv
    if (!in_tick)
        ICSR = PEND_TICK;
#endif
    return n * 3 + sink;
}

APART int descend(int n)
{
    CHANGE(1);
    int below = n > 0 ? descend(n - 1) : leaf(n);
    sink = below;
    return below + 1;
}

APART int forward(int n) { return leaf(n + 1); }

APART int with_buffer(int (*then)(int), int n)
{
    volatile int buffer[24];
    CHANGE(2);
    buffer[0] = then(n);
    return buffer[0] + 1;
}

APART int of_any_size(int n)
{
    volatile char *room = static_cast<char *>(__builtin_alloca(n * 8 + 4));
    room[0] = static_cast<char>(descend(1));
    return room[0];
}

APART int sum(int count, ...)
{
    va_list rest;
    int total = 0;
    va_start(rest, count);
    while (count-- > 0)
        total += leaf(va_arg(rest, int));
    va_end(rest);
    return total;
}

APART int choose(int n)
{
    CHANGE(3);
    switch (n) {
    case 0: return leaf(1) + 2;
    case 1: return descend(1) * 3;
    case 2: return sum(2, 1, 2) - 4;
    case 3: return forward(n);
    case 4: return of_any_size(n) + 6;
    default: return n;
    }
}

namespace sensors {
struct Sensor {
    virtual int read(int channel) = 0;
};

template <int gain> struct Amplified : Sensor {
    int read(int channel) override { return choose(channel) * gain + 1; }
};

template <class Visit> APART int each(Sensor &sensor, Visit visit)
{
    int total = 0;
    for (int channel = 0; channel < 6; channel++)
        total += visit(sensor.read(channel));
    return total;
}
} // namespace sensors

extern "C" void __cxa_pure_virtual() {}

APART void work()
{
    sensors::Amplified<3> sensor;
    CHANGE(4);
    sink = descend(6);
    sink = with_buffer(descend, 2) + with_buffer(forward, 2);
    sink = sensors::each(sensor, [](int value) { return value / (sink | 1); });
#ifndef __riscv
    level = level * 1.5f - static_cast<float>(sink);
    __asm__ volatile("svc 1");
#endif
    sink = with_buffer(choose, 1);
}

#ifdef __riscv
extern "C" int main()
{
    work();
    finished = 1;
    return 0;
}
#else
void SysTick_Handler()
{
    in_tick = true;
    sink = with_buffer(leaf, 1);
    in_tick = false;
}

void PendSV_Handler()
{
    level = level + 1;
    sink = descend(2);
}

void SVC_Handler()
{
    ICSR = PEND_SV;
    sink = choose(2);
}

static uint64_t task_stack[256];

static void task()
{
    work();
    finished = 1;
    for (;;)
        continue;
}

int main()
{
    // The tick may interrupt the other two, and PendSV follows the supervisor call at once.
    REGISTER(0xe000ed1c) = 0x80000000;
    REGISTER(0xe000ed20) = 0x00c00000;
    work();
    start_task(task, task_stack + 256);
}
#endif
