/* Hangs in the way that the first argument names, and prints "ready" once every thread is where it will stay.
 * Each thread prints its role and its ID. Given a file too, it prints there, and then aborts as a watchdog would. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

struct account {
    long balance;
    pthread_mutex_t lock;
};

pthread_mutex_t checking, savings, quiet;
pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER, shelf = PTHREAD_RWLOCK_INITIALIZER;
pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
sem_t tickets;
struct account accounts[3], *opened[2];
/* It is laid out as a mutex that its waiter holds, but is none. */
int lookalike[10];

static pthread_barrier_t both;
static pthread_t threads[2100];
static int ids[2100], started, arrived, ends[2], connection;
static volatile int spins;

static int my_id(void) { return (int)syscall(SYS_gettid); }

static void start(void *(*run)(void *), void *argument) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    pthread_create(&threads[started++], &attributes, run, argument);
}

static void name(const char *role) { printf("%s %d\n", role, my_id()); }

/* Comes just before the call that blocks. */
static void arrive(const char *role) {
    name(role);
    __atomic_store_n(&ids[__atomic_fetch_add(&arrived, 1, __ATOMIC_SEQ_CST)], my_id(), __ATOMIC_SEQ_CST);
}

static int is_asleep(int index) {
    char text[512] = "";
    int id = __atomic_load_n(&ids[index], __ATOMIC_SEQ_CST);
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", id);
    int file = open(text, O_RDONLY);
    int size = file < 0 ? 0 : (int)read(file, text, sizeof text - 1);
    close(file);
    return id != 0 && size > 0 && strstr(text, ") S ") != NULL;
}

static void settle(int count) {
    for (int calm = 0; calm < 3; calm++) {
        usleep(5000);
        for (int i = 0; i < count; i++)
            if (!is_asleep(i)) calm = -1;
    }
}

static struct timespec in_an_hour(void) { return (struct timespec){time(NULL) + 3600, 0}; }

APART void *deposit(void *timed) {
    struct timespec limit = in_an_hour();
    pthread_mutex_lock(&checking);
    pthread_barrier_wait(&both);
    arrive("deposit");
    if (timed) pthread_mutex_timedlock(&savings, &limit);
    else pthread_mutex_lock(&savings); /* @deposit */
    return NULL;
}

APART void *audit(void *unused) {
    pthread_mutex_lock(&savings);
    pthread_barrier_wait(&both);
    arrive("audit");
    pthread_mutex_lock(&checking); /* @audit */
    return unused;
}

APART void *queued(void *unused) {
    arrive("queued");
    pthread_mutex_lock(&checking);
    return unused;
}

APART void move(struct account *from, struct account *to) {
    pthread_mutex_lock(&from->lock);
    pthread_barrier_wait(&both);
    arrive(from < to ? "up" : "down");
    pthread_mutex_lock(&to->lock);
    to->balance += from->balance;
}

APART void *up(void *pair) { move(((struct account **)pair)[0], ((struct account **)pair)[1]); return NULL; }
APART void *down(void *pair) { move(((struct account **)pair)[1], ((struct account **)pair)[0]); return NULL; }

APART void *twice(void *unused) {
    pthread_mutex_lock(&checking);
    arrive("twice");
    pthread_mutex_lock(&checking);
    return unused;
}

APART void *joiner(void *unused) {
    pthread_t child;
    pthread_mutex_lock(&checking);
    pthread_create(&child, NULL, queued, NULL);
    arrive("joiner");
    pthread_join(child, NULL);
    return unused;
}

APART void *leaver(void *unused) {
    pthread_mutex_lock(&checking);
    name("leaver");
    return unused;
}

APART void *writer(void *unused) {
    pthread_rwlock_wrlock(&table);
    pthread_barrier_wait(&both);
    arrive("writer");
    pthread_mutex_lock(&checking);
    return unused;
}

APART void *reader(void *writes) {
    pthread_mutex_lock(&checking);
    pthread_barrier_wait(&both);
    arrive("reader");
    if (writes) pthread_rwlock_wrlock(&table);
    else pthread_rwlock_rdlock(&table);
    return NULL;
}

APART void *idler(void *what) {
    static char large[1 << 20];
    struct pollfd watched = {ends[0], POLLIN, 0};
    struct epoll_event event;
    struct timespec hour = {3600, 0}, limit = in_an_hour();
    fd_set set;
    int queue = epoll_create(1), full[2];
    FD_ZERO(&set);
    FD_SET(ends[0], &set);
    if (pipe(full)) abort();
    if (strstr(what, "condition")) pthread_mutex_lock(&quiet);
    arrive(what);
    if (!strcmp(what, "condition")) pthread_cond_wait(&changed, &quiet);
    if (!strcmp(what, "timed-condition")) pthread_cond_timedwait(&changed, &quiet, &limit);
    if (!strcmp(what, "semaphore")) sem_wait(&tickets);
    if (!strcmp(what, "rwlock")) pthread_rwlock_wrlock(&shelf);
    if (!strcmp(what, "sleep")) nanosleep(&hour, NULL);
    if (!strcmp(what, "read")) spins = (int)read(ends[0], large, 1);
    if (!strcmp(what, "write")) spins = (int)write(full[1], large, sizeof large);
    if (!strcmp(what, "recv")) spins = (int)recv(connection, large, 1, 0);
    if (!strcmp(what, "poll")) poll(&watched, 1, 3600 * 1000);
    if (!strcmp(what, "select")) select(ends[0] + 1, &set, NULL, NULL, NULL);
    while (!strcmp(what, "epoll")) epoll_wait(queue, &event, 1, -1);
    if (!strcmp(what, "futex")) {
        lookalike[0] = 2, lookalike[2] = my_id(), lookalike[sizeof(long) == 8 ? 3 : 4] = 1;
        syscall(SYS_futex, lookalike, 128 /* FUTEX_WAIT_PRIVATE */, 2, NULL);
    }
    for (;;) pause();
}

APART void *spinner(void *unused) {
    name("spinner");
    for (spins = 1;;) spins |= 1;
    return unused;
}

static void connect_to_self(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    connection = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, size) || listen(listener, 1) || getsockname(listener, (void *)&address, &size) ||
        connect(connection, (void *)&address, size) || pipe(ends))
        abort();
    printf("port %d\npipe %d\n", ntohs(address.sin_port), ends[0]);
}

static int idle(void) {
    static char *const ways[] = {"condition", "timed-condition", "semaphore", "rwlock", "sleep", "read",
                                 "write", "recv", "poll", "select", "epoll", "futex"};
    connect_to_self();
    sem_init(&tickets, 0, 0);
    pthread_rwlock_rdlock(&shelf);
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        start(idler, ways[i]);
        settle(started);
    }
    return started;
}

/* Returns how many threads will block. */
static int hang(const char *how) {
    static struct account *global[] = {&accounts[1], &accounts[2]};
    pthread_mutexattr_t type;
    pthread_mutexattr_init(&type);
    if (strstr(how, "recursive")) pthread_mutexattr_settype(&type, PTHREAD_MUTEX_RECURSIVE);
    if (strstr(how, "checked")) pthread_mutexattr_settype(&type, PTHREAD_MUTEX_ERRORCHECK);
    if (strstr(how, "robust")) pthread_mutexattr_setrobust(&type, PTHREAD_MUTEX_ROBUST);
    if (strstr(how, "shared")) pthread_mutexattr_setpshared(&type, PTHREAD_PROCESS_SHARED);
    if (strstr(how, "inherits")) pthread_mutexattr_setprotocol(&type, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&checking, &type);
    pthread_mutex_init(&savings, &type);
    pthread_barrier_init(&both, NULL, 2);
    if (strstr(how, "idle")) return idle();
    if (strstr(how, "self")) return start(twice, NULL), 1;
    if (strstr(how, "join")) return start(joiner, NULL), 2;
    if (strstr(how, "rwlock")) return start(writer, NULL), start(reader, strstr(how, "write")), 2;
    if (strstr(how, "members")) return start(up, global), start(down, global), 2;
    if (strstr(how, "heap")) {
        opened[0] = calloc(2, sizeof **opened), opened[1] = opened[0] + 1;
        return start(up, opened), start(down, opened), 2;
    }
    if (strstr(how, "exited")) return start(leaver, NULL), pthread_join(threads[0], NULL), start(queued, NULL), 1;
    if (strstr(how, "held")) {
        pthread_mutex_lock(&checking);
        start(queued, NULL), start(spinner, NULL);
        while (!spins) usleep(1000);
        return 1;
    }
    start(deposit, strstr(how, "timed")), start(audit, NULL);
    settle(2);
    while (strstr(how, "crowd") && started < 2000) start(started % 2 ? queued : idler, "condition");
    return started;
}

int main(int count, char **arguments) {
    if (count > 2 && !freopen(arguments[2], "w", stdout)) return 1;
    setvbuf(stdout, NULL, _IOLBF, 0);
    settle(hang(arguments[1]));
    name("main");
    printf("ready %d\n", getpid());
    if (count > 2) abort();
    for (;;) pause();
}
