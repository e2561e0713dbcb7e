/* ---- Questions for the recorder ----
 *
 * Each is in a shared segment of its own, whose ID goes into one of the arena's mailboxes. The recorder
 * writes its answer there. internal/trace/record/requests_linux.go is the other side. */

#define BTT_MAX_BUILD_ID 64

/* BTT_SELECT asks which of a module's functions to record. The last is for exec.c, and the rest for patch/loader.c. */
enum { BTT_SELECT = 1, BTT_PLAN, BTT_LINK, BTT_FAILED, BTT_UNFOLLOWED };

struct btt_request {
    uint32_t answered; /* A futex. */
    uint32_t segment, kind, pid, flags, module;
    uint32_t id_size, count;
    uint64_t size; /* That of the bytes that are to follow this. */
    uint64_t bias, end, base, low, high;
    uint8_t id[BTT_MAX_BUILD_ID];
    char path[BTT_PATH_MAX];
};

/* Returns an empty request or, given one that has been answered, a copy with room for the rest of its answer. */
BTT_COLD struct btt_request *btt_new_request(const struct btt_request *first)
{
    int segment = shmget(IPC_PRIVATE, sizeof *first + (first ? (size_t)first->size : 0), IPC_CREAT | 0600);
    struct btt_request *request = (struct btt_request *)shmat(segment, NULL, 0);

    shmctl(segment, IPC_RMID, NULL); /* Linux lets the recorder attach it while we have it. */
    if (request == (struct btt_request *)-1)
        return NULL;
    if (first)
        memcpy(request, first, sizeof *first);
    request->segment = (uint32_t)segment;
    request->pid = (uint32_t)getpid();
    return request;
}

/* Waits for the answer, and reports whether it came. The recorder could not attach the request of another user. */
BTT_COLD int btt_ask(struct btt_arena *arena, struct btt_request *request, uint32_t kind)
{
    const struct timespec patience = {0, 100000000};
    struct shmid_ds status;
    size_t i;

    if (shmctl((int)arena->lifeline, IPC_STAT, &status) != 0 || status.shm_perm.uid != geteuid())
        return 0;
    request->answered = 0;
    request->kind = kind;
    for (i = 0; !__sync_bool_compare_and_swap(&arena->requests[i % BTT_MAILBOXES], 0, request->segment + 1); i++) {
        if (i >= BTT_MAILBOXES)
            btt_sleep_briefly();
        if (!btt_recorder_lives(arena))
            return 0;
    }
    while (!BTT_LOAD(request->answered) && btt_recorder_lives(arena)) {
        btt_wake_recorder(arena);
        syscall(SYS_futex, &request->answered, BTT_FUTEX_WAIT, 0, &patience, NULL, 0);
    }
    return BTT_LOAD(request->answered) != 0;
}

/* The answer's flags say whether a function is recorded, unless its address is among the sorted ones that follow. */
BTT_COLD struct btt_request *btt_ask_selection(uint32_t module)
{
    struct btt_request *first = btt_new_request(NULL), *whole = NULL;

    if (!first)
        return NULL;
    first->module = module;
    if (btt_ask(btt.arena, first, BTT_SELECT) && (whole = btt_new_request(first)) != NULL && !btt_ask(btt.arena, whole, BTT_SELECT)) {
        shmdt(whole);
        whole = NULL;
    }
    shmdt(first);
    return whole;
}

BTT_COLD int btt_selects(const struct btt_request *selection, uint64_t function)
{
    const uint64_t *exceptions = (const uint64_t *)(selection + 1);
    size_t low = 0, high = selection->count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (exceptions[middle] == function)
            return !selection->flags;
        if (exceptions[middle] < function)
            low = middle + 1;
        else
            high = middle;
    }
    return (int)selection->flags;
}
