/* ---- Reporting a crash: the log, and the dump's file ---- */

static const struct {
    int number;
    char name[8];
} bt_signals[] = {
    {SIGSEGV, "SIGSEGV"}, {SIGBUS, "SIGBUS"}, {SIGILL, "SIGILL"}, {SIGFPE, "SIGFPE"},
    {SIGABRT, "SIGABRT"}, {SIGTRAP, "SIGTRAP"}, {SIGSYS, "SIGSYS"},
};

#define BT_SI_KERNEL 0x80

static struct {
    char folder[4096]; /* absolute, and ending in a slash; empty for no dump */
    char path[4096 + 256];
    bt_text text;
    bt_walk walk;
} bt_report;

BT_PRIVATE size_t bt_signal_index(int number)
{
    size_t i = 0;
    while (i + 1 < BT_COUNT(bt_signals) && bt_signals[i].number != number)
        i++;
    return i;
}

/* Reports whether an instruction caused the signal, and will again when it is retried. */
BT_PRIVATE int bt_is_fault(const bt_crash *crash)
{
    return bt_signal_index(crash->signal) < 4 && crash->code > 0 && crash->code != BT_SI_KERNEL;
}

BT_PRIVATE bt_walk *bt_walk_from(const bt_crash *crash)
{
    bt_start_walk(&bt_report.walk, 1);
    bt_frame_from_context(&bt_report.walk.frame, crash->context);
    return &bt_report.walk;
}

/* Creates a file of a name that nothing has, not even a link. */
BT_PRIVATE int bt_create_dump(uintptr_t now)
{
    uintptr_t tries;
    int fd = -1;
    for (tries = 0; fd < 0 && tries < 100; tries++) {
        bt_name_dump(&bt_report.text, bt_process.path, now, tries);
        bt_append(bt_append(bt_report.path, bt_report.folder), bt_report.text.data);
        fd = bt_open(bt_report.path, O_WRONLY | O_CREAT | O_EXCL);
        if (fd < 0 && errno != EEXIST)
            break;
    }
    return fd;
}

BT_PRIVATE void bt_remove_dump(void)
{
    syscall(SYS_unlinkat, -100L, bt_report.path, 0L);
    bt_report.path[0] = 0;
}

/* Returns 0 or an errno. If the program is sure to die, its input may be closed to free a descriptor. */
BT_PRIVATE int bt_save_dump(const bt_crash *crash, int dying)
{
    uintptr_t now = (uintptr_t)time(NULL);
    int fd = bt_create_dump(now), error;
    if (fd < 0 && errno == EMFILE && dying && syscall(SYS_close, 0) == 0)
        fd = bt_create_dump(now);
    if (fd < 0) {
        bt_report.path[0] = 0;
        return errno;
    }
    error = bt_write_dump(fd, bt_walk_from(crash), crash, now) ? 0 : errno;
    syscall(SYS_close, fd);
    if (error != 0)
        bt_remove_dump();
    return error;
}

BT_PRIVATE void bt_put_crash(bt_text *text, const bt_crash *crash)
{
    const char *names = bt_logged_names;
    size_t i;
    bt_put(text, "backtrail: ");
    bt_put_program(text);
    bt_put(text, " crashed: ");
    bt_put(text, bt_signals[bt_signal_index(crash->signal)].name);
    if (bt_is_fault(crash))
        bt_put_hex(text, " at ", crash->address);
    else if (crash->code <= 0 && crash->address != (uintptr_t)bt_process_id())
        bt_put_decimal(text, " sent by process ", crash->address);
    bt_put_thread(text, crash->thread);
    for (i = 0; i < BT_COUNT(bt_logged_words); i++)
        bt_put_register(text, &names, BT_CONTEXT_WORD(crash->context, bt_logged_words[i]), i, BT_COUNT(bt_logged_words));
    bt_put_stack(text, bt_walk_from(crash), BT_MAX_REPEATS);
}

/* Takes back the signals that our own writes raised, so that the program dies of its own. */
BT_PRIVATE void bt_discard_write_signals(void)
{
    const unsigned long set[BT_SIGSET_SIZE / sizeof(long)] = {1ul << (SIGPIPE - 1) | 1ul << (SIGXFSZ - 1)};
    const BT_KERNEL_TIME no_wait[2] = {0, 0};
    while (syscall(SYS_rt_sigtimedwait, set, NULL, no_wait, (size_t)BT_SIGSET_SIZE) > 0)
        continue;
}

/* The dump comes first, as nobody may be reading the log. */
BT_PRIVATE void bt_report_crash(const bt_crash *crash, int dying)
{
    int error = bt_report.folder[0] != 0 ? bt_save_dump(crash, dying) : 0;
    bt_text *text = &bt_report.text;
    bt_start_text(text, STDERR_FILENO);
    bt_put_crash(text, crash);
    bt_put_outcome(text, bt_report.folder, bt_report.path, (uintptr_t)error);
    bt_discard_write_signals();
}

BT_PRIVATE void bt_retract_report(void)
{
    bt_remove_dump();
    bt_put(&bt_report.text, BT_RETRACTION);
    bt_discard_write_signals();
}
