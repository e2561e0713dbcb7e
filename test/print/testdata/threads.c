// Two threads give their thread-locals values of their own. The second crashes or, given an argument, waits.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "../../../internal/testbed/testdata/asleep.h"

__thread int mine = 1;
__thread _Alignas(64) char aligned[3];
static __thread long own;
extern __thread int linked;
void set_linked(int);

static int waits;
static void (*set_loaded)(int);

static void *work(void *nowhere) {
    static __thread int calls;
    await_main_thread();
    calls = 7, mine = 20, aligned[2] = 21, own = 22;
    set_linked(23);
    if (set_loaded) set_loaded(24);
    if (waits) {
        puts("ready");
        fflush(stdout);
    }
    errno = EAGAIN;
    while (waits) sleep(100);
    *(volatile int *)nowhere = calls;
    return NULL;
}

int main(int argc, char **argv) {
    (void)argv;
    waits = argc > 1;
#ifdef LOADED
    set_loaded = (void (*)(int))dlsym(dlopen(LOADED, RTLD_NOW), "set_loaded");
#endif
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    mine = 10, aligned[2] = 11, own = 12;
    set_linked(13);
    errno = ENOENT;
    return pthread_join(worker, NULL) + linked;
}
