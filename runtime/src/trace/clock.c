/* ---- The clock: a counter that is cheap to read, and samples that relate it to real time ---- */

BT_PRIVATE uint64_t btt_nanoseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

#ifdef BTT_COUNTER_IS_STEADY
static int btt_has_counter;
#define BTT_HAS_COUNTER btt_has_counter
BTT_COLD void btt_choose_clock(void) { btt_has_counter = BTT_COUNTER_IS_STEADY(); }
#else
#define BTT_HAS_COUNTER 1
BT_PRIVATE void btt_choose_clock(void) {}
#endif

BT_PRIVATE uint64_t btt_ticks(void) { return BTT_HAS_COUNTER ? BTT_COUNTER() : btt_nanoseconds(); }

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
