/* Installs the runtime after a handler of its own, which behaves as the first argument says. */
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backtrail.h"

static const char *how;
static volatile char *page;
static sigjmp_buf safe_place;
static int is(const char *name) { return strcmp(how, name) == 0; }

static void say(const char *text)
{
    if (write(1, text, strlen(text)) < 0)
        _exit(1);
}

static void earlier(int number, siginfo_t *info, void *context)
{
    int ours = info->si_addr == page && context != NULL;
    if ((is("barrier") || is("barrier-then-crash")) && ours) {
        mprotect((void *)page, 4096, PROT_READ | PROT_WRITE);
        return;
    }
    say("earlier ");
    if (is("exits"))
        _exit(42);
    if (is("jumps"))
        siglongjmp(safe_place, 1);
    if (is("maps"))
        mmap((void *)page, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    if (is("resets") || is("raises") || is("barrier-then-crash"))
        signal(number, SIG_DFL);
    if (is("raises"))
        raise(number);
}

int main(int argc, char **argv)
{
    struct sigaction action;
    volatile int i;
    how = argv[1];
    memset(&action, 0, sizeof action);
    action.sa_sigaction = earlier;
    action.sa_flags = SA_SIGINFO | (is("once") ? (int)SA_RESETHAND : 0);
    sigaction(is("aborts") ? SIGABRT : SIGSEGV, &action, NULL);
    if (backtrail_install(argv[argc - 1]) != 0 || backtrail_install(argv[argc - 1]) != 0)
        return 1;
    if (is("aborts"))
        abort();
    page = (char *)mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (i = 0; i < 200 && strncmp(how, "barrier", 7) == 0; i++) {
        mprotect((void *)page, 4096, PROT_NONE);
        *page = 1;
    }
    if (is("barrier-then-crash"))
        page[-(size_t)page] = 1;
    if (!is("barrier"))
        munmap((void *)page, 4096);
    for (i = 0; i < 3; i++)
        if (sigsetjmp(safe_place, 1) == 0)
            *page = 1;
    say("went on");
    return 0;
}
