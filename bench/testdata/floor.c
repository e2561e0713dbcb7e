/* The least that any tracer must do: store an address and the time-stamp counter. */
#include <stdint.h>

static __thread volatile struct {
    void *function;
    uint64_t ticks;
} ring[4096];
static __thread unsigned next;

static inline void store(void *function)
{
    unsigned i = next++ % 4096;

    ring[i].function = function;
    ring[i].ticks = __builtin_ia32_rdtsc();
}

void __cyg_profile_func_enter(void *function, void *site) { (void)site, store(function); }
void __cyg_profile_func_exit(void *function, void *site) { (void)site, store(function); }
