/* ---- The clock: a counter that is cheap to read, and samples that relate it to real time ---- */

BT_PRIVATE uint64_t btt_nanoseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

#if defined(__x86_64__) || defined(__i386__)

static int btt_has_counter;
#define BTT_HAS_COUNTER btt_has_counter

/* Only an invariant time-stamp counter keeps its pace through power states. */
BTT_COLD void btt_choose_clock(void)
{
    uint32_t a = 0x80000000u, b, c, d;

    __asm__ __volatile__("cpuid" : "+a"(a), "=b"(b), "=c"(c), "=d"(d));
    if (a < 0x80000007u)
        return;
    a = 0x80000007u;
    __asm__ __volatile__("cpuid" : "+a"(a), "=b"(b), "=c"(c), "=d"(d));
    btt_has_counter = d >> 8 & 1;
}

/* The two lowest bits are noise, and would make most events a byte longer. */
BT_INLINE uint64_t btt_counter(void) { return __builtin_ia32_rdtsc() >> 2; }

#else

#define BTT_HAS_COUNTER 1

BT_PRIVATE void btt_choose_clock(void) {}

BT_INLINE uint64_t btt_counter(void)
{
#ifdef __aarch64__
    uint64_t ticks;

    __asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return btt_nanoseconds();
#endif
}

#endif

BT_PRIVATE uint64_t btt_ticks(void) { return BTT_HAS_COUNTER ? btt_counter() : btt_nanoseconds(); }

/* Never negative, even if the thread has moved to a CPU whose counter lags. */
BT_PRIVATE uint64_t btt_ticks_since(uint64_t before)
{
    uint64_t now = btt_ticks();

    return now > before ? now - before : 0;
}

struct btt_sample {
    uint64_t ticks, nanoseconds;
};

/* Takes the tightest of a few tries, since any one may be preempted. */
BTT_COLD void btt_sample_clock(struct btt_sample *sample)
{
    uint64_t best = 0;
    int i;

    for (i = 0; i < 4; i++) {
        uint64_t before = btt_ticks(), now = btt_nanoseconds(), width = btt_ticks() - before;

        if (i == 0 || width < best) {
            best = width;
            sample->ticks = before + width / 2;
            sample->nanoseconds = now;
        }
    }
}
