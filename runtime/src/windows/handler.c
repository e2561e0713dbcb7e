/* ---- backtrail_install on Windows: the filter of unhandled exceptions, and abort ---- */

/* How long to wait for another thread's report, in milliseconds. */
#define BT_PATIENCE 60000

static struct {
    LPTOP_LEVEL_EXCEPTION_FILTER filter;
    void(__cdecl *on_abort)(int);
    volatile LONG installed, reporter, recovers;
} bt_chain;

/* Reports a crash of the calling thread, and keeps other threads from reporting theirs. */
BT_PRIVATE void bt_handle(const EXCEPTION_RECORD *record, const CONTEXT *context)
{
    static bt_crash crash;
    HANDLE helper = NULL;
    LONG holder, waited = 0;
    while ((holder = InterlockedCompareExchange(&bt_chain.reporter, bt_thread_id(), 0)) != 0) {
        if (holder == bt_thread_id() || (waited += 10) > BT_PATIENCE)
            return;
        Sleep(10);
    }
    crash.thread = bt_thread_id();
    crash.address = record->NumberParameters >= 2 ? record->ExceptionInformation[1] : 0;
    crash.stack_high = bt_teb(BT_TEB_STACK_BASE);
    crash.stack_low = crash.stack_high > BT_MAX_STACK ? crash.stack_high - BT_MAX_STACK : 0;
    crash.record = record;
    crash.context = context;
    if (record->ExceptionCode == (DWORD)EXCEPTION_STACK_OVERFLOW)
        helper = CreateThread(NULL, 0, bt_report_crash, &crash, 0, NULL);
    if (helper == NULL) {
        bt_report_crash(&crash);
        return;
    }
    WaitForSingleObject(helper, BT_PATIENCE);
    CloseHandle(helper);
}

/* Once the earlier filter has been seen to recover, it goes first. */
BT_PRIVATE LONG WINAPI bt_filter(EXCEPTION_POINTERS *exception)
{
    /* MinGW's filter turns a C++ exception that nobody catches into a call of abort. */
    int first = !bt_chain.recovers && (exception->ExceptionRecord->ExceptionCode & 0x20ffffff) != 0x20474343;
    LONG verdict;
    if (first)
        bt_handle(exception->ExceptionRecord, exception->ContextRecord);
    verdict = bt_chain.filter != NULL ? bt_chain.filter(exception) : EXCEPTION_CONTINUE_SEARCH;
    if (verdict != EXCEPTION_CONTINUE_EXECUTION && !first) {
        bt_handle(exception->ExceptionRecord, exception->ContextRecord);
    } else if (verdict == EXCEPTION_CONTINUE_EXECUTION && first) {
        bt_retract_report();
        bt_chain.recovers = 1;
        InterlockedExchange(&bt_chain.reporter, 0);
    }
    return verdict;
}

/* On x64, Wine runs out of stack itself as it looks for an overflow's handler, and calls no filter. */
BT_PRIVATE LONG WINAPI bt_watch_overflow(EXCEPTION_POINTERS *exception)
{
    if (exception->ExceptionRecord->ExceptionCode == (DWORD)EXCEPTION_STACK_OVERFLOW)
        bt_handle(exception->ExceptionRecord, exception->ContextRecord);
    return EXCEPTION_CONTINUE_SEARCH;
}

BT_PRIVATE BT_NOINLINE void __cdecl bt_on_abort(int number)
{
    EXCEPTION_RECORD record;
    CONTEXT context;
    bt_walk walk;
    bt_start_walk(&walk, 1);
    BT_START_AT_CALLER(&walk);
    memset(&record, 0, sizeof record);
    memset(&context, 0, sizeof context);
    record.ExceptionCode = BT_ABORT;
    record.ExceptionAddress = (void *)walk.frame.pc;
    context.ContextFlags = CONTEXT_CONTROL;
    bt_context_from_frame(&context, &walk.frame);
    bt_handle(&record, &context);
    signal(number, bt_chain.on_abort);
    raise(number);
    InterlockedExchange(&bt_chain.reporter, 0);
}

/* The folder is in the program's own code page, as for fopen. */
BT_PRIVATE int bt_set_dump_folder(const char *folder)
{
    WCHAR given[MAX_PATH], path[MAX_PATH + 1];
    DWORD length;
    bt_report.folder[0] = 0;
    if (folder == NULL)
        return 0;
    if (MultiByteToWideChar(CP_ACP, 0, folder, -1, given, MAX_PATH) == 0 || (length = GetFullPathNameW(given, MAX_PATH, path, NULL)) >= MAX_PATH)
        return errno = ENAMETOOLONG, -1;
    if (length == 0)
        return errno = ENOENT, -1;
    if (path[length - 1] != L'\\')
        path[length++] = L'\\';
    path[length] = 0;
    WideCharToMultiByte(CP_UTF8, 0, path, -1, bt_report.folder, sizeof bt_report.folder, NULL, NULL);
    CreateDirectoryW(path, NULL);
    length = GetFileAttributesW(path);
    return length != INVALID_FILE_ATTRIBUTES && length & FILE_ATTRIBUTE_DIRECTORY ? 0 : (errno = ENOENT, -1);
}

BT_PUBLIC int backtrail_install(const char *dump_dir)
{
    ULONG reserve = 65536; /* for this thread to handle an overflow with */
    SetThreadStackGuarantee(&reserve);
    if (InterlockedExchange(&bt_chain.installed, 1) == 0) {
        bt_chain.filter = SetUnhandledExceptionFilter(bt_filter);
        bt_chain.on_abort = signal(SIGABRT, bt_on_abort);
        if (BT_TABLES == BT_PDATA && GetProcAddress(GetModuleHandleW(L"ntdll.dll"), "wine_get_version") != NULL)
            AddVectoredExceptionHandler(0, bt_watch_overflow);
    }
    return bt_set_dump_folder(dump_dir);
}
