/* ---- What a recording process keeps ---- */

#define BTT_WORD sizeof(uintptr_t)
#define BTT_PATH_MAX 4096

/* Orders our own accesses as a signal handler sees them. It costs no instruction. */
#define BTT_FENCE() __asm__ __volatile__("" ::: "memory")

/* One way into a function: a hook's place, and the call that led there. An
 * inlined function has its own hook, but its host's return address. */
struct btt_site {
    uintptr_t hook, return_address, function;
    uintptr_t parent_key; /* BTT_PARENT_KEY of the last call that was proved to be its parent. */
    uint32_t id, id_size; /* Its number, in the bytes that an event has; 0 if its calls are left out. */
    uint32_t slot_offset; /* From the stack pointer to the return address. */
};

struct btt_sites {
    size_t mask, count;
    struct btt_site *entries;
};

/* An open call. `backtrail core` reads these. */
struct btt_call {
    uintptr_t function, return_address, hook, sp;
    uintptr_t slot; /* Where the stack holds return_address. */
    uintptr_t state;
};

/* A call's state has BTT_RECORDED if its entry is in the trace, which then needs its exit. The other
 * bits count the C++ exceptions in flight as it began: if there are more as it ends, one is leaving it. */
#define BTT_RECORDED 1u
/* A call that a probe began has this instead of the count: see patch/probes.c. */
#define BTT_PROBED 0x80000000u
/* Its result is to be recorded: see patch/values.c. */
#define BTT_AWAITED 0x00800000u
#define BTT_STATE(writer, recorded) (2 * (uintptr_t)*(writer)->exceptions + (unsigned)(recorded))

struct btt_stream {
    uint32_t id, chunks;
    uint32_t next_size;
};

/* What the hooks do. BTT_QUICK is BTT_RECORDING with a counter that allows their quick way.
 * BTT_LOSING only counts calls, as lost. BTT_STOPPED means that the writer must be prepared first. */
enum { BTT_QUICK = 1, BTT_RECORDING = 2, BTT_PAUSED = 3, BTT_LOSING = 4, BTT_STOPPED = 0 };

/* A thread's place in its stack of calls and in its chunk.
 *
 * A signal handler's hooks may run between any two instructions of another hook,
 * which may resume much later or, after a siglongjmp, never. They neither wait for
 * it nor disturb it: they stop its writer and carry on with a fresh one. If the
 * old hook resumes, it writes where nobody reads, and finds its work revoked. */
struct btt_writer {
    struct btt_call *top, *limit; /* The innermost open call, and the last that there is room for. */
    uintptr_t busy;    /* The stack pointer of the hook that has claimed it, + 1 once next_* are final; or 0. */
    uintptr_t revoked; /* The stack pointer of an interrupted hook that must start again. */
    const uint32_t *mode;
    const unsigned *exceptions;
    struct btt_chunk *chunk;
    uint8_t *cursor;
    uint8_t *room_end; /* An event fits if it starts before this; NULL with no chunk to fill. */
    uint64_t ticks; /* The time of the last event. */
    /* What top, cursor and ticks are about to become, for a hook that interrupts the change. */
    struct btt_call *next_top;
    uint8_t *next_cursor;
    uint64_t next_ticks;
};

/* This many hooks of one thread can be interrupted at once. */
#define BTT_WRITERS 8

struct btt_thread {
    struct btt_thread *next;
    uintptr_t id; /* The kernel's; 0 if free for another thread. */
    struct btt_writer *writer;
    struct btt_call *bottom; /* A sentinel, the parent of the outermost calls. */
    uint32_t process, destructor_rounds;
    struct btt_stream stream;
    const unsigned *exceptions;
    /* The alternate signal stack, while calls are open on it. */
    uintptr_t alternate, alternate_size;
    uintptr_t verified_sp; /* A place in its own stack, and not a guest's. */
    int starved;           /* There was no chunk for it, so it only counts its calls. */
    struct btt_thread *next_free;
    struct btt_writer writers[BTT_WRITERS];
#ifdef BTT_PATCHING
    struct btt_note *notes; /* One for each open call, up to note_count. */
    size_t note_count;
    struct btt_waiting *waiting;
#endif
};

/* `backtrail core` finds the threads by this mark, so it needs no symbols. */
static struct btt_root {
    char mark[16];
    struct btt_root *self;
    struct btt_thread *threads;
} btt_root __attribute__((used, aligned(16))) = {"\211backtrail-1\r\n\032", NULL, NULL};

/* A page that reads as zeros after a fork, which sends every hook the slow way. */
struct btt_fork_page {
    uint32_t mode, lock;
    uint32_t starved_mode; /* That of the threads for which there was no chunk. */
};

/* All but the first two fields need the lock. */
static struct {
    struct btt_sites *sites;
    struct btt_fork_page *page;
    struct btt_header *header;
    struct btt_arena *arena; /* NULL when writing a file. */
    uint32_t process;
    int paused, failed;
    struct btt_stream definitions;
    struct btt_chunk *definitions_chunk;
    struct btt_thread *free_threads;
} btt;

static const uint32_t btt_stopped = BTT_STOPPED;
static const unsigned btt_no_exceptions = 0;

#if BT_THREADS
#define BTT_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#else
#define BTT_THREAD_LOCAL
#endif

#ifdef BTT_PRELOADED
/* The hooks of one of the program's libraries, if it has any: see binding.c. */
static struct {
    void (*enter)(void *, void *), (*exit)(void *, void *);
} btt_next_hooks;
#define BTT_HAS_NEXT_HOOKS (btt_next_hooks.enter || btt_next_hooks.exit)
#else
#define BTT_HAS_NEXT_HOOKS 0
#endif

/* Old C libraries keep these in libraries that the program may not link. */
#if defined(__UCLIBC__) || (defined(__GLIBC__) && __GLIBC__ == 2 && __GLIBC_MINOR__ < 34)
#if BT_THREADS
#pragma weak pthread_atfork
#pragma weak pthread_key_create
#pragma weak pthread_setspecific
#pragma weak pthread_setcancelstate
#endif
#pragma weak dlsym
#define BTT_LINKED(function) (function != NULL)
#else
#define BTT_LINKED(function) 1
#endif

BTT_COLD void *btt_allocate(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    return memory == MAP_FAILED ? NULL : memory;
}

BTT_COLD void btt_sleep_briefly(void)
{
    struct timespec time = {0, 100000};

    nanosleep(&time, NULL);
}

/* Of futex(2). The private operations work within one address space. */
enum { BTT_FUTEX_WAIT = 0, BTT_FUTEX_WAKE = 1, BTT_FUTEX_WAIT_PRIVATE = 128, BTT_FUTEX_WAKE_PRIVATE = 129 };

enum { BTT_UNLOCKED, BTT_LOCKED, BTT_CONTENDED };

/* Waiters sleep: thousands of threads that polled would starve the holder. */
BTT_COLD void btt_acquire_lock(uint32_t *lock)
{
    if (__sync_bool_compare_and_swap(lock, BTT_UNLOCKED, BTT_LOCKED))
        return;
    while (__sync_lock_test_and_set(lock, BTT_CONTENDED) != BTT_UNLOCKED)
        syscall(SYS_futex, lock, BTT_FUTEX_WAIT_PRIVATE, BTT_CONTENDED, NULL, NULL, 0);
}

BTT_COLD void btt_release_lock(uint32_t *lock)
{
    if (__sync_fetch_and_and(lock, BTT_UNLOCKED) == BTT_CONTENDED)
        syscall(SYS_futex, lock, BTT_FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

BTT_COLD void btt_unlock(void) { btt_release_lock(&btt.page->lock); }

BTT_COLD void btt_set_mode(void)
{
    btt.page->starved_mode = btt.paused ? BTT_PAUSED : BTT_LOSING;
    BTT_STORE(btt.page->mode, btt.paused ? BTT_PAUSED : btt.failed ? BTT_LOSING : BTT_HAS_COUNTER ? BTT_QUICK : BTT_RECORDING);
}

BTT_COLD void btt_flag(uint32_t flag) { __sync_fetch_and_or(&btt.header->flags, BT_LITTLE32(flag)); }

/* Gives up recording. The program runs on, and the trace says why it ends. */
BTT_COLD void btt_fail(uint32_t flag)
{
    btt_flag(flag);
    btt.failed = 1;
    btt_set_mode();
}

BTT_COLD uint32_t btt_new_id(void) { return __sync_add_and_fetch(&btt.header->ids, 1); }
