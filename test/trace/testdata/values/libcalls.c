/* Calls into the C library, of the kinds that a tracer may disturb. It prints what it sees, which must not change. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
static volatile long sink;

/* Work of the program's own, which makes no call. */
#define SPIN() for (long i = 0; i < 100000; i++) sink += i

KEEP void t_sleeps(void) { usleep(30000); SPIN(); }
KEEP void t_sleeps_last(void) { usleep(1); }
KEEP int t_compare(const void *a, const void *b) { return (int)(sink = strcmp(*(char *const *)a, *(char *const *)b)); }
KEEP void t_sorts(void) { char *words[] = {"b", "a"}; qsort(words, 2, sizeof *words, t_compare); puts(words[0]); sink++; }

/* memchr is chosen at start-up, and the loop may keep its address in a register. */
KEEP void t_repeats(const char *text, int times) { while (times--) sink += (const char *)memchr(text, 'c', (sink & 1) + 3) - text; }

static jmp_buf back;
KEEP void t_leaves(void) { longjmp(back, 1); }
KEEP void t_jumps(void) { if (!_setjmp(back)) t_leaves(); sink += getpid(); }

KEEP void t_spawns(void)
{
    int status;
    pid_t child = vfork();

    if (child == 0)
        _exit(7);
    waitpid(child, &status, 0);
    sink += printf("%d\n", WEXITSTATUS(status));
}

/* dlsym finds RTLD_NEXT, and backtrace its first frame, by the return address. */
KEEP void t_knows_its_caller(void)
{
    void *frames[2];

    backtrace(frames, 2);
    sink += printf("%td %d %d\n", (char *)frames[0] - (char *)t_knows_its_caller, frames[1] == __builtin_return_address(0), dlsym(RTLD_NEXT, "puts") == (void *)puts);
}

KEEP void t_floats(void) { double d = strtod("1.5", NULL); sink += printf("%g %Lg\n", d, strtold("2.5", NULL)); }
KEEP void t_ends(void) { sink += puts("end"); }

static void (*volatile later)(void) = t_sleeps_last;

/* Nothing sees its last call return, and run is called from lower in the stack. */
__attribute__((constructor)) static void t_early(void) { getppid(); }

KEEP void t_run(int count)
{
    t_sleeps();
    t_sleeps_last();
    SPIN();
    later();
    t_sorts();
    t_repeats("abcd", count + 2);
    t_jumps();
#ifndef EMULATED /* QEMU makes it a fork, of which nothing tells the child. */
    t_spawns();
#endif
    t_knows_its_caller();
    t_floats();
    on_exit((void (*)(int, void *))t_ends, NULL);
    exit(3);
}

int main(int count, char **arguments)
{
    (void)arguments;
    t_run(count);
}
