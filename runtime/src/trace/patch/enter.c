/* ---- The hooks that begin a call ---- */

/* The C library's clone calls a new task's function from no further in than this. */
#define BTT_CLONE_SIZE 256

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

BTT_ENTRY(btt_enter_entry, btt_probe_enter);
BTT_ENTRY(btt_enter_values_entry, btt_probe_enter_values);
