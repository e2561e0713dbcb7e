/* Threads, children and every way to end. The first argument chooses. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#ifndef NO_THREADS
#include <pthread.h>
#endif

#define NOINLINE __attribute__((noinline))

void backtrail_trace_enable(void) __attribute__((weak));
void backtrail_trace_disable(void) __attribute__((weak));

static volatile int sink;
static const char *how;
#define IS(name) (strcmp(how, name) == 0)

NOINLINE static void leaf(void) { sink++; }

NOINLINE static void work(long calls)
{
    while (calls--)
        leaf(); /* @leaf */
}

NOINLINE static void end(void)
{
    if (IS("_exit"))
        _exit(7);
    if (IS("kill"))
        kill(getpid(), SIGKILL);
    *(volatile int *)(long)(sink & 0) = 1; /* @crash */
}

#ifndef NO_THREADS
static pthread_key_t key;

NOINLINE static void destroy(void *value) { sink += value != NULL; }

NOINLINE static void *thread(void *calls)
{
    pthread_setname_np(pthread_self(), "worker");
    pthread_setspecific(key, &key);
    work((long)calls);
    return NULL;
}

NOINLINE static void threads(long rounds, long calls)
{
    pthread_t ids[4];
    int i;

    pthread_key_create(&key, destroy);
    while (rounds--) {
        for (i = 0; i < 4; i++)
            pthread_create(&ids[i], NULL, thread, (void *)calls);
        for (i = 0; i < 4; i++)
            pthread_join(ids[i], NULL);
    }
}
#endif

NOINLINE static void start(void)
{
    work(1);
    backtrail_trace_enable();
    work(2);
}

NOINLINE static void stop(void)
{
    backtrail_trace_disable();
    work(3);
}

NOINLINE static void replace(char *program, char *count)
{
    char *args[] = {program, "work", count, NULL};

    execv(program, args);
    _exit(1);
}

int main(int argc, char **argv)
{
    long n = argc > 2 ? strtol(argv[2], NULL, 10) : 0, i;

    how = argv[1];
    if (IS("work")) {
        work(n);
#ifndef NO_THREADS
    } else if (IS("threads")) {
        threads(n, strtol(argv[3], NULL, 10));
#endif
    } else if (IS("fork") || IS("orphan")) {
        int gate[2];

        if (pipe(gate))
            return 1;
        for (i = 0; i < n; i++) {
            if (fork() == 0) {
                if (IS("orphan") && (close(gate[1]) || read(gate[0], &i, 1)))
                    _exit(1);
                work(2);
                _exit(0);
            }
            if (IS("fork"))
                wait(NULL);
        }
        work(1);
    } else if (IS("vfork")) {
        if (vfork() == 0)
            replace(argv[0], "2");
        wait(NULL);
        work(1);
    } else if (IS("exec")) {
        if (chdir("/") == 0)
            replace(argv[0], "2");
    } else if (IS("close")) {
        for (i = 3; i < 1024; i++)
            close((int)i);
        work(n);
        printf("%d\n", dup(0));
    } else if (IS("pause")) {
        start();
        stop();
    } else if (IS("wait")) {
        work(1);
        printf("%d\n", (int)getpid());
        fflush(stdout);
        getchar();
        work(n);
        puts("done");
    } else {
        work(n);
        end();
    }
    return 0;
}
