/* A Windows program that does what its first argument says. */
#include <windows.h>

#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int *volatile nowhere;

static void fault(void) {
    *nowhere = 1; /* @fault */
}

static DWORD WINAPI worker(void *unused) {
    ULONG_PTR name[] = {0x1000, (ULONG_PTR) "worker", (DWORD)-1};
    RaiseException(0x406d1388, 0, 3, name);
    fault();
    return unused != NULL;
}

static void asserts(void) {
    assert(nowhere != NULL); /* @asserts */
}

static void aborts(void) {
    abort(); /* @aborts */
}

static void leave_quietly(int signal) { exit(signal == SIGABRT ? 0 : 1); }

static int mended;
static LONG WINAPI mend(EXCEPTION_POINTERS *fault) {
    DWORD before;
    mended += VirtualProtect((void *)fault->ExceptionRecord->ExceptionInformation[1], 1, PAGE_READWRITE, &before);
    return EXCEPTION_CONTINUE_EXECUTION;
}

static int survives(void) {
    volatile char *page = VirtualAlloc(NULL, 4096, MEM_COMMIT | MEM_RESERVE, PAGE_NOACCESS);
    AddVectoredExceptionHandler(1, mend);
    *page = (char)getchar();
    printf("mended %d, read %c\n", mended, *page);
    return 42;
}

/* Does what raises an exception only under a debugger. */
static int suspects(void) {
    HANDLE kept = CreateEventA(NULL, FALSE, FALSE, NULL);
    SetHandleInformation(kept, HANDLE_FLAG_PROTECT_FROM_CLOSE, HANDLE_FLAG_PROTECT_FROM_CLOSE);
    CloseHandle(kept);
    RaiseException(0xc0000235, 0, 0, NULL); /* Windows raises this in that CloseHandle, and Wine does not. */
    if (IsDebuggerPresent()) DebugBreak();
    return 42;
}

static void waits(void) {
    Sleep(INFINITE); /* @waits */
}

/* Runs a command, with our process ID in place of its %lu, and exits as it does. */
static DWORD WINAPI spawn(void *format) {
    STARTUPINFOA startup = {.cb = sizeof startup};
    PROCESS_INFORMATION child;
    DWORD status;
    char line[2048];
    snprintf(line, sizeof line, format, GetCurrentProcessId());
    if (!CreateProcessA(NULL, line, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &child)) exit(97);
    WaitForSingleObject(child.hProcess, INFINITE); /* @spawn */
    GetExitCodeProcess(child.hProcess, &status);
    printf("child %#lx\n", status);
    return status;
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    _set_error_mode(_OUT_TO_STDERR);
    if (!strcmp(mode, "fault")) fault();
    if (!strcmp(mode, "thread")) WaitForSingleObject(CreateThread(NULL, 0, worker, NULL, 0, NULL), INFINITE);
    if (!strcmp(mode, "asserts")) asserts();
    if (!strcmp(mode, "aborts")) aborts();
    if (!strcmp(mode, "rescued")) signal(SIGABRT, leave_quietly), aborts();
    if (!strcmp(mode, "survives")) return survives();
    if (!strcmp(mode, "suspects")) return suspects();
    if (!strcmp(mode, "waits")) waits();
    if (!strcmp(mode, "spawn")) spawn(argv[2]);
    return 0;
}
