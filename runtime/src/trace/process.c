/* ---- A process's start, forks and end ---- */

/* The first two samples of the clock are this many nanoseconds apart. */
#define BTT_CALIBRATION 50000
#define BTT_MADV_WIPEONFORK 18

enum { BTT_UNREAD, BTT_WANTED, BTT_STARTED, BTT_UNWANTED };

static struct {
    uint32_t state, lock;
    int arena_id, told_of_forks;
    pid_t pid;
    const char *path;
    struct btt_sample first, latest;
    char program[BTT_PATH_MAX];
} btt_start;

BTT_COLD void btt_define_sample(const struct btt_sample *sample)
{
    btt_define(BTT_DEFINE_CLOCK, btt_put_number(btt_put_number(btt_put_number(btt_definition, btt.process), sample->ticks), sample->nanoseconds));
}

BTT_COLD void btt_define_clock(void)
{
    btt_sample_clock(&btt_start.latest);
    btt_define_sample(&btt_start.latest);
}

/* Samples the clock each time the process's age doubles, which bounds the error
 * of a trace that ends with no warning. */
BTT_COLD void btt_refine_clock(void)
{
    if (btt_ticks() - btt_start.latest.ticks > btt_start.latest.ticks - btt_start.first.ticks)
        btt_define_clock();
}

BTT_COLD void btt_stop_writer(struct btt_writer *writer)
{
    writer->mode = &btt_stopped;
    writer->room_end = NULL;
}

/* Begins a process's part of the trace. After a fork, the chunks are the parent's. */
BTT_COLD void btt_begin_process(void)
{
    struct btt_thread *thread;
    size_t i;

    for (thread = btt_root.threads; thread; thread = thread->next) {
        for (i = 0; i < BTT_WRITERS; i++) {
            btt_stop_writer(&thread->writers[i]);
            thread->writers[i].chunk = NULL;
        }
    }
    for (i = 0; i < BTT_MAX_GUESTS; i++) {
        if (btt_guests[i].id)
            memset(&btt_guests[i], 0, sizeof btt_guests[i]);
    }
    memset(&btt.definitions, 0, sizeof btt.definitions);
    btt.definitions_chunk = NULL;
    btt.process = btt_new_id();
    btt_start.pid = getpid();
    if (btt.arena)
        btt_check_namespace();
    btt_define(BTT_DEFINE_PROCESS, btt_put_bytes(btt_put_number(btt_put_number(btt_definition, btt.process), (uint64_t)btt_start.pid),
                                                 btt_start.program, strlen(btt_start.program)));
    btt_define_sample(&btt_start.first);
    btt_define_clock();
    btt_set_mode();
}

BTT_COLD void btt_lock(void)
{
    btt_acquire_lock(&btt.page->lock);
    if (btt.page->mode == BTT_STOPPED)
        btt_begin_process();
}

/* For kernels before 4.14, and emulators, which do not wipe the page themselves. */
BT_PRIVATE void btt_after_fork(void) { memset(btt.page, 0, sizeof *btt.page); }

BTT_COLD void btt_watch_for_forks(void)
{
    madvise(btt.page, sizeof *btt.page, BTT_MADV_WIPEONFORK);
#if BT_THREADS
    if (BTT_LINKED(pthread_atfork))
        btt_start.told_of_forks = pthread_atfork(NULL, NULL, btt_after_fork) == 0;
#endif
}

/* uClibc without threads has no pthread_atfork, and its boards have old kernels. */
BT_INLINE void btt_poll_for_fork(void)
{
#ifdef __UCLIBC__
    if (!btt_start.told_of_forks && getpid() != btt_start.pid)
        btt_after_fork();
#endif
}

/* A set-uid program must not write a file that its caller names. */
BTT_COLD const char *btt_variable(const char *name)
{
#if defined(__GLIBC__) && !defined(__UCLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 17)
    const char *value = secure_getenv(name);
#else
    const char *value = getuid() == geteuid() && getgid() == getegid() ? getenv(name) : NULL;
#endif

    return value && *value ? value : NULL;
}

BTT_COLD void btt_read_environment(void)
{
    const char *recorder = btt_variable("BACKTRAIL_RECORDER"), *paused = btt_variable("BACKTRAIL_TRACE_PAUSED");

    if (recorder)
        btt_start.arena_id = (int)strtol(recorder, NULL, 10);
    else
        btt_start.path = btt_variable("BACKTRAIL_TRACE");
    btt_find_next_hooks();
    btt.paused = paused && strcmp(paused, "0") != 0;
    BTT_STORE(btt_start.state, recorder || btt_start.path ? BTT_WANTED : BTT_UNWANTED);
}

BT_PRIVATE void btt_prepare_threads(void);
BT_PRIVATE void btt_scan_modules(void);

BTT_COLD int btt_open(void)
{
    struct btt_sample now;

    if (!btt_grow_sites() || !(btt.page = (struct btt_fork_page *)btt_allocate(sizeof *btt.page)))
        return 0;
    btt_choose_clock();
    btt_sample_clock(&btt_start.first);
    if (btt_start.path)
        btt_open_file(btt_start.path);
    else
        btt_open_arena(btt_start.arena_id);
    if (!btt.header)
        return 0;
    if (readlink("/proc/self/exe", btt_start.program, sizeof btt_start.program - 1) < 0)
        prctl(PR_GET_NAME, btt_start.program, 0, 0, 0);
    btt_watch_for_forks();
    btt_prepare_threads();
    btt_root.self = &btt_root;
    do
        btt_sample_clock(&now);
    while (now.nanoseconds - btt_start.first.nanoseconds < BTT_CALIBRATION);
    return 1;
}

/* Starts recording if that is wanted, and reports whether it has started. */
BTT_COLD int btt_started(void)
{
    if (BTT_LOAD(btt_start.state) < BTT_STARTED) {
        btt_acquire_lock(&btt_start.lock);
        if (btt_start.state == BTT_UNREAD)
            btt_read_environment();
        if (btt_start.state == BTT_WANTED)
            BTT_STORE(btt_start.state, btt_open() ? BTT_STARTED : BTT_UNWANTED);
        btt_release_lock(&btt_start.lock);
    }
    return btt_start.state == BTT_STARTED;
}

/* Runs work with the lock held, if the process is recording. */
BTT_COLD void btt_if_started(void (*work)(void))
{
    struct btt_critical section;

    if (btt_self()->critical || btt_start.state == BTT_UNWANTED)
        return;
    btt_enter_critical(&section);
    if (btt_started()) {
        btt_lock();
        work();
        btt_unlock();
    }
    btt_leave_critical(&section);
}

/* A trace file is made at once, before the program can change its folder or rights. The
 * recorder's library is in every child, so there we wait for the first hook. */
__attribute__((constructor)) BT_PRIVATE void btt_construct(void)
{
    int error = errno;

    if (btt_start.state == BTT_UNREAD) {
        btt_local.owner.critical = 1; /* dlsym may call the program's malloc. */
        btt_read_environment();
        btt_local.owner.critical = 0;
    }
    if (btt_start.state != BTT_UNWANTED && btt_hooks_are_ours()) {
        btt_hide_added_variables();
        btt_replace_libc_hooks();
    }
    errno = error;
    if (btt_start.path)
        btt_if_started(btt_set_mode);
}

/* The last sample tells how long the calls that never ended were open. */
__attribute__((destructor)) BT_PRIVATE void btt_destruct(void)
{
    if (btt_start.state != BTT_STARTED)
        return;
    if (btt_other_namespaces())
        btt_scan_modules();
    btt_if_started(btt_define_clock);
}

BT_PRIVATE void btt_resume(void)
{
    btt.paused = 0;
    btt_set_mode();
}

BT_PRIVATE void btt_pause(void)
{
    btt.paused = 1;
    btt_set_mode();
}

BT_PUBLIC void backtrail_trace_enable(void) { btt_if_started(btt_resume); }
BT_PUBLIC void backtrail_trace_disable(void) { btt_if_started(btt_pause); }
