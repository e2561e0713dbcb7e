/* Calls that are hard to follow. The first argument picks one. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

struct pair { long low, high, more[6]; };

static int total;
static jmp_buf escape;
static volatile sig_atomic_t handled;

KEEP int twice(int n) { return 2 * n; }
KEEP int thrice(int n) { return 3 * n; }

KEEP int factorial(int n)
{
    if (n <= 1)
        return 1; /* @bottom */
    return n * factorial(n - 1);
}

KEEP long many(int a, int b, int c, int d, int e, int f, int g, int h)
{
    return a + b + c + d + e + f + g + h;
}

KEEP int spin(int turns)
{
    for (int i = 0; i < turns; i++)
        total += i;
    return total;
}

KEEP int crash(int *p)
{
    return *p; /* @crash */
}

KEEP void leave(int status) { exit(status); }
KEEP void jump(void) { longjmp(escape, 1); }

static void on_signal(int number) { handled = number; }

KEEP int interrupted(int pid)
{
    long result;
#ifdef __x86_64__
    __asm__ volatile("syscall" : "=a"(result) : "a"(62), "D"(pid), "S"(SIGUSR1) : "rcx", "r11", "memory");
#else
    result = kill(pid, SIGUSR1);
#endif
    return handled + result;
}

KEEP int spawns(void) { return system("exit 3") >> 8; }

KEEP double mixed(const char *name, struct pair pair, double scale)
{
    char copy[512] = {0};
    strcpy(copy, name);
    return copy[0] / 2 + pair.high * scale;
}

static void *worker(void *sum)
{
    for (int i = 0; i < 200; i++)
        *(int *)sum += factorial(5);
    return NULL;
}

static int threads(void)
{
    pthread_t ids[4];
    int sums[4] = {0};
    for (int i = 0; i < 4; i++)
        pthread_create(&ids[i], NULL, worker, &sums[i]);
    for (int i = 0; i < 4; i++)
        pthread_join(ids[i], NULL);
    return sums[0] + sums[1] + sums[2] + sums[3];
}

static int forks(void)
{
    int status;
    if (fork() == 0)
        _exit(twice(21)); /* @child */
    wait(&status);
    return WIFEXITED(status) ? twice(WEXITSTATUS(status)) : -1;
}

static int through_pointers(void)
{
    int (*volatile table[])(int) = {thrice, thrice, twice};
    int sum = 0;
    for (int i = 0; i < 3; i++)
        sum += table[i](i); /* @pointer */
    return sum;
}

static int not_at_first(void)
{
    int sum = 0;
    for (int i = 0; i < 5; i++)
        sum += i == 3 ? twice(i) : thrice(i); /* @choice */
    return sum;
}

static int from_plugin(const char *path)
{
    int (*add)(int, int) = (int (*)(int, int))dlsym(dlopen(path, RTLD_NOW), "Add");
    return add(3, 4);
}

static long run(const char *which, const char *path)
{
    struct pair pair = {1, 2, {0}};
#define IS(name) (strcmp(which, name) == 0)
    if (IS("factorial"))
        return factorial(4);
    if (IS("many"))
        return many(1, 2, thrice(1), 4, /* @many */
                    5, 6, 7, 8);
    if (IS("spin"))
        return spin(1000);
    if (IS("crash"))
        return crash(NULL);
    if (IS("leave"))
        leave(7);
    if (IS("jump") && !setjmp(escape))
        jump();
    if (IS("interrupted"))
        return interrupted(getpid());
    if (IS("spawns"))
        return spawns();
    if (IS("mixed"))
        return mixed(path, pair, 1.5);
    if (IS("library"))
        return atoi(path); /* @library */
    if (IS("threads"))
        return threads();
    if (IS("forks"))
        return forks();
    if (IS("pointers"))
        return through_pointers();
    if (IS("choice"))
        return not_at_first();
    return IS("plugin") ? from_plugin(path) : 0;
}

int main(int argc, char **argv)
{
    signal(SIGUSR1, on_signal);
    printf("%ld\n", run(argv[1], argc > 2 ? argv[2] : ""));
    return 0;
}
