/* Hangs on Windows critical sections, in a cycle or on one whose owner has exited. It prints each thread's
 * role and ID, and then "ready". Given a file too, it prints there, and then crashes. */
#include <stdio.h>
#include <string.h>
#include <windows.h>

CRITICAL_SECTION checking, savings;
static volatile LONG holding;

static void take_both(const char *role, CRITICAL_SECTION *first, CRITICAL_SECTION *second) {
    EnterCriticalSection(first);
    printf("%s %lu\n", role, GetCurrentThreadId());
    for (InterlockedIncrement(&holding); second && holding < 2;) Sleep(1);
    if (second) EnterCriticalSection(second);
}

static DWORD WINAPI deposit(void *second) { return take_both("deposit", &checking, second), 0; }
static DWORD WINAPI audit(void *second) { return take_both("audit", &savings, second), 0; }

int main(int count, char **arguments) {
    int leaves = !strcmp(arguments[1], "exited");
    if (count > 2 && !freopen(arguments[2], "w", stdout)) return 1;
    InitializeCriticalSection(&checking);
    InitializeCriticalSection(&savings);
    HANDLE first = CreateThread(NULL, 0, deposit, leaves ? NULL : &savings, 0, NULL);
    if (leaves) WaitForSingleObject(first, INFINITE);
    CreateThread(NULL, 0, audit, &checking, 0, NULL);
    /* A section's count moves on from that of one with only an owner. */
    while (holding < 2 || *(volatile LONG *)&checking.LockCount < 1 || (!leaves && *(volatile LONG *)&savings.LockCount < 1)) Sleep(5);
    Sleep(300);
    printf("ready %lu\n", GetCurrentProcessId());
    fflush(stdout);
    if (count > 2) RaiseException(0x40000015, 0, 0, NULL);
    Sleep(INFINITE);
}
