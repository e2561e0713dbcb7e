/* Prints the RVAs of its faulting pc and of two return addresses. */
#include <stdio.h>
#include <windows.h>

static void *callers[2];

static LONG WINAPI on_crash(EXCEPTION_POINTERS *crash) {
    char *base = (char *)GetModuleHandle(NULL);

    printf("%x %x %x\n", (unsigned)((char *)crash->ExceptionRecord->ExceptionAddress - base),
           (unsigned)((char *)callers[0] - base), (unsigned)((char *)callers[1] - base));
    fflush(stdout);
    ExitProcess(0);
}

static void store(void) {
    callers[0] = __builtin_return_address(0);
    __asm__ volatile("movl $1, 0"); /* @store */
}

void parse(void) {
    callers[1] = __builtin_return_address(0);
    store(); /* @parse */
}

int main(void) {
    SetUnhandledExceptionFilter(on_crash);
    parse(); /* @main */
    return 1;
}
