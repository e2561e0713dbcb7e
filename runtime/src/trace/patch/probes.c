/* ---- What the hooks that probes call have in common ----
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
