/* ---- One hook's use of a writer: claim it, then commit or unclaim ---- */

/* Marks the writer as in use by the hook at sp, unless it cannot be. */
BT_INLINE int btt_claim(struct btt_writer *writer, uintptr_t sp)
{
    if (BTT_RARELY(!writer || writer->busy))
        return 0;
    btt_poll_for_fork();
    writer->busy = sp;
    BTT_FENCE();
    return 1;
}

/* Frees the writer, and reports whether what the hook did with it stands. */
BT_INLINE int btt_unclaim(struct btt_writer *writer, uintptr_t sp)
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

/* Makes top the innermost call, and the bytes before end part of the trace. Then unclaims the writer. */
BT_INLINE int btt_commit(struct btt_writer *writer, uintptr_t sp, struct btt_call *top, int wrote, uint8_t *end, uint64_t ticks)
{
    writer->next_top = top;
    writer->next_cursor = end;
    writer->next_ticks = ticks;
    BTT_FENCE();
    writer->busy = sp + 1;
    BTT_FENCE();
    writer->top = top;
    writer->cursor = end;
    writer->ticks = ticks;
    if (wrote)
        BTT_STORE(writer->chunk->used, BT_LITTLE32((uint32_t)(end - BTT_BYTES(writer->chunk))));
    return btt_unclaim(writer, sp);
}

#ifdef BT_COMPACT /* The slow way does it, in less room. */
#define btt_commit_silently(writer, sp, top) (btt_unclaim(writer, sp), 0)
#else
/* As btt_commit, for a call that is not in the trace. */
BT_INLINE int btt_commit_silently(struct btt_writer *writer, uintptr_t sp, struct btt_call *top)
{
    return btt_commit(writer, sp, top, 0, writer->cursor, writer->ticks);
}
#endif

/* Fills in the call above the top, which a commit then makes open. */
BT_INLINE struct btt_call *btt_fill_next_call(struct btt_writer *writer, const struct btt_call *from, int recorded)
{
    struct btt_call *call = writer->top + 1;

    call->function = from->function;
    call->return_address = from->return_address;
    call->hook = from->hook;
    call->sp = from->sp;
    call->slot = from->slot;
    call->state = BTT_STATE(writer, recorded);
    call[1].function = 0; /* So that a core shows whether a callee has just returned. */
    return call;
}

/* Claims a writer that is in working order, and gives its thread, or returns NULL. */
BT_PRIVATE struct btt_writer *btt_claim_slowly(uintptr_t sp, struct btt_thread **thread)
{
    while (btt_start.state != BTT_UNWANTED) {
        struct btt_task *task = btt_self();
        struct btt_writer *writer = task->thread ? task->thread->writer : NULL;

        /* Either this hook has interrupted our work, or it is the first of a guest. */
        if (BTT_RARELY(task->critical || (writer && writer->busy)) && btt_identify() != task)
            continue;
        if (task->critical)
            break;
        if (btt_claim(writer, sp)) {
            *thread = task->thread;
            if (*writer->mode != BTT_STOPPED && writer->top < writer->limit && writer == task->thread->writer)
                return writer;
            btt_unclaim(writer, sp);
        }
        if (!btt_prepare_writer(0))
            break;
    }
    return NULL;
}

/* Makes top the innermost call and unclaims the writer, with an event if one is wanted: an entry if
 * there is a site, an unwinding if there is a count, or else a return. If it reports 0, the hook starts again. */
BT_PRIVATE BT_NOINLINE int btt_commit_slowly(struct btt_writer *writer, uintptr_t sp, struct btt_call *top, int wanted,
                                             uint32_t site_id, size_t unwound)
{
    uint64_t now = writer->ticks;
    uint8_t *end = writer->cursor;

    if (wanted) {
        if (!BTT_HAS_ROOM(writer)) {
            btt_unclaim(writer, sp);
            btt_prepare_writer(1);
            return 0;
        }
        now += btt_ticks_since(now);
        end = btt_put_number(end, (now - writer->ticks) << 1 | (site_id || unwound));
        for (; site_id; site_id >>= 8)
            *end++ = (uint8_t)site_id;
        if (unwound)
            end = btt_put_number(btt_put_number(end, 0), unwound);
    }
    return btt_commit(writer, sp, top, wanted, end, now);
}
