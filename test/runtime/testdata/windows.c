/* Crashes on Windows in the way that its first argument names. The second is the folder for dumps. */
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#include "backtrail.h"

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

static const char *how;
static volatile int sink;
static int *volatile nowhere;
static void (*volatile no_function)(void);
static int is(const char *name) { return strcmp(how, name) == 0; }

KEEP void store(int *p) { *p = 1; }

KEEP int recurse(int depth)
{
    volatile int local = depth;
    return sink < 0 ? 0 : recurse(depth + 1) + local;
}

KEEP int WINAPI pops_arguments(int *p, int a, int b)
{
    store(p);
    return a * sink + b;
}

KEEP void smash(void)
{
    char buffer[16];
    void *(*volatile fill)(void *, int, size_t) = memset;
    fill(buffer, 'A', 96);
    backtrail_print(2);
    ExitProcess(0);
}

static LONG WINAPI repair(EXCEPTION_POINTERS *exception)
{
    DWORD before;
    VirtualProtect((void *)exception->ExceptionRecord->ExceptionInformation[1], 4, PAGE_READWRITE, &before);
    return EXCEPTION_CONTINUE_EXECUTION;
}

KEEP void inner(void)
{
    void *pcs[3];
    if (is("print"))
        backtrail_print(2);
    else if (is("capture"))
        ExitProcess(backtrail_capture(pcs, 3) != 3 || pcs[1] != __builtin_return_address(0));
    else if (is("abort"))
        abort();
    else if (is("call-null"))
        no_function();
    else if (is("stdcall"))
        sink = pops_arguments(nowhere, sink, sink);
    else if (is("overflow"))
        sink = recurse(0);
    else if (is("smash"))
        smash();
    else if (is("recover"))
        store((int *)VirtualAlloc(NULL, 4, MEM_COMMIT, PAGE_NOACCESS));
    else
        store(nowhere);
    sink++;
}

KEEP void middle(void) { inner(); sink++; }
KEEP void outer(void) { middle(); sink++; }

KEEP DWORD WINAPI worker(void *unused)
{
    outer();
    return unused != NULL;
}

int main(int argc, char **argv)
{
    how = argv[1];
    SetErrorMode(SEM_NOGPFAULTERRORBOX);
    if (is("recover"))
        SetUnhandledExceptionFilter(repair);
    if (backtrail_install(argv[argc - 1]) != 0)
        return 1;
    if (is("thread"))
        WaitForSingleObject(CreateThread(NULL, 0, worker, NULL, 0, NULL), INFINITE);
    outer();
    return sink < 0;
}
