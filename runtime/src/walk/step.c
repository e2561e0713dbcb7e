/* ---- The walk: from a frame to its caller ---- */

#define BT_MAX_SIGNALS 256
/* The depth at which a stack is taken to hold a recursion. */
#define BT_DEEP 256

/* Each system supplies this: it steps through a signal or an exception, if the frame is one's. */
BT_PRIVATE int bt_step_by_system(bt_walk *walk, bt_frame *caller);

BT_PRIVATE int bt_find_caller(bt_walk *walk, bt_frame *caller)
{
    uintptr_t callee;
    if (!bt_in_code(walk, bt_lookup_address(&walk->frame)))
        return walk->frame.exact && bt_step_from_nowhere(walk, caller);
    *caller = walk->frame;
#if BT_TABLES == BT_EXIDX /* It holds only at calls. */
    if (!walk->frame.exact && bt_step_by_table(walk, caller) && bt_plausible(walk, caller, &callee))
        return 1;
#else
    switch (bt_step_by_table(walk, caller)) {
    case 1:
#ifdef BT_RETURNS_BY_LINK /* Some assembly code, such as glibc's lazy binding, has a frame and an empty table. */
        if (caller->r[BT_SP] == walk->frame.r[BT_SP]) {
            const bt_frame by_table = *caller;
            if (bt_step_by_code(walk, caller))
                return 1;
            *caller = by_table;
        }
#endif
        if (bt_plausible(walk, caller, &callee))
            return 1;
        if (!walk->frame.exact)
            return 0;
        break; /* Between calls, tables that were written by hand are often wrong. */
    case 2: return ++walk->signals <= BT_MAX_SIGNALS;
    case -1: return 0;
    }
#endif
    return bt_step_by_code(walk, caller);
}

/* Returns one more than the offset of a value near the top of a frame, or 0. */
BT_PRIVATE uint32_t bt_locate(bt_walk *walk, uintptr_t top, uintptr_t value)
{
    uintptr_t sp = walk->frame.r[BT_SP], at, word;
    for (at = top - BT_WORD; at >= sp && top - at <= 32 * BT_WORD; at -= BT_WORD)
        if (bt_fetch(walk, at, &word) && word == value)
            return (uint32_t)(at - sp + 1);
    return 0;
}

/* A stack that overflowed may hold half a million frames, too many to work each
 * one out on a small CPU. A step is repeated while it leads to the same caller. */
BT_PRIVATE int bt_find_deep_caller(bt_walk *walk, bt_frame *caller)
{
    const bt_frame *frame = &walk->frame;
    bt_shortcut *shortcut = &walk->shortcuts[(uint32_t)frame->pc * 0x9e3779b1u >> 29];
    uintptr_t sp = frame->r[BT_SP];
    size_t i;
    *caller = *frame;
    if (shortcut->pc == frame->pc && bt_fetch(walk, sp + shortcut->caller_at - 1, &caller->pc) && caller->pc == shortcut->caller) {
        caller->known = BT_BIT(BT_SP);
        caller->r[BT_SP] += shortcut->size;
        for (i = 0; i < BT_COUNT(bt_kept); i++) {
            caller->known |= frame->known & BT_BIT(bt_kept[i]);
            if (shortcut->kept_at[i] != 0)
                bt_restore(walk, caller, bt_kept[i], sp + shortcut->kept_at[i] - 1);
        }
        return 1;
    }
    if (!bt_find_caller(walk, caller))
        return 0;
    shortcut->caller = caller->pc;
    shortcut->size = (uint32_t)(caller->r[BT_SP] - sp);
    shortcut->caller_at = bt_locate(walk, caller->r[BT_SP], caller->pc);
    shortcut->pc = shortcut->caller_at != 0 && !caller->exact ? frame->pc : 0;
    for (i = 0; i < BT_COUNT(bt_kept); i++)
        shortcut->kept_at[i] = BT_KNOWS(caller, bt_kept[i]) ? bt_locate(walk, caller->r[BT_SP], caller->r[bt_kept[i]]) : 0;
    return 1;
}

/* Moves the walk to the caller of its frame, unless there is none that can be trusted. */
BT_PRIVATE int bt_step(bt_walk *walk)
{
    bt_frame caller;
    if (walk->frame.exact && bt_step_by_system(walk, &caller)) {
        if (++walk->signals > BT_MAX_SIGNALS)
            return 0;
    } else if (!(walk->depth >= BT_DEEP && !walk->frame.exact ? bt_find_deep_caller(walk, &caller) : bt_find_caller(walk, &caller))) {
        return 0;
    }
    if (++walk->depth == BT_DEEP)
        memset(walk->shortcuts, 0, sizeof walk->shortcuts);
    walk->callee_pc = walk->frame.pc;
    walk->frame = caller;
    return 1;
}
