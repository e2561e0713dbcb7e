/* ---- Recording a call's arguments and result ----
 *
 * Each is an event of its own, just after the call's entry or just before its return. A call with a result to
 * come is awaited, and has a note of how to record it: it may return through another function, by a tail call. */

struct btt_note {
    const struct btt_values *values;
    uintptr_t slot, kept;
};

/* In a function with hooks, a probe runs before the entry hook, and leaves the arguments here for that. */
#define BTT_MAX_RECORD (8u << 10)
struct btt_waiting {
    uintptr_t function, return_address; /* The function is 0 if nothing waits. */
    struct btt_note note;
    size_t size;
    uint8_t event[BTT_RECORD_HEAD + BTT_MAX_RECORD];
};

/* What becomes of a try to write values. Each has unclaimed the writer. */
enum btt_outcome { BTT_DONE, BTT_TRY_AGAIN, BTT_NEEDS_ROOM, BTT_NEEDS_NOTES };

BT_INLINE enum btt_outcome btt_give_up(struct btt_writer *writer, uintptr_t sp, enum btt_outcome why)
{
    return btt_unclaim(writer, sp) || why != BTT_DONE ? why : BTT_TRY_AGAIN;
}

/* Reports whether some bytes fit, and one more event. */
BT_INLINE int btt_has_room_for(const struct btt_writer *writer, size_t size) { return (uintptr_t)writer->cursor + size < (uintptr_t)writer->room_end; }

/* Makes sure that the top call can have a note, and that some bytes fit. Otherwise it gives up. */
BT_INLINE enum btt_outcome btt_check_room(const struct btt_thread *thread, struct btt_writer *writer, uintptr_t sp, size_t size)
{
    if (BTT_RARELY(*writer->mode == BTT_STOPPED))
        return btt_give_up(writer, sp, BTT_TRY_AGAIN);
    if (BTT_RARELY((size_t)(writer->top - thread->bottom) >= thread->note_count))
        return btt_give_up(writer, sp, BTT_NEEDS_NOTES);
    if (BTT_RARELY(!btt_has_room_for(writer, size)))
        return btt_give_up(writer, sp, BTT_NEEDS_ROOM);
    return BTT_DONE;
}

/* Moves on to the next chunk, though this one may have room for smaller events. */
BTT_COLD int btt_skip_to_next_chunk(void)
{
    struct btt_critical section;
    int ready;

    btt_enter_critical(&section);
    btt_lock();
    if (section.task->thread->writer->room_end)
        section.task->thread->writer->room_end = section.task->thread->writer->cursor;
    ready = btt_prepare_writer_locked(section.task, 1);
    btt_unlock();
    btt_leave_critical(&section);
    return ready;
}

/* An interrupted hook may still use the old notes, so they stay mapped. */
BTT_COLD int btt_grow_notes(struct btt_thread *thread)
{
    size_t count = 4 * ((size_t)(thread->writer->top - thread->bottom) + BTT_FIRST_CALLS);
    struct btt_critical section;
    struct btt_note *notes;

    btt_enter_critical(&section);
    if (!thread->waiting)
        thread->waiting = (struct btt_waiting *)btt_allocate(sizeof *thread->waiting);
    if ((notes = thread->waiting ? (struct btt_note *)btt_allocate(count * sizeof *notes) : NULL) != NULL) {
        if (thread->notes)
            memcpy(notes, thread->notes, thread->note_count * sizeof *notes);
        thread->notes = notes;
        thread->note_count = count;
    }
    btt_leave_critical(&section);
    return notes != NULL;
}

typedef enum btt_outcome btt_values_job(struct btt_thread *thread, struct btt_writer *writer, uintptr_t sp, const void *data);

/* Does a job, with whatever it needs. This may call the C library. */
BT_PRIVATE void btt_write_slowly(btt_values_job *job, uintptr_t sp, const void *data)
{
    struct btt_thread *thread;
    struct btt_writer *writer;

    while ((writer = btt_claim_slowly(sp, &thread)) != NULL) {
        enum btt_outcome outcome = job(thread, writer, sp, data);

        if (outcome == BTT_DONE || (outcome == BTT_NEEDS_ROOM && !btt_skip_to_next_chunk()) || (outcome == BTT_NEEDS_NOTES && !btt_grow_notes(thread)))
            break;
    }
}

#define BTT_NOTE(thread, call) (&(thread)->notes[(call) - (thread)->bottom])
#define BTT_STATE_FOR(values) ((values)->result.layout ? BTT_AWAITED : 0)

BT_INLINE enum btt_outcome btt_commit_record(struct btt_writer *writer, uintptr_t sp, uint8_t *end)
{
    return btt_commit(writer, sp, writer->top, 1, end, writer->ticks) ? BTT_DONE : BTT_TRY_AGAIN;
}

/* ---- Arguments ---- */

BT_PRIVATE enum btt_outcome btt_write_arguments(struct btt_thread *thread, struct btt_writer *writer, uintptr_t sp, const void *data)
{
    const struct btt_scene *scene = (const struct btt_scene *)data;
    const struct btt_values *values = BTT_VALUES(scene->point);
    struct btt_call *top = writer->top;
    enum btt_outcome outcome;
    struct btt_note *note;
    uint8_t *end;

    if (top->slot != BTT_SLOT(scene->frame, scene->point) || top->function != scene->point->function || !(top->state & BTT_RECORDED))
        return btt_give_up(writer, sp, BTT_DONE);
    if ((outcome = btt_check_room(thread, writer, sp, values->arguments.room)) != BTT_DONE)
        return outcome;
    note = BTT_NOTE(thread, top);
    note->values = values;
    end = btt_run_steps(thread, scene, values, 0, &note->kept, writer->cursor);
    top->state |= BTT_STATE_FOR(values);
    return btt_commit_record(writer, sp, end);
}

BT_PRIVATE enum btt_outcome btt_leave_arguments(struct btt_thread *thread, struct btt_writer *writer, uintptr_t sp, const void *data)
{
    const struct btt_scene *scene = (const struct btt_scene *)data;
    struct btt_waiting *waiting = thread->waiting;

    if (!waiting)
        return btt_give_up(writer, sp, BTT_NEEDS_NOTES);
    waiting->note.values = BTT_VALUES(scene->point);
    waiting->size = (size_t)(btt_run_steps(thread, scene, waiting->note.values, 0, &waiting->note.kept, waiting->event) - waiting->event);
    /* A call whose return a probe may miss must end at its exit hook. */
    waiting->note.slot = scene->point->flags & BTT_POINT_INEXACT ? 0 : BTT_FRAME_SLOT(scene->frame);
    waiting->return_address = BTT_FRAME_RETURN(scene->frame);
    waiting->function = scene->point->function;
    return btt_give_up(writer, sp, BTT_DONE);
}

struct btt_values_errand {
    btt_values_job *job;
    struct btt_scene scene;
};

BT_PRIVATE void btt_values_aside(void *data)
{
    const struct btt_values_errand *errand = (const struct btt_values_errand *)data;

    btt_write_slowly(errand->job, (uintptr_t)errand->scene.frame, &errand->scene);
}

BT_INLINE int btt_can_run_quickly(const struct btt_program *program) { return BTT_SYSCALLS_KEEP_VECTORS || !program->reads_memory; }

BT_INLINE void btt_take_arguments(btt_values_job *job, const struct btt_frame *frame, const struct btt_point *point)
{
    const struct btt_program *program = &BTT_VALUES(point)->arguments;
    struct btt_writer *writer = btt_local.quick;
    struct btt_values_errand errand;

    errand.job = job;
    errand.scene.frame = frame;
    errand.scene.point = point;
    if (program->uses_vectors)
        btt_copy_vectors(errand.scene.vectors);
    if (!btt_can_run_quickly(program) || !btt_claim(writer, (uintptr_t)frame) ||
        job(btt_local.owner.thread, writer, (uintptr_t)frame, &errand.scene) != BTT_DONE)
        btt_aside(btt_values_aside, &errand);
}

BT_PRIVATE BT_NOINLINE __attribute__((flatten)) void btt_record_arguments(const struct btt_frame *frame, const struct btt_point *point)
{
    btt_take_arguments(btt_write_arguments, frame, point);
}

/* ---- Results ---- */

/* A probe at a tail call comes too early for the result. */
#define BTT_SEES_RESULT(point) (!(point)->from || (point)->flags & BTT_POINT_IMPORTED)

BT_PRIVATE enum btt_outcome btt_write_result(struct btt_thread *thread, struct btt_writer *writer, uintptr_t sp, const void *data)
{
    const struct btt_scene *scene = (const struct btt_scene *)data;
    struct btt_note *note = BTT_NOTE(thread, writer->top);
    enum btt_outcome outcome;

    if (!(writer->top->state & BTT_RECORDED) || !BTT_SEES_RESULT(scene->point))
        return btt_give_up(writer, sp, BTT_DONE);
    if ((outcome = btt_check_room(thread, writer, sp, note->values->result.room)) != BTT_DONE)
        return outcome;
    return btt_commit_record(writer, sp, btt_run_steps(thread, scene, note->values, 1, &note->kept, writer->cursor));
}

/* Records the result of the top call, if that is returning and awaited. Reports whether it has. */
BT_PRIVATE BT_NOINLINE __attribute__((flatten)) int btt_record_result(const struct btt_frame *frame, const struct btt_point *point)
{
    struct btt_writer *writer = btt_local.quick;
    struct btt_thread *thread = btt_local.owner.thread;
    const struct btt_program *program;
    struct btt_scene scene;

    if (!btt_claim(writer, (uintptr_t)frame))
        return 0;
    if (!(writer->top->state & BTT_AWAITED) || writer->top->slot != BTT_SLOT(frame, point) ||
        !btt_can_run_quickly(program = &BTT_NOTE(thread, writer->top)->values->result)) {
        btt_unclaim(writer, (uintptr_t)frame);
        return 0;
    }
    scene.frame = frame;
    scene.point = point;
    if (program->uses_vectors)
        btt_copy_vectors(scene.vectors);
    if (btt_write_result(thread, writer, (uintptr_t)frame, &scene) != BTT_DONE)
        return 0;
    thread->writer->top->state &= ~(uintptr_t)BTT_AWAITED;
    return 1;
}

/* ---- Functions with hooks ---- */

BTT_FROM_ASSEMBLY void btt_probe_arguments(struct btt_frame *frame, const struct btt_point *point)
{
    btt_take_arguments(btt_leave_arguments, frame, point);
}

BTT_ENTRY(btt_arguments_entry, btt_probe_arguments);

BT_PRIVATE int btt_arguments_wait_for(const struct btt_thread *thread, const struct btt_call *call)
{
    const struct btt_waiting *waiting = thread->waiting;

    return waiting && waiting->function == call->function && ((waiting->return_address ^ call->return_address) & BTT_ADDRESS_BITS) == 0;
}

BT_PRIVATE enum btt_outcome btt_write_waiting(struct btt_thread *thread, struct btt_writer *writer, uintptr_t sp, const void *call)
{
    const struct btt_waiting *waiting = thread->waiting;
    enum btt_outcome outcome;

    if (!btt_arguments_wait_for(thread, (const struct btt_call *)call) || !(writer->top->state & BTT_RECORDED))
        return btt_give_up(writer, sp, BTT_DONE);
    if ((outcome = btt_check_room(thread, writer, sp, waiting->size)) != BTT_DONE)
        return outcome;
    memcpy(writer->cursor, waiting->event, waiting->size);
    *BTT_NOTE(thread, writer->top) = waiting->note;
    if (waiting->note.slot && waiting->note.values->result.layout)
        writer->top->state |= BTT_AWAITED;
    return btt_commit_record(writer, sp, writer->cursor + waiting->size);
}

BT_PRIVATE void btt_adopt_arguments(struct btt_thread *thread, const struct btt_call *call)
{
    if (btt_arguments_wait_for(thread, call)) {
        btt_write_slowly(btt_write_waiting, call->sp, call);
        thread->waiting->function = 0;
    }
}

BT_PRIVATE void btt_hand_to_probe(const struct btt_thread *thread, struct btt_call *call)
{
    call->sp = call->slot = BTT_NOTE(thread, call)->slot;
    call->state = (call->state & (BTT_RECORDED | BTT_AWAITED)) | BTT_PROBED;
}
