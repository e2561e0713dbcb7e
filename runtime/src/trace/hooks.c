/* ---- The hooks ----
 *
 * The usual way through each is one read of the counter and some plain stores.
 * The read is most of the cost. Whatever is unusual goes the slow way.
 */

/* The instrumented function's stack pointer. */
#if defined(__clang__)
#define BTT_CALLER_SP() ((uintptr_t)__builtin_frame_address(0) + 2 * BTT_WORD)
#else
#define BTT_CALLER_SP() ((uintptr_t)__builtin_dwarf_cfa())
#endif

/* Marks the writer as in use by the hook at sp, unless it cannot be. */
BTT_INLINE int btt_claim(struct btt_writer *writer, uintptr_t sp)
{
    if (BTT_RARELY(!writer || writer->busy))
        return 0;
    btt_poll_for_fork();
    writer->busy = sp;
    BTT_FENCE();
    return 1;
}

/* Frees the writer, and reports whether what the hook did with it stands. */
BTT_INLINE int btt_leave(struct btt_writer *writer, uintptr_t sp)
{
    BTT_FENCE();
    writer->busy = 0;
    BTT_FENCE();
    if (BTT_RARELY(writer->revoked == sp)) {
        writer->revoked = 0;
        return 0;
    }
    return 1;
}

BTT_INLINE int btt_commit(struct btt_writer *writer, uintptr_t sp, struct btt_call *top, uint32_t used, uint64_t ticks,
                          int wrote)
{
    writer->next_top = top;
    writer->next_used = used;
    writer->next_ticks = ticks;
    BTT_FENCE();
    writer->busy = sp + 1;
    BTT_FENCE();
    writer->top = top;
    writer->used = used;
    writer->ticks = ticks;
    if (wrote)
        BTT_STORE(writer->chunk->used, used);
    return btt_leave(writer, sp);
}

/* Writes an event, makes top the innermost call, and leaves. A return has no
 * site, and an unwinding has site 0 and a count. */
BTT_INLINE int btt_emit(struct btt_writer *writer, uintptr_t sp, struct btt_call *top, int has_site, uint32_t site, size_t count)
{
    uint8_t *bytes = (uint8_t *)(writer->chunk + 1), *to = bytes + writer->used;
    uint64_t before = writer->ticks, now = btt_ticks();

    if (BTT_RARELY(now < before)) /* The thread moved to a CPU whose counter lags. */
        now = before;
    to = btt_put_quickly(to, (now - before) << 1 | (unsigned)has_site);
    if (has_site)
        to = btt_put_quickly(to, site);
    if (count)
        to = btt_put(to, count);
    return btt_commit(writer, sp, top, (uint32_t)(to - bytes), now, 1);
}

BTT_INLINE int btt_move(struct btt_writer *writer, uintptr_t sp, struct btt_call *top)
{
    return btt_commit(writer, sp, top, writer->used, writer->ticks, 0);
}

BTT_COLD void btt_count_lost_call(void)
{
    if (__sync_add_and_fetch(&btt.header->lost_low, 1) == 0)
        __sync_fetch_and_add(&btt.header->lost_high, 1);
}

BTT_INLINE int btt_push(struct btt_writer *writer, uint32_t mode, const struct btt_site *site, uintptr_t function, uintptr_t sp,
                        uintptr_t slot)
{
    struct btt_call *call = writer->top + 1;

    call->function = function;
    call->return_address = site->return_address;
    call->hook = site->hook;
    call->sp = sp;
    call->slot = slot;
    call->recorded = mode == BTT_RECORDING;
    call[1].function = 0; /* So that a core shows whether a callee has just returned. */
    if (!BTT_RARELY(mode != BTT_RECORDING))
        return btt_emit(writer, sp, call, 1, site->id, 0);
    if (mode == BTT_LOSING)
        btt_count_lost_call();
    return btt_move(writer, sp, call);
}

/* What a site remembers of a parent: which hook made it, and how far up the stack it is. */
#define BTT_CONTEXT(top, new_slot) ((top)->slot - (new_slot) + (top)->hook * 0x9e3779b1u)

/* Claims a writer that is in working order, or returns NULL. */
BT_PRIVATE struct btt_writer *btt_claim_slowly(uintptr_t sp)
{
    while (!btt_local.inside && btt_start.state != BTT_UNWANTED) {
        struct btt_writer *writer = btt_local.writer;

        if (btt_claim(writer, sp)) {
            if (*writer->mode != BTT_STOPPED && writer->top < writer->limit)
                return writer;
            btt_leave(writer, sp);
        }
        if (!btt_repair(0))
            break;
    }
    return NULL;
}

/* Leaves the writer and gets it a chunk, if it has no room. */
BT_PRIVATE int btt_lacks_room(struct btt_writer *writer, uintptr_t sp)
{
    if (BTT_HAS_ROOM(writer))
        return 0;
    btt_leave(writer, sp);
    btt_repair(1);
    return 1;
}

/* Ends the calls above open, and leaves. */
BT_PRIVATE int btt_pop(struct btt_writer *writer, uintptr_t sp, struct btt_call *open, int unwound)
{
    const struct btt_call *call;
    size_t count = 0;

    for (call = writer->top; call > open; call--)
        count += call->recorded;
    if (!count)
        return btt_move(writer, sp, open);
    return !btt_lacks_room(writer, sp) && btt_emit(writer, sp, open, unwound, 0, unwound ? count : 0);
}

BT_PRIVATE BT_NOINLINE void btt_enter_slowly(uintptr_t function, uintptr_t return_address, uintptr_t hook, uintptr_t sp)
{
    struct btt_writer *writer;
    struct btt_call call;

    call.function = function;
    call.return_address = return_address;
    call.hook = hook;
    call.sp = sp;
    while ((writer = btt_claim_slowly(sp)) != NULL) {
        struct btt_call *top = writer->top, *parent;
        struct btt_site *site = btt_find_site(&call);
        uint32_t mode = *writer->mode;

        call.slot = btt_find_slot(top, &call);
        if ((parent = btt_parent(btt_local.thread, top, &call)) != top) {
            btt_pop(writer, sp, parent, 1);
        } else if (!site) {
            btt_leave(writer, sp);
            if (!btt_define_site(&call))
                return;
        } else if (mode != BTT_RECORDING || !btt_lacks_room(writer, sp)) {
            if (call.slot == sp + site->slot_offset && call.slot <= top->slot)
                site->context = BTT_CONTEXT(top, call.slot);
            if (btt_push(writer, mode, site, function, sp, call.slot))
                return;
        }
    }
}

BT_PRIVATE BT_NOINLINE void btt_exit_slowly(uintptr_t function, uintptr_t sp, int jumped)
{
    struct btt_writer *writer;

    while ((writer = btt_claim_slowly(sp)) != NULL) {
        struct btt_call *top = writer->top, *call = btt_exiting(btt_local.thread, top, function, sp, jumped);

        if (!call) {
            btt_leave(writer, sp);
            return;
        }
        if (call != top)
            btt_pop(writer, sp, call, 1);
        else if (btt_pop(writer, sp, call - 1, 0))
            return;
    }
}

/* Both are weak, so that a program may keep hooks of its own. */
BT_PUBLIC BT_NOINLINE __attribute__((weak)) void __cyg_profile_func_enter(void *callee, void *call_site)
{
    uintptr_t function = (uintptr_t)callee, return_address = (uintptr_t)call_site;
    uintptr_t hook = (uintptr_t)__builtin_return_address(0), sp = BTT_CALLER_SP();
    struct btt_writer *writer = btt_local.writer;

    if (btt_claim(writer, sp)) {
        int found;
        const struct btt_site *site = btt_probe(BTT_LOAD(btt.sites), hook, return_address, function, &found);
        const struct btt_call *top = writer->top;
        uintptr_t slot = sp + site->slot_offset;
        uint32_t mode = *writer->mode;

        if (BTT_RARELY(!found || site->context != BTT_CONTEXT(top, slot) || top >= writer->limit ||
                       (mode == BTT_RECORDING ? !BTT_HAS_ROOM(writer) : mode == BTT_STOPPED)))
            btt_leave(writer, sp);
        else if (!BTT_RARELY(!btt_push(writer, mode, site, function, sp, slot)))
            return;
    }
    btt_enter_slowly(function, return_address, hook, sp);
}

BT_PUBLIC BT_NOINLINE __attribute__((weak)) void __cyg_profile_func_exit(void *callee, void *call_site)
{
    uintptr_t function = (uintptr_t)callee, sp = BTT_CALLER_SP();
    int jumped = __builtin_return_address(0) == call_site;
    struct btt_writer *writer = btt_local.writer;

    if (btt_claim(writer, sp)) {
        struct btt_call *top = writer->top;

        if (BTT_RARELY(top->function != function || top[-jumped].slot < sp || *writer->mode == BTT_STOPPED ||
                       !top->recorded || !BTT_HAS_ROOM(writer)))
            btt_leave(writer, sp);
        else if (!BTT_RARELY(!btt_emit(writer, sp, top - 1, 0, 0, 0)))
            return;
    }
    btt_exit_slowly(function, sp, jumped);
}
