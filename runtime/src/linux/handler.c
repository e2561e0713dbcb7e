/* ---- The signal handler, and chaining to the one before it ----
 *
 * An earlier handler may recover, as a garbage collector's does, or never come back,
 * as a crash logger's. So a signal that may well be in use goes to it first, and is
 * reported only if that fails. Any other is reported first. */

/* How long a second crashing thread waits for the first, in pauses. */
#define BT_PATIENCE 6000
/* How often a fault may come back unchanged before the earlier handler is given up on. */
#define BT_MAX_RETRIES 64

static struct {
    struct sigaction earlier;
    volatile int chained; /* the program has lived through this signal, or is still handling it */
} bt_chain[BT_COUNT(bt_signals)];

static volatile int bt_reporter;

/* The thread whose signal was reported, until the earlier handler returns. */
static volatile int bt_unsettled;

/* The last fault that an earlier handler returned from and did nothing about. */
static volatile struct {
    uintptr_t fingerprint;
    int retries, reported;
} bt_futile;

/* Waits until no other thread reports. If that one's crash is fatal, this never returns. */
BT_PRIVATE int bt_lock(void)
{
    int self = bt_thread_id(), waits;
    for (waits = 0; waits < BT_PATIENCE; waits++) {
        int holder = bt_reporter;
        /* A fork copies the lock, but not the thread that holds it. */
        int is_free = holder == 0 || holder == self || syscall(SYS_tgkill, bt_process_id(), holder, 0) < 0;
        if (is_free && __sync_bool_compare_and_swap(&bt_reporter, holder, self))
            return 1;
        bt_pause();
    }
    return 0;
}

BT_PRIVATE void bt_unlock(void)
{
    __sync_bool_compare_and_swap(&bt_reporter, bt_thread_id(), 0);
}

/* A thread that is off its alternate stack has left that handler by a longjmp. */
BT_PRIVATE void bt_settle_report(const stack_t *stack, uintptr_t sp)
{
    if (bt_unsettled == bt_thread_id() && stack->ss_size > 0 && sp - (uintptr_t)stack->ss_sp > stack->ss_size && bt_lock()) {
        bt_unsettled = 0;
        bt_retract_report();
        bt_unlock();
    }
}

BT_PRIVATE __attribute__((destructor)) void bt_on_exit(void)
{
    stack_t stack;
    if (bt_unsettled != 0 && sigaltstack(NULL, &stack) == 0)
        bt_settle_report(&stack, (uintptr_t)&stack);
}

/* Returns 0 if a fault's address cannot be read, 1 if it can, and 2 if it can be written too. */
BT_PRIVATE int bt_access(const bt_crash *crash)
{
    const long wake_op = 5 | 128, add_zero = 1 << 28;
    uintptr_t page = crash->address & ~(uintptr_t)(BT_PAGE - 1);
    int unused = 0;
    if (bt_signal_index(crash->signal) > 1 || page == 0 || !bt_probe(page))
        return 0;
    return syscall(SYS_futex, &unused, wake_op, 0L, 0L, page, add_zero) < 0 ? 1 : 2;
}

/* Makes the signal fatal once the handler returns, with the registers and siginfo
 * that it came with, so that a core shows the crash and not us. */
BT_PRIVATE void bt_die(const bt_crash *crash, siginfo_t *info, int reported)
{
    struct sigaction fatal;
    if (bt_lock() && !reported)
        bt_report_crash(crash, 1);
    memset(&fatal, 0, sizeof fatal);
    fatal.sa_handler = SIG_DFL;
    sigaction(crash->signal, &fatal, NULL);
    /* A fault comes again by itself, unless another thread has mapped its address since. */
    if (bt_is_fault(crash) ? crash->code == SEGV_MAPERR && bt_access(crash) > 0 && crash->signal == SIGSEGV
                           : syscall(SYS_rt_tgsigqueueinfo, bt_process_id(), bt_thread_id(), crash->signal, info) < 0)
        syscall(SYS_tgkill, bt_process_id(), bt_thread_id(), crash->signal);
}

BT_PRIVATE uintptr_t bt_fingerprint(const bt_crash *crash)
{
    uintptr_t hash = crash->address;
    size_t i;
    for (i = 0; i < BT_COUNT(bt_logged_words); i++)
        hash = hash * 0x9e3779b1u + BT_CONTEXT_WORD(crash->context, bt_logged_words[i]);
    return hash | 1;
}

/* Programs protect pages of their own to be told of their use, and trap on purpose. */
BT_PRIVATE int bt_looks_intended(const bt_crash *crash)
{
    const uintptr_t stack_reach = 64u << 10;
    bt_module_list list;
    bt_module module;
    bt_walk walk;
    if (crash->signal != SIGSEGV || crash->code != SEGV_ACCERR)
        return crash->signal == SIGTRAP || crash->signal == SIGSYS;
    bt_start_walk(&walk, 1);
    for (bt_start_list(&list); bt_next_module(&walk, &list);)
        if (crash->address >= list.base && crash->address < bt_open_module(&walk, list.base, &module))
            return bt_segment_at(&module, crash->address) != NULL && bt_segment_at(&module, crash->address)->p_flags & PF_W;
    return crash->address - BT_CONTEXT_WORD(crash->context, bt_walked_words[BT_SP]) + stack_reach > 2 * stack_reach;
}

/* Calls a handler as the kernel would have, with the signals blocked that it asked for. */
BT_PRIVATE void bt_call_earlier(struct sigaction *earlier, int number, siginfo_t *info, ucontext_t *ucontext)
{
    struct sigaction action = *earlier;
    unsigned long mask[BT_SIGSET_SIZE / sizeof(long)], all[BT_COUNT(mask)];
    size_t i;
    for (i = 0; i < BT_COUNT(mask); i++)
        mask[i] = ((const bt_loose_word *)&ucontext->uc_sigmask)[i] | ((const bt_loose_word *)&action.sa_mask)[i];
    if (!(action.sa_flags & SA_NODEFER))
        mask[0] |= 1ul << (number - 1);
    if (action.sa_flags & (int)SA_RESETHAND)
        earlier->sa_handler = SIG_DFL;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, mask, all, sizeof mask);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, info, ucontext);
    else
        action.sa_handler(number);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, all, NULL, sizeof mask);
}

/* Reports whether the earlier handler has left the signal to end the program. */
BT_PRIVATE int bt_gave_up(const bt_crash *crash, int unchanged)
{
    unsigned long pending[BT_SIGSET_SIZE / sizeof(long)] = {0};
    struct sigaction now;
    int raised = syscall(SYS_rt_sigpending, pending, sizeof pending) == 0 && pending[0] >> (crash->signal - 1) & 1;
    return (raised || (unchanged && bt_is_fault(crash))) && sigaction(crash->signal, NULL, &now) == 0 && now.sa_handler == SIG_DFL;
}

BT_PRIVATE void bt_chain_signal(const bt_crash *crash, siginfo_t *info, ucontext_t *ucontext)
{
    size_t index = bt_signal_index(crash->signal);
    uintptr_t fingerprint = bt_fingerprint(crash);
    int access = bt_access(crash), reported = 0, unchanged;
    if (bt_lock() && (crash->signal == SIGABRT || (!bt_chain[index].chained && !bt_looks_intended(crash)))) {
        bt_report_crash(crash, 0);
        bt_chain[index].chained = reported = 1;
        bt_unsettled = bt_thread_id();
    }
    bt_unlock();
    bt_call_earlier(&bt_chain[index].earlier, crash->signal, info, ucontext);
    if (reported)
        bt_unsettled = 0;
    unchanged = fingerprint == bt_fingerprint(crash) && access == bt_access(crash) && access < 2;
    if (bt_gave_up(crash, unchanged)) {
        bt_die(crash, info, reported);
    } else if (unchanged && (bt_is_fault(crash) || crash->code == BT_SI_KERNEL)) {
        bt_futile.retries = fingerprint == bt_futile.fingerprint ? bt_futile.retries + 1 : 0;
        bt_futile.fingerprint = fingerprint;
        bt_futile.reported = reported;
    } else {
        bt_futile.fingerprint = 0;
        if (reported && !unchanged && bt_lock())
            bt_retract_report();
        bt_unlock();
    }
}

BT_PRIVATE void bt_handle(int number, siginfo_t *info, void *ucontext)
{
    void (*earlier)(int) = bt_chain[bt_signal_index(number)].earlier.sa_handler;
    int saved = errno, again;
    bt_crash crash;
    crash.thread = bt_thread_id();
    crash.signal = number;
    crash.code = info->si_code;
    crash.address = info->si_code > 0 ? (uintptr_t)info->si_addr : (uintptr_t)info->si_pid;
    crash.context = (uintptr_t)ucontext + BT_CONTEXT_AT;
    again = bt_fingerprint(&crash) == bt_futile.fingerprint;
    if (bt_unsettled != 0)
        bt_settle_report(&((ucontext_t *)ucontext)->uc_stack, BT_CONTEXT_WORD(crash.context, bt_walked_words[BT_SP]));
    if (earlier == SIG_IGN && crash.code <= 0 && number != SIGABRT)
        return;
    if (earlier == SIG_DFL || earlier == SIG_IGN || (again && (bt_futile.reported || bt_futile.retries == BT_MAX_RETRIES)))
        bt_die(&crash, info, again && bt_futile.reported);
    else
        bt_chain_signal(&crash, info, (ucontext_t *)ucontext);
    errno = saved;
}
