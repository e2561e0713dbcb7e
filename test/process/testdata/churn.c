/*
 * Starts and ends threads and children, and sends itself queued signals. It goes
 * on for the rounds that its argument gives or, with none, until its input ends.
 * It succeeds if every signal arrived, those that it is told of on its input included.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_long sent, received;
static atomic_int finished;
static long rounds = -1;

static void count(int signal) { (void)signal, received++; }

static void *brief(void *unused) {
    if (pthread_sigqueue(pthread_self(), SIGRTMIN, (union sigval){0}) == 0) sent++;
    if (sigqueue(getpid(), SIGRTMIN + 1, (union sigval){0}) == 0) sent++;
    return unused;
}

static void *churn(void *unused) {
    for (long round = 0; round != rounds && !finished; round++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, brief, NULL) == 0) pthread_join(thread, NULL);
        if (round % 8 == 0) {
            pid_t child = fork();
            if (child == 0) _exit(0);
            while (waitpid(child, NULL, 0) < 0 && errno == EINTR) {}
        }
        if (rounds < 0) usleep(200);
    }
    return unused;
}

int main(int argc, char **argv) {
    struct sigaction action = {.sa_handler = count, .sa_flags = SA_RESTART};
    pthread_t threads[3];
    long from_outside = 0;

    if (argc > 1) rounds = atol(argv[1]);
    for (int i = 0; i < 3; i++) sigaction(SIGRTMIN + i, &action, NULL);
    dprintf(1, "%d\n", (int)getpid());
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, churn, NULL);
    if (scanf("%ld", &from_outside) == 1) sent += from_outside;
    finished = rounds < 0;
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < 30000 && received < sent; i++) usleep(1000);
    printf("%ld sent, %ld received\n", (long)sent, (long)received);
    return sent != received;
}
