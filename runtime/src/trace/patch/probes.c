/* ---- The hooks that probes call ----
 *
 * A probe runs before its function has a frame or after it has given it up, so it knows the call's slot
 * exactly. A function that jumps to another lends it its slot: the two make a chain, which ends as one. */

/* More bits of a call's state. One that has jumped has the target for its hook, and the jump for its return address. */
#define BTT_INEXACT 0x40000000u
#define BTT_JUMPED 0x20000000u
#define BTT_IMPORTED 0x10000000u
/* This counts the calls before it in its chain. In a full one, each further call takes the place of the last. */
#define BTT_CHAIN 0x0f000000u
#define BTT_CHAIN_STEP 0x01000000u

/* The C library's clone calls a new task's function from no further in than this. */
#define BTT_CLONE_SIZE 256

/* Set if btt_ticks runs only code that keeps the vector registers. */
static int btt_clock_is_plain;

/* Begins an event at a place in the writer's chunk, unless that takes the slow way. */
BT_INLINE uint8_t *btt_begin_event(struct btt_writer *writer, uint8_t *at, uint32_t has_more, uint64_t *now)
{
    uint32_t mode = *writer->mode;
    uint64_t elapsed;

    if (BTT_RARELY(!BTT_HAS_ROOM(writer)))
        return NULL;
    if (!BTT_RARELY(mode != BTT_QUICK)) {
        *now = BTT_COUNTER();
        if (!BTT_RARELY((elapsed = *now - writer->ticks) >= BTT_SHORT_TIME))
            return btt_put_short_number(at, (uint32_t)elapsed << 1 | has_more);
    }
    if (mode == BTT_STOPPED || !btt_clock_is_plain)
        return NULL;
    elapsed = btt_ticks_since(writer->ticks);
    *now = writer->ticks + elapsed;
    return btt_put_number(at, elapsed << 1 | has_more);
}

/* Reports whether a call has been seen to end, by another call from its caller having taken its slot. That is
 * read only if it is in the page of the new one: a stack further up may have been freed. */
BT_INLINE int btt_was_overwritten(const struct btt_call *top, uintptr_t slot)
{
    return BTT_SLOTS_ARE_FILLED && (top->slot ^ slot) < BTT_SMALLEST_PAGE && BTT_RARELY(BTT_AT(top->slot) != top->return_address) &&
           (top->state & (BTT_PROBED | BTT_JUMPED)) == BTT_PROBED &&
           (top->state & BTT_INEXACT || btt_may_share_function(BTT_AT(top->slot), top->return_address));
}

/* A library call that a callback makes last returns into the library that called that, where there is no probe. */
#define BTT_IS_DOUBTFUL(call) (((call)->state & (BTT_IMPORTED | BTT_INEXACT)) == (BTT_IMPORTED | BTT_INEXACT))

/* Reports whether such a call may be the one that makes a call below it. */
BT_PRIVATE int btt_may_call_back(const struct btt_thread *thread, struct btt_call *call)
{
    uintptr_t held = 0;

    if (btt_module_at(call->return_address) != btt_module_at(call->function))
        return BTT_SLOTS_ARE_FILLED && btt_peek(thread, (uint8_t *)&held, call->slot, sizeof held, 0) && held == call->return_address;
    call->state &= ~(uintptr_t)BTT_INEXACT;
    return 1;
}

/* A library's function has no probe to say that it jumps, as it may to a callback. Then the return address is the same. */
BT_INLINE int btt_has_jumped_to(const struct btt_call *top, const struct btt_call *call)
{
    return top->slot == call->slot && (top->state & BTT_JUMPED ? top->hook == call->function
                                                               : top->state & ~call->state & BTT_IMPORTED && top->return_address == call->return_address);
}

/* Describes the call that a probe begins. Its return address is for now the one that names its site. */
BT_INLINE void btt_describe_call(struct btt_call *call, const struct btt_frame *frame, const struct btt_point *point)
{
    call->function = call->hook = point->function;
    call->return_address = point->from ? point->from : BTT_FRAME_RETURN(frame);
    call->sp = call->slot = BTT_SLOT(frame, point);
    call->state = BTT_PROBED | (point->flags & BTT_POINT_INEXACT ? BTT_INEXACT : 0) | (point->flags & BTT_POINT_IMPORTED ? BTT_IMPORTED : 0);
}

BT_INLINE struct btt_call *btt_fill_probed_call(struct btt_writer *writer, const struct btt_call *from, uintptr_t state)
{
    struct btt_call *call = writer->top + 1;

    call->function = call->hook = from->function;
    call->return_address = from->return_address;
    call->sp = call->slot = from->slot;
    call->state = from->state | state;
    return call;
}

/* Ends the top call and its chain, if its exit may have gone unseen and it lies below a limit. Reports whether to look again. */
BT_PRIVATE BT_NOINLINE int btt_end_inexact_call(uintptr_t limit)
{
    struct btt_writer *writer = btt_local.quick;
    uintptr_t sp = (uintptr_t)&writer;

    if (!btt_claim(writer, sp))
        return 0;
    if (writer->top->state & BTT_INEXACT && (limit - 1 - writer->top->slot < BTT_SAME_STACK || btt_was_overwritten(writer->top, limit)) &&
        BTT_HAS_ROOM(writer) && *writer->mode != BTT_STOPPED && btt_clock_is_plain)
        return btt_end_calls(writer, sp, writer->top - 1 - (writer->top->state & BTT_CHAIN) / BTT_CHAIN_STEP, 1);
    btt_unclaim(writer, sp);
    return 0;
}

/* ---- Entering ---- */

/* If it is given values, their program for the arguments is simple, and it records those too. */
BT_INLINE int btt_enter_quickly(const struct btt_frame *frame, const struct btt_point *point, const struct btt_values *values)
{
    const struct btt_thread *thread = btt_local.owner.thread;
    struct btt_writer *writer = btt_local.quick;
    uintptr_t sp = (uintptr_t)frame, from, chain = 0;
    const struct btt_call *top;
    const struct btt_site *site;
    struct btt_call call;
    uint64_t now;
    uint8_t *end;
    int found;

    if (!btt_claim(writer, sp))
        return 0;
    btt_describe_call(&call, frame, point);
    top = writer->top;
    from = call.return_address;
    if (BTT_RARELY(top->slot - call.slot - 1 >= BTT_SAME_STACK)) {
        if (btt_has_jumped_to(top, &call)) {
            from = top->return_address;
            chain = (top->state & BTT_CHAIN) + BTT_CHAIN_STEP;
        } else if (top->slot <= call.slot || BTT_IS_DOUBTFUL(top) ||
                   call.slot - thread->verified_sp + BTT_SAME_STACK >= 2 * BTT_SAME_STACK) {
            goto refuse;
        }
    } else if (btt_was_overwritten(top, call.slot) || BTT_RARELY(BTT_IS_DOUBTFUL(top))) {
        goto refuse;
    }
    site = btt_probe_site(BTT_LOAD(btt.sites), call.function, from, call.function, &found);
    if (BTT_RARELY(!found || !site->parent_key || top >= writer->limit))
        goto refuse;
    if (BTT_RARELY(*writer->mode >= BTT_PAUSED)) {
        if (*writer->mode == BTT_LOSING)
            btt_count_lost_call();
        return btt_commit_silently(writer, sp, btt_fill_probed_call(writer, &call, chain));
    }
    if (values) {
        if (BTT_RARELY((size_t)(top + 1 - thread->bottom) >= thread->note_count || !btt_has_room_for(writer, values->arguments.room)))
            goto refuse;
        BTT_NOTE(thread, top + 1)->values = values;
        call.state |= BTT_STATE_FOR(values);
    }
    if (!(end = btt_begin_event(writer, writer->cursor, 1, &now)))
        goto refuse;
    __builtin_memcpy(end, &site->id, sizeof site->id);
    end += site->id_size;
    if (values)
        end = btt_record_registers(frame, values, 0, end);
    return btt_commit(writer, sp, btt_fill_probed_call(writer, &call, chain | BTT_RECORDED), 1, end, now);
refuse:
    btt_unclaim(writer, sp);
    return 0;
}

BT_PRIVATE struct btt_call *btt_probed_parent(struct btt_thread *thread, struct btt_call *top, const struct btt_call *call)
{
    top = btt_call_above(thread, top, call);
    if (btt_has_jumped_to(top, call))
        return top;
    while (top->slot == call->slot ||
           (top->slot > call->slot && (btt_was_overwritten(top, call->slot) || (BTT_IS_DOUBTFUL(top) && !btt_may_call_back(thread, top)))))
        top -= 1 + (top->state & BTT_CHAIN) / BTT_CHAIN_STEP;
    return top;
}

BT_PRIVATE void btt_enter_aside(void *data)
{
    const struct btt_scene *visit = (const struct btt_scene *)data;
    uintptr_t sp = (uintptr_t)visit->frame;
    struct btt_thread *thread;
    struct btt_writer *writer;
    struct btt_call call, named;
    int starts_task;

    btt_describe_call(&call, visit->frame, visit->point);
    /* A guest's stack may be an array in its parent's frame, and so look like the same one. */
    starts_task = call.return_address - (uintptr_t)clone < BTT_CLONE_SIZE;
    while ((writer = btt_claim_slowly(sp, &thread)) != NULL) {
        struct btt_call *top = writer->top, *parent;
        struct btt_site *site;
        uint32_t mode = *writer->mode;
        uintptr_t chain = 0;
        int wanted = mode == BTT_QUICK || mode == BTT_RECORDING;

        if (starts_task ? btt_identify()->thread != thread : btt_is_new_guest(thread, top, call.slot)) {
            btt_unclaim(writer, sp);
            continue;
        }
        if ((parent = btt_probed_parent(thread, top, &call)) != top) {
            btt_end_calls(writer, sp, parent, 1);
            continue;
        }
        named = call;
        if (top->slot == call.slot) {
            named.return_address = top->return_address;
            chain = (top->state & BTT_CHAIN) + BTT_CHAIN_STEP;
        }
        if (!(site = btt_find_site(&named))) {
            btt_unclaim(writer, sp);
            if (!btt_define_site(&named, (call.state & BTT_INEXACT ? BTT_SITE_INEXACT : 0) | (call.state & BTT_IMPORTED ? BTT_SITE_IMPORTED : 0)))
                break;
            continue;
        }
        site->parent_key = !starts_task; /* Here it only allows the quick way. */
        if (btt_commit_slowly(writer, sp, btt_fill_probed_call(writer, &call, chain | (uintptr_t)wanted), wanted, site->id, 0)) {
            if (mode == BTT_LOSING)
                btt_count_lost_call();
            break;
        }
    }
}

BT_PRIVATE BT_NOINLINE void btt_enter_again(struct btt_frame *frame, const struct btt_point *point)
{
    const struct btt_writer *writer = btt_local.quick;
    struct btt_scene visit;
    struct btt_call call;

    btt_describe_call(&call, frame, point);
    while (writer && !btt_has_jumped_to(writer->top, &call) && btt_end_inexact_call(call.slot + 1)) {
        if (btt_enter_quickly(frame, point, NULL))
            return;
    }
    visit.frame = frame;
    visit.point = point;
    btt_aside(btt_enter_aside, &visit);
}

BTT_FROM_ASSEMBLY BT_NOINLINE void btt_probe_enter(struct btt_frame *frame, const struct btt_point *point)
{
    if (BTT_RARELY(!btt_enter_quickly(frame, point, NULL)))
        btt_enter_again(frame, point);
}

BTT_FROM_ASSEMBLY void btt_probe_enter_values(struct btt_frame *frame, const struct btt_point *point)
{
    if (BTT_RARELY(!BTT_VALUES(point)->arguments.head_size || !btt_enter_quickly(frame, point, BTT_VALUES(point)))) {
        btt_probe_enter(frame, point);
        btt_record_arguments(frame, point);
    }
}

/* ---- Leaving ---- */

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

BTT_ENTRY(btt_enter_entry, btt_probe_enter);
BTT_ENTRY(btt_returned_entry, btt_probe_returned);
BTT_ENTRY(btt_resume_entry, btt_probe_resume);
BTT_ENTRY(btt_exit_entry, btt_probe_exit);
BTT_ENTRY(btt_tail_entry, btt_probe_tail);
BTT_ENTRY(btt_enter_values_entry, btt_probe_enter_values);
BTT_ENTRY(btt_exit_values_entry, btt_probe_exit_values);
