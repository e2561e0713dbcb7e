/* ---- A hook's slow work, out of the program's way ----
 *
 * It runs on a spare stack, since a coroutine's may have no room for it; with signals blocked, since a
 * handler or a garbage collector expects the thread's own stack; and with the vector registers saved. */

#define BTT_SPARE_STACKS 64
#define BTT_SPARE_STACK (32u << 10)

static struct {
    char *memory;
    uint32_t *taken; /* These are wiped by a fork, which leaves only a thread that has none. */
} btt_spare;

struct btt_errand {
    btt_work *work;
    void *argument;
};

BTT_COLD void btt_free_spare_stacks(void) { memset(btt_spare.taken, 0, BTT_SPARE_STACKS * sizeof *btt_spare.taken); }

BTT_COLD int btt_prepare_aside(void)
{
    if (btt_spare.memory)
        return 1;
    btt_learn_cpu();
    if (!(btt_spare.taken = (uint32_t *)btt_allocate(BTT_SPARE_STACKS * sizeof *btt_spare.taken)))
        return 0;
    madvise(btt_spare.taken, BTT_SPARE_STACKS * sizeof *btt_spare.taken, BTT_MADV_WIPEONFORK);
    pthread_atfork(NULL, NULL, btt_free_spare_stacks);
    btt_spare.memory = (char *)btt_allocate(BTT_SPARE_STACKS * BTT_SPARE_STACK);
    return btt_spare.memory != NULL;
}

BT_PRIVATE size_t btt_take_spare_stack(void)
{
    const struct timespec pause = {0, 2000000};
    size_t i;

    for (;; btt_raw_syscall(SYS_nanosleep, (uintptr_t)&pause, 0, 0, 0, 0)) {
        for (i = 0; i < BTT_SPARE_STACKS; i++) {
            if (!BTT_LOAD(btt_spare.taken[i]) && __sync_bool_compare_and_swap(&btt_spare.taken[i], 0, 1))
                return i;
        }
    }
}

BT_PRIVATE void btt_run_errand(void *data)
{
    const struct btt_errand *errand = (const struct btt_errand *)data;

    if (BTT_SYSCALLS_KEEP_VECTORS)
        btt_keep_vectors(errand->work, errand->argument);
    else
        errand->work(errand->argument);
}

#define BTT_SIGNAL_BIT(signal) ((uint64_t)1 << ((signal) - 1))

BT_PRIVATE void btt_step_aside(void *errand)
{
    /* The kernel would kill a thread that has blocked the signal for its own fault. */
    uint64_t all = ~(BTT_SIGNAL_BIT(SIGSEGV) | BTT_SIGNAL_BIT(SIGBUS) | BTT_SIGNAL_BIT(SIGSYS)), old;
    size_t stack;

    btt_raw_syscall(SYS_rt_sigprocmask, SIG_BLOCK, (uintptr_t)&all, (uintptr_t)&old, sizeof all, 0);
    stack = btt_take_spare_stack();
    btt_run_on_stack(btt_run_errand, errand, btt_spare.memory + (stack + 1) * BTT_SPARE_STACK);
    BTT_STORE(btt_spare.taken[stack], 0);
    btt_raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (uintptr_t)&old, 0, sizeof old, 0);
}

/* Does nothing if it is called from such work, which has then called a patched function. */
BT_PRIVATE BT_NOINLINE void btt_aside(btt_work *work, void *argument)
{
    struct btt_errand errand;

    if ((uintptr_t)&errand - (uintptr_t)btt_spare.memory < BTT_SPARE_STACKS * BTT_SPARE_STACK)
        return;
    errand.work = work;
    errand.argument = argument;
    if (BTT_SYSCALLS_KEEP_VECTORS)
        btt_step_aside(&errand);
    else
        btt_keep_vectors(btt_step_aside, &errand);
}
