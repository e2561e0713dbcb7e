/* ---- Chunks that `backtrail trace record` drains ----
 *
 * They are in System V shared memory, which needs no descriptor or path, and goes
 * away with its last user. internal/trace/record/arena_linux.go is the other side.
 * The arena has a few hundred chunks. The rest are in the annex, which a process maps
 * only when it needs them, since its address space may be limited.
 */

#define BTT_PROTOCOL 1
#define BTT_ARENA_CHUNK (32 * 1024)
/* The offsets in the arena of a word for each chunk, which says who holds it, and of the chunks. */
#define BTT_ARENA_STATES 4096
#define BTT_ARENA_CHUNKS (64 * 1024)
/* With so many full chunks we wake the recorder, or wait for it. */
#define BTT_BACKLOG_TO_WAKE 16
#define BTT_BACKLOG_TO_WAIT 512
/* How often to ask the recorder for a free chunk, while others are filling them. */
#define BTT_MAX_SYNCS 1000
/* Once there was none, new threads do not ask for this many nanoseconds. */
#define BTT_REFUSAL_LASTS 1000000000u
#define BTT_MREMAP_MAYMOVE 1
#define BTT_MAILBOXES 16

/* A chunk is free when neither side holds it. */
enum { BTT_HELD_BY_WRITER = 1, BTT_HELD_BY_RECORDER = 2 };

struct btt_arena {
    union {
        struct btt_header header;
        char block[BTT_BLOCK];
    } file;
    uint32_t protocol, chunks, paused;
    uint32_t lifeline; /* A segment that only the recorder holds, so it ends with it. */
    uint32_t wakeup;          /* A futex on which the recorder sleeps. */
    uint32_t backlog;         /* How many full chunks it has yet to read. */
    uint32_t asked, answered; /* Tickets: see btt_sync_with_recorder. */
    uint32_t pid_namespace; /* The recorder's; cleared by a process whose IDs mean nothing there. */
    uint32_t annex, annex_chunks; /* Its segment, and its size. */
    uint32_t starved; /* Asks the recorder to free the chunks of dead threads now. */
    uint32_t patching, selecting; /* What to ask the recorder for: see request.c. */
    uint32_t watching;            /* It sees each exec. */
    uint32_t requests[BTT_MAILBOXES];
    uint32_t could_not_read; /* Set by a process that has no safe way to: see patch/peek.c. */
};

static struct {
    char *memory; /* Only its first page is mapped while chunks is 0. */
    uint32_t chunks;
    uint64_t refused_at;
} btt_annex;

BT_PRIVATE uint32_t *btt_arena_states(void) { return (uint32_t *)(void *)((char *)btt.arena + BTT_ARENA_STATES); }

BTT_COLD uint32_t *btt_arena_state(const struct btt_chunk *chunk)
{
    uintptr_t index = ((uintptr_t)chunk - (uintptr_t)btt.arena - BTT_ARENA_CHUNKS) / BTT_ARENA_CHUNK;

    if (index >= btt.arena->chunks)
        index = btt.arena->chunks + ((uintptr_t)chunk - (uintptr_t)btt_annex.memory) / BTT_ARENA_CHUNK;
    return btt_arena_states() + index;
}

BTT_COLD void btt_wake_recorder(struct btt_arena *arena)
{
    if (!__sync_lock_test_and_set(&arena->wakeup, 1))
        syscall(SYS_futex, &arena->wakeup, BTT_FUTEX_WAKE, 1, NULL, NULL, 0);
}

BTT_COLD int btt_recorder_lives(const struct btt_arena *arena)
{
    struct shmid_ds status;

    return shmctl((int)arena->lifeline, IPC_STAT, &status) == 0 || errno == EACCES;
}

/* Waits a moment, and reports whether the recorder is still there. */
BTT_COLD int btt_yield_to_recorder(void)
{
    btt_wake_recorder(btt.arena);
    btt_sleep_briefly();
    if (!btt_recorder_lives(btt.arena))
        btt_fail(BTT_FLAG_WRITE_FAILED);
    return !btt.failed;
}

/* Waits until the recorder has seen all that was written before. */
BTT_COLD int btt_sync_with_recorder(void)
{
    uint32_t ticket = __sync_add_and_fetch(&btt.arena->asked, 1);

    while ((int32_t)(BTT_LOAD(btt.arena->answered) - ticket) < 0) {
        if (!btt_yield_to_recorder())
            return 0;
    }
    return 1;
}

BTT_COLD void btt_keep_out_of_cores(void *memory, size_t size)
{
#ifdef MADV_DONTDUMP
    madvise(memory, size, MADV_DONTDUMP);
#else
    (void)memory, (void)size;
#endif
}

/* Keeps one page of the annex. That can be grown later, when the process may have lost the right to attach it. */
BTT_COLD void btt_reserve_annex(void)
{
    size_t size = (size_t)btt.arena->annex_chunks * BTT_ARENA_CHUNK, page = (size_t)getpagesize();
    char *memory = size ? (char *)shmat((int)btt.arena->annex, NULL, 0) : (char *)MAP_FAILED;

    if (memory != MAP_FAILED) {
        munmap(memory + page, size - page);
        btt_keep_out_of_cores(btt_annex.memory = memory, page);
    }
}

/* Reports whether there are now more chunks to choose from. */
BTT_COLD int btt_map_annex(void)
{
    long memory;

    if (!btt_annex.memory)
        btt_reserve_annex();
    if (!btt_annex.memory || btt_annex.chunks)
        return 0;
    memory = syscall(SYS_mremap, btt_annex.memory, (size_t)getpagesize(), (size_t)btt.arena->annex_chunks * BTT_ARENA_CHUNK, BTT_MREMAP_MAYMOVE);
    if (memory == -1)
        return 0;
    btt_annex.memory = (char *)memory;
    btt_annex.chunks = btt.arena->annex_chunks;
    return 1;
}

BTT_COLD struct btt_chunk *btt_take_free_chunk(void)
{
    uint32_t *states = btt_arena_states(), own = btt.arena->chunks, i;

    for (i = 0; i < own + btt_annex.chunks; i++) {
        if (states[i] == 0 && __sync_bool_compare_and_swap(&states[i], 0, BTT_HELD_BY_WRITER)) {
            uintptr_t first = i < own ? (uintptr_t)btt.arena + BTT_ARENA_CHUNKS : (uintptr_t)btt_annex.memory - own * BTT_ARENA_CHUNK;
            struct btt_chunk *chunk = (struct btt_chunk *)(first + i * BTT_ARENA_CHUNK);

            memset(chunk, 0, sizeof *chunk);
            chunk->size = BT_LITTLE32(BTT_ARENA_CHUNK);
            return chunk;
        }
    }
    return NULL;
}

/* Returns NULL if the recorder is gone, or if living threads hold every chunk. */
BTT_COLD struct btt_chunk *btt_arena_take(int for_new_stream)
{
    struct btt_chunk *chunk;
    int32_t backlog;
    int syncs;

    while ((backlog = (int32_t)BTT_LOAD(btt.arena->backlog)) >= BTT_BACKLOG_TO_WAIT) {
        if (!btt_yield_to_recorder())
            return NULL;
    }
    if (backlog >= BTT_BACKLOG_TO_WAKE)
        btt_wake_recorder(btt.arena);
    for (syncs = 0; (chunk = btt_take_free_chunk()) == NULL; syncs++) {
        if (for_new_stream && btt_annex.refused_at && btt_nanoseconds() - btt_annex.refused_at < BTT_REFUSAL_LASTS)
            break;
        /* The recorder answers before it frees chunks, so only a second answer shows that there are none. */
        if (syncs >= 2 && btt_map_annex())
            continue;
        if (syncs >= (backlog > 0 ? BTT_MAX_SYNCS : 2)) {
            btt_annex.refused_at = btt_nanoseconds();
            break;
        }
        btt.arena->starved = 1;
        if (!btt_sync_with_recorder())
            break;
        backlog = (int32_t)BTT_LOAD(btt.arena->backlog);
    }
    return chunk;
}

/* The recorder frees the chunks of threads whose IDs are gone, so it must be able to trust them. */
BTT_COLD void btt_check_namespace(void)
{
    struct stat status;

    if (getppid() == 0 || (stat("/proc/self/ns/pid", &status) == 0 && (uint32_t)status.st_ino != btt.arena->pid_namespace))
        btt.arena->pid_namespace = 0;
}

BTT_COLD struct btt_arena *btt_attach_arena(int id)
{
    struct btt_arena *arena = (struct btt_arena *)shmat(id, NULL, 0);

    if (arena == (struct btt_arena *)-1)
        return NULL;
    if (memcmp(arena->file.header.magic, BTT_MAGIC, sizeof arena->file.header.magic) != 0 || arena->protocol != BTT_PROTOCOL) {
        shmdt(arena);
        return NULL;
    }
    return arena;
}

BTT_COLD void btt_open_arena(int id)
{
    struct btt_arena *arena = btt_attach_arena(id);

    if (!arena)
        return;
    btt_keep_out_of_cores(arena, BTT_ARENA_CHUNKS + (size_t)arena->chunks * BTT_ARENA_CHUNK);
    btt.arena = arena;
    btt.header = &arena->file.header;
    btt.paused = (int)arena->paused;
    btt_reserve_annex();
}

/* If a parent cleared the variables that make us record, the recorder has added two, the second
 * marked. The program must not see them. Some language runtimes look for the auxiliary vector
 * just after the environment, so the two words that come free become an entry of that, AT_IGNORE. */
BTT_COLD void btt_hide_added_variables(void)
{
    char **at = environ;

    while (at && *at && (strncmp(*at, "BACKTRAIL_RECORDER=", 19) != 0 || !strstr(*at, " added")))
        at++;
    if (!at || !*at || at == environ)
        return;
    while ((at[-1] = at[1]) != NULL)
        at++;
    at[0] = (char *)AT_IGNORE;
}
