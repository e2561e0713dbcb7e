/* Does nothing but what stops a watched program: events KIND COUNT. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void handle(int number) { (void)number; }
static void *finish(void *unused) { return unused; }

int main(int argc, char **argv) {
    const char *kind = argv[argc - 2];
    signal(SIGUSR1, handle);
    for (int left = atoi(argv[argc - 1]); left > 0; left--) {
        pthread_t thread;
        if (strcmp(kind, "signal") == 0) {
            raise(SIGUSR1);
        } else if (strcmp(kind, "thread") == 0) {
            pthread_create(&thread, NULL, finish, NULL), pthread_join(thread, NULL);
        } else if (fork() != 0) {
            wait(NULL);
        } else {
            if (strcmp(kind, "command") == 0) execl("/bin/true", "true", (char *)NULL);
            _exit(0);
        }
    }
}
