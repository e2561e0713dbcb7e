/* ---- The hooks that end calls ---- */

/* Makes the top call wait for the one that it jumps to, if it can. */
BT_INLINE int btt_mark_jump(struct btt_call *top, const struct btt_point *point)
{
    if ((top->state & BTT_CHAIN) == BTT_CHAIN)
        return 0;
    top->state |= BTT_JUMPED;
    BTT_FENCE();
    top->hook = point->function;
    top->return_address = point->from;
    return 1;
}

/* Ends the chain that has the probe's slot or, for a jump, lets it go on. Reports whether that is done. */
BT_INLINE int btt_leave_quickly(const struct btt_frame *frame, const struct btt_point *point, int jumps)
{
    struct btt_writer *writer = btt_local.quick;
    uintptr_t sp = (uintptr_t)frame, slot = BTT_SLOT(frame, point);

    while (btt_claim(writer, sp)) {
        struct btt_call *top = writer->top;
        uintptr_t state = top->state;
        uint64_t now;
        uint8_t *end;

        /* The call began before the trace did, or a switch of stacks has ended it. */
        if (BTT_RARELY(top->slot != slot))
            return btt_unclaim(writer, sp) && top->slot > slot && !btt_local.owner.thread->alternate_size;
        if (jumps && btt_mark_jump(top, point))
            return btt_unclaim(writer, sp);
        if (BTT_RARELY(state & BTT_AWAITED)) {
            btt_unclaim(writer, sp);
            break;
        } else if (BTT_RARELY(!(state & BTT_RECORDED))) {
            if (!btt_commit_silently(writer, sp, top - 1))
                break;
        } else if (!(end = btt_begin_event(writer, writer->cursor, 0, &now))) {
            btt_unclaim(writer, sp);
            break;
        } else if (BTT_RARELY(!btt_commit(writer, sp, top - 1, 1, end, now))) {
            break;
        }
        if (!(state & BTT_CHAIN))
            return 1;
    }
    return 0;
}

BT_PRIVATE void btt_leave_aside(const struct btt_scene *visit, int jumps)
{
    uintptr_t sp = (uintptr_t)visit->frame, slot = BTT_SLOT(visit->frame, visit->point);
    struct btt_thread *thread;
    struct btt_writer *writer;

    while ((writer = btt_claim_slowly(sp, &thread)) != NULL) {
        struct btt_call *call = btt_off_signal_stack(thread, writer->top, slot);

        while (call->slot < slot)
            call--;
        if (call->slot == slot && call != writer->top) {
            btt_end_calls(writer, sp, call, 1);
        } else if (call->slot != slot || (jumps && btt_mark_jump(call, visit->point))) {
            btt_unclaim(writer, sp);
            break;
        } else if (call->state & BTT_AWAITED) {
            call->state &= ~(uintptr_t)BTT_AWAITED;
            btt_unclaim(writer, sp);
            btt_write_slowly(btt_write_result, sp, visit);
        } else {
            btt_end_calls(writer, sp, call - 1, 0);
        }
    }
}

BT_PRIVATE void btt_exit_aside(void *visit) { btt_leave_aside((const struct btt_scene *)visit, 0); }
BT_PRIVATE void btt_jump_aside(void *visit) { btt_leave_aside((const struct btt_scene *)visit, 1); }

BT_PRIVATE BT_NOINLINE void btt_leave_again(const struct btt_frame *frame, const struct btt_point *point, int jumps)
{
    struct btt_scene visit;

    while ((!jumps && btt_record_result(frame, point)) || btt_end_inexact_call(BTT_SLOT(frame, point))) {
        if (btt_leave_quickly(frame, point, jumps))
            return;
    }
    visit.frame = frame;
    visit.point = point;
    btt_copy_vectors(visit.vectors);
    btt_aside(jumps ? btt_jump_aside : btt_exit_aside, &visit);
}

BTT_FROM_ASSEMBLY BT_NOINLINE void btt_probe_exit(struct btt_frame *frame, const struct btt_point *point)
{
    if (BTT_RARELY(!btt_leave_quickly(frame, point, 0)))
        btt_leave_again(frame, point, 0);
}

/* Records a simple result together with the return, if the call is the probe's own and all of its chain. */
BT_INLINE int btt_return_quickly(const struct btt_frame *frame, const struct btt_point *point)
{
    const struct btt_values *values = BTT_VALUES(point);
    struct btt_writer *writer = btt_local.quick;
    uintptr_t sp = (uintptr_t)frame;
    struct btt_call *top;
    uint64_t now;
    uint8_t *end;

    if (!values->result.head_size || !btt_claim(writer, sp))
        return 0;
    top = writer->top;
    if (BTT_RARELY(top->slot != BTT_SLOT(frame, point) || top->function != point->function ||
                   (top->state & (BTT_RECORDED | BTT_AWAITED | BTT_CHAIN)) != (BTT_RECORDED | BTT_STATE_FOR(values)) ||
                   *writer->mode == BTT_STOPPED || !btt_has_room_for(writer, values->result.room) ||
                   !(end = btt_begin_event(writer, btt_record_registers(frame, values, 1, writer->cursor), 0, &now)))) {
        btt_unclaim(writer, sp);
        return 0;
    }
    return btt_commit(writer, sp, top - 1, 1, end, now);
}

BTT_FROM_ASSEMBLY void btt_probe_exit_values(struct btt_frame *frame, const struct btt_point *point)
{
    if (BTT_RARELY(!btt_return_quickly(frame, point))) {
        btt_record_result(frame, point);
        btt_probe_exit(frame, point);
    }
}

BTT_FROM_ASSEMBLY void btt_probe_tail(struct btt_frame *frame, const struct btt_point *point)
{
    if (BTT_RARELY(!btt_leave_quickly(frame, point, 1)))
        btt_leave_again(frame, point, 1);
}

/* ---- Coming back from a library ----
 *
 * Jumps may lead to a return address too, and longjmp does. So the probe there ends only a call that was to return there. */

BT_PRIVATE void btt_returned_aside(void *data)
{
    const struct btt_scene *visit = (const struct btt_scene *)data;
    uintptr_t sp = (uintptr_t)visit->frame, slot = BTT_SLOT(visit->frame, visit->point);
    struct btt_thread *thread;
    struct btt_writer *writer = btt_claim_slowly(sp, &thread);
    const struct btt_call *call;

    if (!writer)
        return;
    for (call = btt_off_signal_stack(thread, writer->top, slot); call->slot < slot;)
        call--;
    btt_unclaim(writer, sp);
    if (call->slot == slot && call->return_address == visit->point->from)
        btt_leave_aside(visit, 0);
}

BTT_FROM_ASSEMBLY void btt_probe_returned(struct btt_frame *frame, const struct btt_point *point)
{
    const struct btt_writer *writer = btt_local.quick;
    struct btt_scene visit;

    if (writer && !writer->busy && writer->top->slot >= BTT_SLOT(frame, point) && !btt_local.owner.thread->alternate_size) {
        if (writer->top->slot == BTT_SLOT(frame, point) && writer->top->return_address == point->from)
            btt_probe_exit(frame, point);
        return;
    }
    visit.frame = frame;
    visit.point = point;
    btt_copy_vectors(visit.vectors);
    btt_aside(btt_returned_aside, &visit);
}

/* ---- Resuming after an exception or a longjmp ---- */

BT_PRIVATE void btt_resume_aside(void *frame)
{
    struct btt_thread *thread;
    struct btt_writer *writer;
    struct btt_call here, *open;

    here.sp = here.slot = BTT_FRAME_SP((struct btt_frame *)frame);
    while ((writer = btt_claim_slowly((uintptr_t)frame, &thread)) != NULL) {
        if ((open = btt_call_above(thread, writer->top, &here)) == writer->top) {
            btt_unclaim(writer, (uintptr_t)frame);
            break;
        }
        btt_end_calls(writer, (uintptr_t)frame, open, 1);
    }
}

BTT_FROM_ASSEMBLY void btt_probe_resume(struct btt_frame *frame, const struct btt_point *point)
{
    const struct btt_writer *writer = btt_local.quick;

    (void)point;
    if (!writer || writer->busy || writer->top->slot < BTT_FRAME_SP(frame) || btt_local.owner.thread->alternate_size)
        btt_aside(btt_resume_aside, frame);
}

BTT_ENTRY(btt_returned_entry, btt_probe_returned);
BTT_ENTRY(btt_resume_entry, btt_probe_resume);
BTT_ENTRY(btt_exit_entry, btt_probe_exit);
BTT_ENTRY(btt_tail_entry, btt_probe_tail);
BTT_ENTRY(btt_exit_values_entry, btt_probe_exit_values);
