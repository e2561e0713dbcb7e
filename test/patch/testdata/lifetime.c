/* Threads, children, a plug-in that comes and goes, and a coroutine with a small stack. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define OWN __attribute__((noinline, noipa))
#define COUNTED(name) OWN void name(void) { sink++; }

static volatile int sink;
static ucontext_t home, coroutine;

COUNTED(in_thread)
COUNTED(in_fork)
COUNTED(in_exec)
COUNTED(in_guest)
COUNTED(in_coroutine)
COUNTED(at_home)

OWN void repeat(void (*function)(void), int times)
{
    while (times-- > 0)
        function();
}

OWN void *thread(void *result) { repeat(in_thread, 20000); return result; }
OWN int guest(void *unused) { repeat(in_guest, 500); return unused != NULL; }

OWN void resumable(void)
{
    for (;;) {
        in_coroutine();
        swapcontext(&coroutine, &home);
    }
}

OWN void use_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);

    printf("%d\n", ((int (*)(int))dlsym(plugin, "plugin_work"))(3));
    dlclose(plugin);
}

int main(int argc, char **argv)
{
    char guest_stack[1 << 16], *stack = mmap(NULL, 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_t threads[4];
    int i;

    if (argc == 1) {
        in_exec();
        return 0;
    }
    for (i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, thread, NULL);
    if (fork() == 0) {
        repeat(in_fork, 7);
        _exit(0);
    }
    if (vfork() == 0) {
        execl(argv[0], argv[0], (char *)NULL);
        _exit(1);
    }
    for (i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    clone(guest, guest_stack + sizeof guest_stack, CLONE_VM | SIGCHLD, NULL);
    repeat(at_home, 500);
    while (wait(NULL) > 0)
        continue;
    use_plugin(argv[1]);
    use_plugin(argv[1]);

    /* Below its 1 KiB is a page that faults. */
    mprotect(stack + 4096, 4096, PROT_READ | PROT_WRITE);
    getcontext(&coroutine);
    coroutine.uc_stack.ss_sp = stack + 4096;
    coroutine.uc_stack.ss_size = 1024;
    makecontext(&coroutine, resumable, 0);
    for (i = 0; i < 10; i++) {
        swapcontext(&home, &coroutine);
        at_home();
    }
    return 0;
}
