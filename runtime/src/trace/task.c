/* ---- Which task a hook runs in, and keeping it from interruption ----
 *
 * A task is what the kernel schedules. Each has thread-local storage of its own, except
 * one that clone(CLONE_VM) starts: that is a guest in the storage of its parent, the owner.
 * A guest's first hook is on a stack that the owner is not using, so it goes the slow way,
 * which asks the kernel who it is. Both then go the slow way until the guest has ended. */

#define BTT_MAX_GUESTS 1024

struct btt_task {
    struct btt_thread *thread;
    int critical; /* It is in a critical section, so its hooks do nothing. */
};

static BTT_THREAD_LOCAL struct {
    struct btt_writer *quick; /* The owner's writer. NULL sends the hooks the slow way. */
    struct btt_task owner;
    uint32_t guests;
} btt_local;

static struct btt_guest {
    uint32_t id; /* 0 if the entry is free. */
    const void *host; /* The btt_local that it shares. */
    struct btt_task task;
} btt_guests[BTT_MAX_GUESTS];

BTT_COLD uint32_t btt_task_id(void) { return (uint32_t)syscall(SYS_gettid); }

BTT_COLD struct btt_task *btt_admit_guest(uint32_t id)
{
    static struct btt_task unrecorded = {NULL, 1};
    struct btt_guest *guest;

    for (guest = btt_guests; guest < btt_guests + BTT_MAX_GUESTS; guest++) {
        if (guest->id == id && guest->host == &btt_local)
            return &guest->task;
    }
    for (guest = btt_guests; guest < btt_guests + BTT_MAX_GUESTS; guest++) {
        if (__sync_bool_compare_and_swap(&guest->id, 0, id)) {
            guest->host = &btt_local;
            __sync_fetch_and_add(&btt_local.guests, 1);
            btt_local.quick = NULL;
            return &guest->task;
        }
    }
    btt_flag(BTT_FLAG_OVERRUN);
    __sync_fetch_and_or(&btt_local.guests, 2 * BTT_MAX_GUESTS); /* It is never seen to end. */
    btt_local.quick = NULL;
    return &unrecorded;
}

/* Asks the kernel which task is running. After a fork, the only one is the owner. */
BTT_COLD struct btt_task *btt_identify(void)
{
    const struct btt_thread *owner = btt_local.owner.thread;
    uint32_t id;

    if (!owner || owner->process != btt.process || btt.page->mode == BTT_STOPPED || (id = btt_task_id()) == owner->id)
        return &btt_local.owner;
    return btt_admit_guest(id);
}

BT_PRIVATE struct btt_task *btt_self(void) { return BTT_RARELY(btt_local.guests) ? btt_identify() : &btt_local.owner; }

/* What is saved around a critical section: the slow work that makes system calls. */
struct btt_critical {
    struct btt_task *task;
    sigset_t signals;
    int error, cancellation;
};

/* Until btt_leave_critical nothing interrupts the task, and its hooks do nothing:
 * the program may have its own, instrumented, mmap or malloc. */
BTT_COLD void btt_enter_critical(struct btt_critical *section)
{
    sigset_t all;

    section->error = errno;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    sigdelset(&all, SIGSYS);
    sigprocmask(SIG_BLOCK, &all, &section->signals);
    section->task = btt_self();
    section->task->critical = 1;
    btt_local.quick = NULL;
#if BT_THREADS
    if (section->task == &btt_local.owner && BTT_LINKED(pthread_setcancelstate))
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &section->cancellation);
#endif
}

BTT_COLD void btt_leave_critical(struct btt_critical *section)
{
    const struct btt_thread *thread = section->task->thread;

    if (thread && !btt_local.guests && !BTT_HAS_NEXT_HOOKS) {
        btt_local.quick = thread->writer;
        if (__sync_fetch_and_add(&btt_local.guests, 0)) /* One has just come. */
            btt_local.quick = NULL;
    }
    section->task->critical = 0;
    sigprocmask(SIG_SETMASK, &section->signals, NULL);
#if BT_THREADS
    if (section->task == &btt_local.owner && BTT_LINKED(pthread_setcancelstate))
        pthread_setcancelstate(section->cancellation, &section->cancellation);
#endif
    if (!btt_local.guests) /* Guests share errno too, so the saved value may be stale. */
        errno = section->error;
}
