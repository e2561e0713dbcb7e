/* Makes blocking system calls, each in a process of its own, and says what they returned.
 *
 * With "signals", ignored signals arrive during each call. With a call's name, it prints its
 * process ID, makes that call, and keeps it blocked until its standard input is closed. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

enum { SIZE = 1 << 20, TIMEOUT_MS = 300 };

static unsigned char data[SIZE], copy[SIZE];
static struct iovec pieces[] = {{data, 1000}, {data, 0}, {data + 1000, 600000}, {data + 601000, SIZE - 601000}};
static const struct timespec timeout = {0, TIMEOUT_MS * 1000000};
static int ends[2], signals, draining;
static pid_t caller;
static volatile sig_atomic_t handled;

static void must(int holds) {
    if (!holds) perror("calls"), exit(99);
}

static long now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Waits until the caller's status holds some text. */
static void await(const char *wanted) {
    char path[64], text[4096] = "";
    snprintf(path, sizeof path, "/proc/%d/status", (int)caller);
    do {
        usleep(2000);
        int file = open(path, O_RDONLY);
        if (file < 0 || read(file, text, sizeof text - 1) < 0) _exit(0);
        close(file);
    } while (strstr(text, wanted) == NULL);
}

static void disturb(int times) {
    static const int ignored[] = {SIGWINCH, SIGUSR1, SIGCONT, SIGCHLD, SIGURG};
    for (int i = 0; i < times; i++) await("State:\tS"), kill(caller, ignored[i % 5]);
    await("State:\tS");
}

static void drain(void) {
    long total = 0;
    for (long n; total < SIZE && (n = read(ends[1], copy + total, total < SIZE / 2 ? 70000 : SIZE - total)) > 0;) {
        if ((total += n) < SIZE / 8 && signals) disturb(1);
    }
    if (total != SIZE || memcmp(data, copy, SIZE) != 0) dprintf(1, "the data is wrong: ");
}

/* Starts the other side of a call, which acts once the call has been disturbed. */
static void later(void (*act)(void)) {
    char byte;
    draining = act == drain;
    if (fork() == 0) {
        close(ends[0]);
        if (signals) disturb(5);
        else must(read(0, &byte, 1) == 0);
        act();
        _exit(0);
    }
    close(ends[1]);
}

static void fill(void) { must(write(ends[1], data + 10, SIZE - 10) == SIZE - 10); }
static void send_byte(void) { must(write(ends[1], "x", 1) == 1); }
static void hang_up(void) {}
static void keep_disturbing(void) { disturb(signals ? 1 << 30 : 0), pause(); }
static void send_handled_signal(void) { kill(caller, SIGUSR2), pause(); }
static void stop_and_continue(void) { kill(caller, SIGSTOP), await("ShdPnd:\t0000000000000000"), kill(caller, SIGCONT), pause(); }
static void handle(int signal) { handled = signal; }

static void make_pipe(void) {
    int pipe_ends[2];
    must(pipe(pipe_ends) == 0);
    ends[0] = pipe_ends[1], ends[1] = pipe_ends[0];
}

static void make_sockets(int type) { must(socketpair(AF_UNIX, type, 0, ends) == 0); }

static void set_timeout(int socket, int option, long ms) {
    struct timeval time = {ms / 1000, ms % 1000 * 1000};
    must(setsockopt(socket, SOL_SOCKET, option, &time, sizeof time) == 0);
}

/* Transfers, which would return a short count. */

static long pipe_write(void) {
    make_pipe(), later(drain);
    return write(ends[0], data, SIZE); /* @pipe_write */
}

static long pipe_writev(void) { return make_pipe(), later(drain), writev(ends[0], pieces, 4); }
static long socket_send(void) { return make_sockets(SOCK_STREAM), later(drain), send(ends[0], data, SIZE, 0); }

static long socket_sendmsg(void) {
    make_sockets(SOCK_STREAM), later(drain);
    return sendmsg(ends[0], &(struct msghdr){.msg_iov = pieces, .msg_iovlen = 4}, 0);
}

static long socket_sendfile(void) {
    int file = memfd_create("data", 0);
    must(write(file, data, SIZE) == SIZE);
    make_sockets(SOCK_STREAM), later(drain);
    return sendfile(ends[0], file, &(off_t){0}, SIZE);
}

static long receive_all(int as_message) {
    struct iovec halves[] = {{copy, 500}, {copy + 500, SIZE - 500}};
    make_sockets(SOCK_STREAM), must(write(ends[1], data, 10) == 10), later(fill);
    long count = as_message ? recvmsg(ends[0], &(struct msghdr){.msg_iov = halves, .msg_iovlen = 2}, MSG_WAITALL)
                            : recv(ends[0], copy, SIZE, MSG_WAITALL);
    return memcmp(data, copy, SIZE) == 0 ? count : 0;
}

static long recv_all(void) { return receive_all(0); }
static long recvmsg_all(void) { return receive_all(1); }

static long recvmmsg_two(void) {
    struct iovec into[] = {{copy, 9}, {copy + 9, 9}};
    struct mmsghdr two[] = {{{.msg_iov = into, .msg_iovlen = 1}, 0}, {{.msg_iov = into + 1, .msg_iovlen = 1}, 0}};
    make_sockets(SOCK_DGRAM), must(write(ends[1], "abc", 3) == 3), later(send_byte);
    return recvmmsg(ends[0], two, 2, 0, NULL) * 100 + two[0].msg_len * 10 + two[1].msg_len;
}

static long read_low_water(void) {
    make_sockets(SOCK_STREAM), must(setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &(int){4}, sizeof(int)) == 0);
    return must(write(ends[1], "abc", 3) == 3), later(send_byte), read(ends[0], copy, SIZE);
}

static void type_byte(void) { send_byte(), pause(); }

static long read_terminal(void) {
    struct termios modes;
    must((ends[1] = posix_openpt(O_RDWR | O_NOCTTY)) >= 0 && unlockpt(ends[1]) == 0);
    must(tcgetattr(ends[0] = open(ptsname(ends[1]), O_RDWR | O_NOCTTY), &modes) == 0);
    cfmakeraw(&modes), modes.c_cc[VMIN] = 4, tcsetattr(ends[0], TCSANOW, &modes);
    return must(write(ends[1], "abc", 3) == 3), later(type_byte), read(ends[0], copy, SIZE);
}

/* The signals come from a timer, since this call never sleeps. One that repeated would leave
 * no time to work between stops on a slow machine. The first short count is the result. */
static long zero_read(void) {
    void *room = mmap(NULL, 8 * SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    long count = 8 * SIZE;
    signal(SIGALRM, SIG_IGN);
    for (int zero = open("/dev/zero", O_RDONLY), delay = 2000; count == 8 * SIZE && delay > 100; delay /= 2) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = delay}, NULL);
        count = read(zero, room, 8 * SIZE);
    }
    return count;
}

/* Counts the short reads that it gets before a handler runs. */
static long zero_reads(void) {
    void *room = mmap(NULL, 8 * SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    long short_reads = 0;
    for (int zero = open("/dev/zero", O_RDONLY); !handled;) short_reads += read(zero, room, 8 * SIZE) < 8 * SIZE && !handled;
    return short_reads;
}

/* Transfers that are short alone too. */

static long write_until_hang_up(void) {
    return signal(SIGPIPE, SIG_IGN), make_pipe(), later(hang_up), write(ends[0], data, SIZE) == fcntl(ends[0], F_GETPIPE_SZ);
}

static long write_until_handler(void) {
    return make_pipe(), later(send_handled_signal), write(ends[0], data, SIZE) == fcntl(ends[0], F_GETPIPE_SZ);
}

/* Waits, which would fail with EINTR. */

static long epoll_for(int ms, void (*act)(void)) {
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0);
    make_sockets(SOCK_STREAM), epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event), later(act);
    return epoll_wait(poller, &event, 1, ms); /* @epoll_for */
}

static long epoll_ready(void) { return epoll_for(600000, send_byte); }
static long epoll_timeout(void) { return epoll_for(TIMEOUT_MS, keep_disturbing); }
static long epoll_until_handler(void) { return epoll_for(-1, send_handled_signal); }
static long epoll_until_stop(void) { return epoll_for(-1, stop_and_continue); }

static long read_for(long ms, void (*act)(void)) {
    make_sockets(SOCK_STREAM), set_timeout(ends[0], SO_RCVTIMEO, ms), later(act);
    return read(ends[0], copy, SIZE); /* @read_for */
}

static long read_ready(void) { return read_for(600000, send_byte); }
static long read_timeout(void) { return read_for(TIMEOUT_MS, keep_disturbing); }

static long accept_timeout(void) {
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    must(bind(listener, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)) == 0 && listen(listener, 1) == 0);
    make_pipe(), set_timeout(listener, SO_RCVTIMEO, TIMEOUT_MS), later(keep_disturbing);
    return accept(listener, NULL, NULL);
}

static long sigtimedwait_timeout(void) {
    sigset_t none;
    sigemptyset(&none), make_pipe(), later(keep_disturbing);
    return sigtimedwait(&none, NULL, &timeout);
}

static long semtimedop_timeout(void) {
    int set = semget(IPC_PRIVATE, 1, 0600);
    make_pipe(), later(keep_disturbing);
    long result = semtimedop(set, &(struct sembuf){.sem_op = -1}, 1, &timeout);
    return semctl(set, 0, IPC_RMID), result;
}

static long io_getevents_timeout(void) {
    aio_context_t context = 0;
    struct io_event event;
    must(syscall(SYS_io_setup, 1, &context) == 0), make_pipe(), later(keep_disturbing);
    return syscall(SYS_io_getevents, context, 1, 1, &event, &timeout);
}

/* A child exits late in a wait. The result is how many tenths of a second late the wait ends. */
static long epoll_lateness(void) {
    struct epoll_event event;
    if (fork() == 0) usleep(2500000), _exit(0);
    long start = now_ms();
    return epoll_wait(epoll_create1(0), &event, 1, 3000) == 0 ? (now_ms() - start - 3000) / 100 : -1;
}

static void *wait_in_thread(void *failures) {
    struct epoll_event event;
    for (int poller = epoll_create1(0);;) *(volatile long *)failures += epoll_wait(poller, &event, 1, -1) < 0;
    return NULL;
}

/* The SIGCHLD of a thread that is busy with more children goes to another. */
static long epoll_among_children(void) {
    static long failures;
    pthread_t thread;
    pthread_create(&thread, NULL, wait_in_thread, &failures);
    for (int i = 0; i < 100; i++)
        if (fork() == 0) _exit(0);
    while (wait(NULL) > 0) {}
    return failures;
}

static void set_priority(pid_t thread, int priority) {
    must(syscall(SYS_sched_setscheduler, thread, SCHED_FIFO, &(struct sched_param){priority}) == 0);
}

static pid_t tracer(void) {
    char status[4096] = "";
    must(read(open("/proc/self/status", O_RDONLY), status, sizeof status - 1) > 0);
    return atoi(strstr(status, "TracerPid:") + strlen("TracerPid:"));
}

/* On one CPU, as root, these priorities force a rare order: a child ends before the tracer has seen its
   parent fork, and then the parent takes the SIGCHLD before the thread that it woke can run. */
static long epoll_robbed(void) {
    enum { WAITER = 1, TRACER, CHILD, PARENT };
    static long failures;
    pthread_t thread;
    set_priority(0, WAITER), pthread_create(&thread, NULL, wait_in_thread, &failures);
    set_priority(tracer(), TRACER), set_priority(0, PARENT);
    for (int round = 0; round < 5; round++) {
        usleep(20000);
        for (int i = 0; i < 3; i++)
            if (fork() == 0) set_priority(0, CHILD), _exit(0);
        while (wait(NULL) > 0) {}
    }
    return failures;
}

static void *feed_children(void *failures) {
    for (int i = 0, pipe_ends[2]; i < 5; i++) {
        must(pipe(pipe_ends) == 0);
        if (fork() == 0) _exit(0);
        if (fork() == 0) {
            for (long total = 0; total < SIZE;) total += read(pipe_ends[0], copy, SIZE);
            _exit(0);
        }
        long total = write(pipe_ends[1], data, SIZE);
        __atomic_add_fetch((long *)failures, total != SIZE, __ATOMIC_RELAXED);
        while (total < SIZE) total += write(pipe_ends[1], data, SIZE - total);
        close(pipe_ends[0]), close(pipe_ends[1]);
    }
    return NULL;
}

/* Each thread's SIGCHLD may be taken by another. */
static long write_among_children(void) {
    long failures = 0;
    pthread_t threads[6];
    for (int i = 0; i < 6; i++) pthread_create(&threads[i], NULL, feed_children, &failures);
    for (int i = 0; i < 6; i++) pthread_join(threads[i], NULL);
    return failures;
}

#define CALL(name) {#name, name}

static const struct {
    const char *name;
    long (*make)(void);
} calls[] = { /* The last three are made only by name. */
    CALL(pipe_write), CALL(pipe_writev), CALL(socket_send), CALL(socket_sendmsg), CALL(socket_sendfile), CALL(recv_all),
    CALL(recvmsg_all), CALL(recvmmsg_two), CALL(zero_read), CALL(write_until_hang_up), CALL(write_until_handler),
    CALL(epoll_ready), CALL(epoll_timeout), CALL(epoll_until_handler), CALL(epoll_until_stop), CALL(read_ready),
    CALL(read_timeout), CALL(accept_timeout), CALL(sigtimedwait_timeout), CALL(semtimedop_timeout),
    CALL(io_getevents_timeout), CALL(epoll_among_children), CALL(write_among_children),
    CALL(read_low_water), CALL(read_terminal),
    CALL(epoll_lateness), CALL(zero_reads), CALL(epoll_robbed),
};

static void make_call(int i) {
    caller = getpid();
    if (!signals) dprintf(1, "%d\n", (int)caller);
    long start = now_ms(), result = calls[i].make();
    const char *early = strstr(calls[i].name, "timeout") && now_ms() - start < TIMEOUT_MS - 20 ? ", early" : "";
    dprintf(1, "%s: %ld%s%s%s\n", calls[i].name, result, result < 0 ? " " : "", result < 0 ? strerror(errno) : "", early);
}

/* Takes the name of one call; or "signals", and then perhaps the names of the only calls to make. */
int main(int argc, char **argv) {
    const int count = sizeof calls / sizeof *calls;
    must(argc >= 2);
    for (int i = 0; i < SIZE; i++) data[i] = i % 251;
    signal(SIGUSR1, SIG_IGN), signal(SIGUSR2, handle);
    signals = strcmp(argv[1], "signals") == 0;
    for (int i = 0; i < count; i++) {
        if (strcmp(argv[1], calls[i].name) == 0) {
            make_call(i);
            while (wait(NULL) > 0) {}
        } else if (signals && i < count - 3 && (argc == 2 || strstr(argv[2], calls[i].name))) {
            pid_t child = fork();
            if (child == 0) {
                setpgid(0, 0), make_call(i), close(ends[0]);
                if (draining) wait(NULL); /* Its other side may yet complain of the data. */
                kill(0, SIGKILL);
            }
            waitpid(child, NULL, 0);
        }
    }
}
