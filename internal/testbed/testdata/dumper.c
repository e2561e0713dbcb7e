/* dumper DUMP TYPE COMMAND: runs a command under the debugging API, and writes a
 * minidump of its first unhandled exception, as a crash reporter would. */
#include <windows.h>

#include <dbghelp.h>
#include <stdlib.h>

static BOOL write_dump(const char *path, MINIDUMP_TYPE type, HANDLE process, DEBUG_EVENT *event)
{
    HANDLE file = CreateFileA(path, GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, 0, NULL);
    CONTEXT context = {.ContextFlags = CONTEXT_ALL};
    EXCEPTION_POINTERS pointers = {&event->u.Exception.ExceptionRecord, &context};
    MINIDUMP_EXCEPTION_INFORMATION exception = {event->dwThreadId, &pointers, FALSE};

    /* Left to load the modules itself, Wine copies their unwind data a few bytes at a time, for seconds. */
    SymInitialize(process, NULL, FALSE);
    return GetThreadContext(OpenThread(THREAD_ALL_ACCESS, FALSE, event->dwThreadId), &context) &&
           MiniDumpWriteDump(process, event->dwProcessId, file, type, &exception, NULL, NULL) &&
           CloseHandle(file);
}

int main(int argc, char **argv)
{
    STARTUPINFOA startup = {.cb = sizeof startup};
    PROCESS_INFORMATION child;
    DEBUG_EVENT event;
    BOOL loading = TRUE;

    if (argc != 4 ||
        !CreateProcessA(NULL, argv[3], NULL, NULL, TRUE, DEBUG_ONLY_THIS_PROCESS, NULL, NULL, &startup, &child))
        return 2;
    while (WaitForDebugEvent(&event, INFINITE) && event.dwDebugEventCode != EXIT_PROCESS_DEBUG_EVENT) {
        DWORD verdict = DBG_CONTINUE;
        if (event.dwDebugEventCode == EXCEPTION_DEBUG_EVENT) {
            /* Wine ends a thread whose handlers overflow the stack again, with no second chance. */
            if (!event.u.Exception.dwFirstChance ||
                event.u.Exception.ExceptionRecord.ExceptionCode == EXCEPTION_STACK_OVERFLOW) {
                BOOL written = write_dump(argv[1], strtoul(argv[2], NULL, 0), child.hProcess, &event);
                TerminateProcess(child.hProcess, 1);
                return written ? 0 : 3;
            }
            /* The first exception is the loader's breakpoint. */
            verdict = loading ? DBG_CONTINUE : DBG_EXCEPTION_NOT_HANDLED;
            loading = FALSE;
        }
        ContinueDebugEvent(event.dwProcessId, event.dwThreadId, verdict);
    }
    return 1;
}
