// Loads the C++ library that is named, with every signal blocked, and runs its main in an older thread.
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

static sem_t loaded;
static int (*entry)(int, char **);

static void *call(void *argv)
{
    sem_wait(&loaded);
    entry(2, argv);
    return 0;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    sigset_t all, now;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, 0);
    sem_init(&loaded, 0, 0);
    pthread_create(&thread, 0, call, argv + 1);
    entry = dlsym(dlopen(argv[1], RTLD_NOW), "main");
    sigpending(&now);
    if (argc != 3 || sigismember(&now, SIGURG) || pthread_sigmask(SIG_BLOCK, 0, &now) || !sigismember(&now, SIGURG))
        return 1;
    sem_post(&loaded);
    return pthread_join(thread, 0);
}
