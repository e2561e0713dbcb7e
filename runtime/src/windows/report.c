/* ---- Reporting a crash on Windows: the log, and the dump's file ---- */

/* STATUS_FATAL_APP_EXIT, which stands for abort in a dump. */
#define BT_ABORT 0x40000015u

static const struct {
    DWORD code;
    const char *name;
} bt_exceptions[] = {
    {0xc0000005, "EXCEPTION_ACCESS_VIOLATION"}, {0xc0000006, "EXCEPTION_IN_PAGE_ERROR"},
    {0xc000001d, "EXCEPTION_ILLEGAL_INSTRUCTION"}, {0xc0000096, "EXCEPTION_PRIV_INSTRUCTION"},
    {0xc0000094, "EXCEPTION_INT_DIVIDE_BY_ZERO"}, {0xc0000095, "EXCEPTION_INT_OVERFLOW"},
    {0xc00000fd, "EXCEPTION_STACK_OVERFLOW"}, {0x80000003, "EXCEPTION_BREAKPOINT"},
    {0xe06d7363, "an uncaught C++ exception"}, {BT_ABORT, "SIGABRT"},
};

static struct {
    char folder[3 * MAX_PATH + 2]; /* UTF-8, absolute, and ending in a backslash; empty for no dump */
    char path[4 * MAX_PATH];
    WCHAR wide_path[4 * MAX_PATH];
    bt_module_list list;
    bt_text text;
    bt_walk walk;
} bt_report;

BT_PRIVATE bt_walk *bt_walk_from(const bt_crash *crash)
{
    bt_start_walk(&bt_report.walk, 1);
    bt_frame_from_context(&bt_report.walk.frame, crash->context);
    bt_report.walk.frame.exact = crash->record->ExceptionCode != BT_ABORT;
    return &bt_report.walk;
}

/* Returns 0 or a Windows error code. */
BT_PRIVATE DWORD bt_save_dump(const bt_crash *crash)
{
    /* MinGW's time is an inline function, which -finstrument-functions would hook. */
    uintptr_t now = (uintptr_t)_time64(NULL), tries;
    HANDLE file = INVALID_HANDLE_VALUE;
    DWORD error = ERROR_FILE_EXISTS;
    for (tries = 0; error == ERROR_FILE_EXISTS && tries < 100; tries++) {
        bt_name_dump(&bt_report.text, bt_program_name(&bt_report.list), now, tries);
        bt_append(bt_append(bt_report.path, bt_report.folder), bt_report.text.data);
        MultiByteToWideChar(CP_UTF8, 0, bt_report.path, -1, bt_report.wide_path, BT_COUNT(bt_report.wide_path));
        file = CreateFileW(bt_report.wide_path, GENERIC_WRITE, 0, NULL, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, NULL);
        error = file == INVALID_HANDLE_VALUE ? GetLastError() : 0;
    }
    if (error != 0)
        return bt_report.wide_path[0] = 0, error;
    error = bt_write_dump((intptr_t)file, bt_walk_from(crash), crash, now) ? 0 : ERROR_WRITE_FAULT;
    CloseHandle(file);
    if (error != 0)
        DeleteFileW(bt_report.wide_path);
    return error;
}

BT_PRIVATE void bt_put_registers(bt_text *text, const bt_frame *frame)
{
    const char *names = bt_logged_names;
    size_t count = frame->exact ? BT_COUNT(bt_logged_registers) + 1 : 3, i;
    for (i = 0; i < count; i++)
        bt_put_register(text, &names, i == 0 ? frame->pc : frame->r[bt_logged_registers[i - 1]], i, count);
}

BT_PRIVATE void bt_put_crash(bt_text *text, const bt_crash *crash)
{
    size_t i = 0;
    while (i < BT_COUNT(bt_exceptions) && bt_exceptions[i].code != crash->record->ExceptionCode)
        i++;
    bt_put(text, "backtrail: ");
    bt_put_program(text);
    bt_put(text, " crashed: ");
    if (i < BT_COUNT(bt_exceptions))
        bt_put(text, bt_exceptions[i].name);
    else
        bt_put_hex(text, "exception ", crash->record->ExceptionCode);
    if (i < 2)
        bt_put_hex(text, " at ", crash->address);
    bt_put_thread(text, crash->thread);
    bt_put_registers(text, &bt_walk_from(crash)->frame);
    bt_put_stack(text, bt_walk_from(crash), BT_MAX_REPEATS);
}

/* It has the form of a thread's function, for when the crashed thread has no stack left. */
BT_PRIVATE DWORD WINAPI bt_report_crash(void *crashed)
{
    const bt_crash *crash = (const bt_crash *)crashed;
    DWORD error = bt_report.folder[0] != 0 ? bt_save_dump(crash) : 0;
    bt_text *text = &bt_report.text;
    bt_start_text(text, (intptr_t)GetStdHandle(STD_ERROR_HANDLE));
    bt_put_crash(text, crash);
    bt_put_outcome(text, bt_report.folder, bt_report.path, error);
    return 0;
}

BT_PRIVATE void bt_retract_report(void)
{
    DeleteFileW(bt_report.wide_path);
    bt_put(&bt_report.text, BT_RETRACTION);
}
