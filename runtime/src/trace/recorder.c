/* ---- Chunks that `backtrail trace record` drains ----
 *
 * They are in System V shared memory, which needs no descriptor or path, and goes
 * away with its last user. internal/trace/record/arena_linux.go is the other side.
 */

#define BTT_PROTOCOL 1
#define BTT_ARENA_CHUNK (32 * 1024)
#define BTT_ARENA_STATES 4096
#define BTT_ARENA_CHUNKS (64 * 1024)
/* With so many full chunks we wake the recorder, or wait for it. */
#define BTT_BACKLOG_TO_WAKE 16
#define BTT_BACKLOG_TO_WAIT 512
/* How many naps to wait for the recorder to free the chunks of dead threads. */
#define BTT_PATIENCE 5000
#define BTT_FUTEX_WAKE 1

/* A chunk is free when neither side holds it. */
enum { BTT_HELD_BY_WRITER = 1, BTT_HELD_BY_RECORDER = 2 };

struct btt_arena {
    union {
        struct btt_header header;
        char block[BTT_BLOCK];
    } file;
    uint32_t protocol, chunks, paused;
    uint32_t life; /* A segment that only the recorder holds, so it ends with it. */
    uint32_t bell, backlog;
    uint32_t asked, answered;
    uint32_t pid_namespace; /* The recorder's; cleared by a process whose IDs mean nothing there. */
};

BT_PRIVATE uint32_t *btt_arena_states(void) { return (uint32_t *)(void *)((char *)btt.arena + BTT_ARENA_STATES); }

BTT_COLD uint32_t *btt_arena_state(const struct btt_chunk *chunk)
{
    return btt_arena_states() + ((uintptr_t)chunk - (uintptr_t)btt.arena - BTT_ARENA_CHUNKS) / BTT_ARENA_CHUNK;
}

BTT_COLD void btt_wake_recorder(void)
{
    if (!__sync_lock_test_and_set(&btt.arena->bell, 1))
        syscall(SYS_futex, &btt.arena->bell, BTT_FUTEX_WAKE, 1, NULL, NULL, 0);
}

/* Waits a moment, and reports whether the recorder is still there. */
BTT_COLD int btt_await_recorder(void)
{
    struct shmid_ds status;

    btt_wake_recorder();
    btt_nap();
    if (shmctl((int)btt.arena->life, IPC_STAT, &status) != 0 && errno != EACCES)
        btt_fail(BTT_FLAG_WRITE_FAILED);
    return !btt.failed;
}

/* Waits until the recorder has seen all that was written before. */
BTT_COLD int btt_meet_recorder(void)
{
    uint32_t ticket = __sync_add_and_fetch(&btt.arena->asked, 1);

    while ((int32_t)(BTT_LOAD(btt.arena->answered) - ticket) < 0) {
        if (!btt_await_recorder())
            return 0;
    }
    return 1;
}

BTT_COLD struct btt_chunk *btt_arena_take(void)
{
    uint32_t *states = btt_arena_states(), i;
    int32_t backlog;
    int tries;

    while ((backlog = (int32_t)BTT_LOAD(btt.arena->backlog)) >= BTT_BACKLOG_TO_WAIT) {
        if (!btt_await_recorder())
            return NULL;
    }
    if (backlog >= BTT_BACKLOG_TO_WAKE)
        btt_wake_recorder();
    for (tries = 0; tries < BTT_PATIENCE; tries++) {
        for (i = 0; i < btt.arena->chunks; i++) {
            if (states[i] == 0 && __sync_bool_compare_and_swap(&states[i], 0, BTT_HELD_BY_WRITER)) {
                struct btt_chunk *chunk = (struct btt_chunk *)((uintptr_t)btt.arena + BTT_ARENA_CHUNKS + i * BTT_ARENA_CHUNK);

                memset(chunk, 0, sizeof *chunk);
                chunk->size = BTT_ARENA_CHUNK;
                return chunk;
            }
        }
        if (!btt_meet_recorder())
            return NULL;
    }
    btt_fail(BTT_FLAG_OVERRUN);
    return NULL;
}

/* The recorder frees the chunks of threads whose IDs are gone, so it must be able to trust them. */
BTT_COLD void btt_check_namespace(void)
{
    struct stat status;

    if (getppid() == 0 || (stat("/proc/self/ns/pid", &status) == 0 && (uint32_t)status.st_ino != btt.arena->pid_namespace))
        btt.arena->pid_namespace = 0;
}

BTT_COLD void btt_open_arena(int id)
{
    struct btt_arena *arena = (struct btt_arena *)shmat(id, NULL, 0);

    if (arena == (struct btt_arena *)-1)
        return;
    if (memcmp(arena->file.header.magic, BTT_MAGIC, sizeof arena->file.header.magic) != 0 || arena->protocol != BTT_PROTOCOL) {
        shmdt(arena);
        return;
    }
#ifdef MADV_DONTDUMP
    madvise(arena, BTT_ARENA_CHUNKS + (size_t)arena->chunks * BTT_ARENA_CHUNK, MADV_DONTDUMP);
#endif
    btt.arena = arena;
    btt.header = &arena->file.header;
    btt.paused = (int)arena->paused;
}
