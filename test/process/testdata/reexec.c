/* Runs itself again and again, each time from the newest of several threads, until its input ends. */
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

static void *idle(void *unused) {
    for (;;) pause();
    return unused;
}

static void *again(void *arguments) {
    struct pollfd input = {0, POLLIN, 0};
    if (poll(&input, 1, 2) > 0) _exit(0);
    execv(*(char **)arguments, arguments);
    _exit(1);
}

int main(int argc, char **argv) {
    pthread_t thread;
    (void)argc;
    for (int i = 0; i < 8; i++) pthread_create(&thread, NULL, idle, NULL);
    pthread_create(&thread, NULL, again, argv);
    idle(NULL);
}
