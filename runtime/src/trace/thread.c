/* ---- A thread's writer: its start, replacement and end ---- */

#define BTT_FIRST_CALLS 256

/* What the C++ library, if there is one, keeps for each thread: see the Itanium C++ ABI, 2.2.2. */
struct btt_exceptions {
    void *caught;
    unsigned uncaught;
};

extern struct btt_exceptions *btt_exception_globals(void) __asm__("__cxa_get_globals") __attribute__((weak));

BT_PRIVATE void btt_watch_thread(struct btt_thread *thread);

/* Gives a writer a stack with room for more calls. An interrupted hook may still
 * use the old one, so that stays mapped. */
BTT_COLD int btt_grow_stack(struct btt_thread *thread, struct btt_writer *writer)
{
    size_t depth = (size_t)(writer->top - thread->bottom), size = depth ? 4 * depth : BTT_FIRST_CALLS;
    struct btt_call *calls = (struct btt_call *)btt_allocate(size * sizeof *calls);

    if (!calls)
        return 0;
    /* Hooks look one call below the top and two above it. */
    calls[0].slot = calls[1].slot = calls[1].sp = UINTPTR_MAX;
    if (depth)
        memcpy(calls + 2, thread->bottom + 1, depth * sizeof *calls);
    thread->bottom = calls + 1;
    writer->top = thread->bottom + depth;
    writer->limit = calls + size - 2;
    return 1;
}

BTT_COLD struct btt_thread *btt_new_thread(int is_guest)
{
    struct btt_thread *thread = btt.free_threads;

    if (thread) {
        btt.free_threads = thread->next_free;
    } else {
        thread = (struct btt_thread *)btt_allocate(sizeof *thread);
        if (!thread || !btt_grow_stack(thread, thread->writer = thread->writers))
            return NULL;
        thread->next = btt_root.threads;
        btt_root.threads = thread;
    }
    thread->process = thread->destructor_rounds = 0;
    thread->alternate_size = 0;
    thread->writer->top = thread->bottom;
    thread->bottom[1].function = 0;
    thread->exceptions = btt_exception_globals && !is_guest ? &btt_exception_globals()->uncaught : &btt_no_exceptions;
    if (!is_guest)
        btt_watch_thread(thread);
    return thread;
}

/* Keeps the open calls, but out of the trace: their exits will not be written. */
BTT_COLD void btt_unrecord_open_calls(struct btt_thread *thread)
{
    struct btt_call *call;

    for (call = thread->writer->top; call > thread->bottom; call--)
        call->state &= ~(uintptr_t)BTT_RECORDED;
}

BTT_COLD void btt_close_chunk(struct btt_writer *writer)
{
    if (writer->chunk) {
        if (writer->room_end)
            btt_seal_chunk(writer->chunk, writer->cursor);
        btt_release_chunk(writer->chunk);
    }
    writer->chunk = NULL;
    writer->cursor = writer->room_end = NULL;
}

/* Moves the thread on from a writer that an interrupted hook is using. If all the others
 * are in use too, the oldest is taken: a siglongjmp must have abandoned its hook. */
BTT_COLD void btt_replace_writer(struct btt_thread *thread)
{
    struct btt_writer *old = thread->writer, *writer = NULL;
    int finished = old->busy & 1; /* The interrupted hook's work counts, and next_* hold its result. */
    size_t i;

    for (i = 1; i < BTT_WRITERS; i++) {
        struct btt_writer *other = &thread->writers[((size_t)(old - thread->writers) + i) % BTT_WRITERS];

        if (!other->busy && !other->revoked) {
            btt_close_chunk(other);
            writer = writer ? writer : other;
        }
    }
    if (!writer)
        writer = &thread->writers[(size_t)(old - thread->writers + 1) % BTT_WRITERS];
    btt_close_chunk(writer);
    writer->busy = writer->revoked = 0;
    writer->top = finished ? old->next_top : old->top;
    writer->ticks = finished ? old->next_ticks : old->ticks;
    writer->limit = old->limit;
    if (!finished)
        old->revoked = old->busy;
    if (old->room_end)
        btt_seal_chunk(old->chunk, finished ? old->next_cursor : old->cursor);
    btt_stop_writer(old);
    thread->stream.next_size = 0;
    thread->writer = writer;
}

BTT_COLD void btt_free_thread(struct btt_task *task)
{
    struct btt_thread *thread = task->thread;
    size_t i;

    for (i = 0; i < BTT_WRITERS; i++) {
        btt_close_chunk(&thread->writers[i]);
        thread->writers[i].busy = thread->writers[i].revoked = 0;
    }
    thread->id = 0;
    thread->next_free = btt.free_threads;
    btt.free_threads = thread;
    task->thread = NULL;
}

/* Nothing tells us when a guest ends, so we look. */
BTT_COLD void btt_forget_ended_guests(void)
{
    struct btt_guest *guest;
    size_t i;

    for (guest = btt_guests; btt_local.guests && guest < btt_guests + BTT_MAX_GUESTS; guest++) {
        if (guest->host != &btt_local || kill((pid_t)guest->id, 0) == 0 || errno != ESRCH)
            continue;
        if (guest->task.thread) {
            for (i = 0; i < BTT_WRITERS && btt.arena; i++)
                guest->task.thread->writers[i].chunk = NULL; /* The recorder takes back those of the dead. */
            btt_free_thread(&guest->task);
        }
        guest->host = NULL;
        guest->task.critical = 0;
        BTT_STORE(guest->id, 0);
        __sync_fetch_and_sub(&btt_local.guests, 1);
    }
}

#define BTT_HAS_ROOM(writer) ((uintptr_t)(writer)->cursor < (uintptr_t)(writer)->room_end)

BTT_COLD void btt_next_chunk(struct btt_thread *thread)
{
    struct btt_writer *writer = thread->writer;

    btt_close_chunk(writer);
    btt_refine_clock();
    btt_forget_ended_guests();
    writer->chunk = btt_take_chunk(&thread->stream, BTT_EVENTS, (uint32_t)thread->id, BTT_MAX_EVENT);
    if (!writer->chunk) {
        if (!btt.failed)
            btt_flag(BTT_FLAG_OVERRUN);
        thread->starved = 1;
        btt_unrecord_open_calls(thread);
        return;
    }
    writer->cursor = BTT_BYTES(writer->chunk);
    writer->room_end = (uint8_t *)writer->chunk + BT_LITTLE32(writer->chunk->size) - BTT_MAX_EVENT;
}

BTT_COLD int btt_prepare_writer_locked(struct btt_task *task, int needs_room)
{
    struct btt_thread *thread = task->thread;
    int is_guest = task != &btt_local.owner;
    struct btt_writer *writer;

    if (!thread && !(thread = task->thread = btt_new_thread(is_guest)))
        return 0;
    if (thread->writer->busy)
        btt_replace_writer(thread);
    writer = thread->writer;
    if (thread->process != btt.process) { /* A new thread, or the one that forked. */
        if (!is_guest)
            btt_local.guests = 0;
        thread->id = btt_task_id();
        BTT_STORE(thread->process, btt.process);
        thread->starved = 0;
        thread->verified_sp = 0;
        memset(&thread->stream, 0, sizeof thread->stream);
        writer->ticks = 0;
        btt_unrecord_open_calls(thread);
    }
    if (needs_room && !BTT_HAS_ROOM(writer) && !thread->starved)
        btt_next_chunk(thread);
    writer->mode = thread->starved ? &btt.page->starved_mode : &btt.page->mode;
    writer->exceptions = thread->exceptions;
    return writer->top < writer->limit || btt_grow_stack(thread, writer);
}

/* Gives the task a writer that is not in use, has room for a call and, if asked, for an event. Reports whether it could. */
BTT_COLD int btt_prepare_writer(int needs_room)
{
    struct btt_critical section;
    int ready = 0;

    btt_enter_critical(&section);
    if (btt_started()) {
        btt_lock();
        if (!(ready = btt_prepare_writer_locked(section.task, needs_room)))
            btt_fail(BTT_FLAG_OVERRUN);
        btt_unlock();
    }
    btt_leave_critical(&section);
    return ready;
}

#if BT_THREADS

/* POSIX runs a key's destructor in at least this many rounds. */
#define BTT_DESTRUCTOR_ROUNDS 4

static pthread_key_t btt_key;
static int btt_has_key;

BTT_COLD void btt_end_thread(void)
{
    struct btt_task *task = btt_self();
    struct btt_thread *thread = task->thread;
    struct btt_writer *writer;

    if (!thread)
        return;
    btt_prepare_writer_locked(task, thread->process == btt.process && thread->stream.id);
    writer = thread->writer;
    if (BTT_HAS_ROOM(writer)) {
        writer->cursor = btt_put_number(btt_put_number(btt_put_number(writer->cursor, btt_ticks_since(writer->ticks) << 1 | 1), 0), 0);
        btt_name_chunk(writer->chunk);
    }
    btt_free_thread(task);
}

/* Waits for the last round, since other destructors may be instrumented. */
BT_PRIVATE void btt_thread_destructor(void *data)
{
    struct btt_thread *thread = (struct btt_thread *)data;

    /* The C++ library may free its count in any round. */
    thread->writer->exceptions = thread->exceptions = &btt_no_exceptions;
    if (++thread->destructor_rounds < BTT_DESTRUCTOR_ROUNDS)
        pthread_setspecific(btt_key, thread);
    else
        btt_if_started(btt_end_thread);
}

BT_PRIVATE void btt_prepare_threads(void)
{
    btt_has_key = BTT_LINKED(pthread_key_create) && pthread_key_create(&btt_key, btt_thread_destructor) == 0;
}

BT_PRIVATE void btt_watch_thread(struct btt_thread *thread)
{
    if (btt_has_key)
        pthread_setspecific(btt_key, thread);
}

#else

BT_PRIVATE void btt_prepare_threads(void) {}
BT_PRIVATE void btt_watch_thread(struct btt_thread *thread) { (void)thread; }

#endif
