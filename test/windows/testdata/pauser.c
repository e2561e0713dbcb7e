/* pauser FOLDER: starts a copy of itself, which only sleeps, and dumps it in the ways that
 * tools do to a process that has not crashed. */
#include <windows.h>

#include <dbghelp.h>
#include <stdio.h>

static PROCESS_INFORMATION child;

static void dump(const char *name, DWORD thread, EXCEPTION_RECORD *record)
{
    HANDLE file = CreateFileA(name, GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, 0, NULL);
    CONTEXT context = {.ContextFlags = CONTEXT_ALL};
    EXCEPTION_POINTERS pointers = {record, &context};
    MINIDUMP_EXCEPTION_INFORMATION exception = {thread, &pointers, FALSE};

    GetThreadContext(OpenThread(THREAD_ALL_ACCESS, FALSE, thread), &context);
    MiniDumpWriteDump(child.hProcess, child.dwProcessId, file, MiniDumpNormal, &exception, NULL, NULL);
    CloseHandle(file);
}

static DEBUG_EVENT next_event(DWORD code)
{
    DEBUG_EVENT event;
    while (WaitForDebugEvent(&event, INFINITE) && event.dwDebugEventCode != code)
        ContinueDebugEvent(event.dwProcessId, event.dwThreadId, DBG_CONTINUE);
    return event;
}

int main(int argc, char **argv)
{
    STARTUPINFOA startup = {.cb = sizeof startup};
    HANDLE asleep = CreateEventA(NULL, TRUE, FALSE, sizeof(void *) == 8 ? "pauser64" : "pauser32");
    DEBUG_EVENT event;

    if (argc == 1) {
        OutputDebugStringA("started");
        SetEvent(asleep);
        Sleep(INFINITE);
    }
    if (!SetCurrentDirectoryA(argv[1]) ||
        !CreateProcessA(argv[0], NULL, NULL, NULL, FALSE, DEBUG_ONLY_THIS_PROCESS, NULL, NULL, &startup, &child))
        return 2;
    event = next_event(EXCEPTION_DEBUG_EVENT);
    SymInitialize(child.hProcess, NULL, FALSE);
    dump("start.dmp", event.dwThreadId, &event.u.Exception.ExceptionRecord);
    ContinueDebugEvent(event.dwProcessId, event.dwThreadId, DBG_CONTINUE);
    event = next_event(OUTPUT_DEBUG_STRING_EVENT);
    ContinueDebugEvent(event.dwProcessId, event.dwThreadId, DBG_CONTINUE);
    WaitForSingleObject(asleep, INFINITE);

    DebugBreakProcess(child.hProcess);
    event = next_event(EXCEPTION_DEBUG_EVENT);
    dump("break-in.dmp", event.dwThreadId, &event.u.Exception.ExceptionRecord);
    dump("made-up.dmp", child.dwThreadId, &(EXCEPTION_RECORD){.ExceptionCode = EXCEPTION_BREAKPOINT});
    dump("hang.dmp", child.dwThreadId, &(EXCEPTION_RECORD){.ExceptionCode = 0xcfffffff});
    return !TerminateProcess(child.hProcess, 1);
}
