/* ---- Unwinding code that has no tables, by following its instructions ---- */

#define BT_MAX_STEPS 20000
/* How far before the pc a function may start, in bytes, and above sp its frame end, in words. */
#define BT_MAX_FUNCTION 32768u
#define BT_MAX_SCAN 16384u

/* Runs a path until it arrives at the goal, which gives BT_NEXT, or can go no
 * further, which gives the flow of its last instruction. */
BT_PRIVATE int bt_advance(bt_path *path, uintptr_t goal)
{
    int flow = BT_NEXT, after_call = !path->walk->frame.exact && path->walk->depth > 0;
    /* A return address counts only if its call led there. After a call that never
     * returns comes other code, which may have a different frame. */
    while (path->state.pc != goal || (after_call && flow != BT_CALL)) {
        uintptr_t pc = path->state.pc;
        if (++path->steps > BT_MAX_STEPS) {
            path->unsure = 1;
            path->fork_count = 0;
            return BT_STOP;
        }
        path->target = 0;
        flow = bt_execute(path);
        if (flow == BT_CALL) {
            path->state.known &= BT_PRESERVED;
            path->marks.history = BT_CALLED;
#ifdef BT_RETURN_FROM
            if (path->state.pc != goal)
                BT_RETURN_FROM(path);
#endif
        } else if (flow == BT_JUMP || flow == BT_BRANCH || (flow == BT_LEAVE && path->from_entry && path->target != 0)) {
            uintptr_t other = path->state.pc;
            if (flow == BT_LEAVE)
                path->imported = 1;
            else if (!bt_first_visit(path, pc))
                return BT_STOP;
            /* Take the side that leads toward the goal first. */
            if (flow != BT_BRANCH || (other < path->target && path->target <= goal))
                path->state.pc = path->target;
            else
                other = path->target;
            if (flow == BT_BRANCH)
                bt_fork_at(path, &path->state, path->marks, other);
        } else if (flow != BT_NEXT) {
            return flow;
        }
    }
    return BT_NEXT;
}

/* Reports whether a frame can be the caller of the walk's: it lies above it, and
 * returns to just after a call, or to a signal trampoline, which makes it exact. */
BT_PRIVATE int bt_plausible(bt_walk *walk, bt_frame *caller, uintptr_t *callee)
{
    uintptr_t sp = walk->frame.r[BT_SP];
    int in_code;
    *callee = 0;
    caller->pc = BT_STRIP(caller->pc);
    caller->known &= BT_PRESERVED;
    if (!BT_KNOWS(caller, BT_SP) || caller->r[BT_SP] < sp + !walk->frame.exact)
        return 0;
    in_code = bt_in_code(walk, BT_ADDRESS(caller->pc) - 1);
    if ((caller->exact = bt_is_trampoline(walk, caller->pc)) != 0)
        return 1;
    if (!in_code || !bt_call_before(walk, caller->pc, callee))
        return 0;
    BT_ADJUST_CALLER(walk, caller, *callee);
    return 1;
}

/* Reads the caller off the real stack, given a path from the entry to the frame's
 * pc. A base register ties the path's made-up addresses to real ones. */
BT_PRIVATE int bt_caller_from_path(const bt_path *path, unsigned base, bt_frame *caller)
{
    bt_walk *walk = path->walk;
    uintptr_t shift = walk->frame.r[base] - path->state.r[base];
    size_t i, k;
    if (!BT_KNOWS(&walk->frame, base) || BT_ENTRY_SP - bt_value(path, base) > BT_ENTRY_SP / 2)
        return 0;
    *caller = walk->frame;
    caller->known = 0;
    bt_set(caller, BT_SP, BT_ENTRY_SP + shift, 1);
    for (k = 0; k < BT_COUNT(bt_kept); k++) {
        unsigned n = bt_kept[k];
        for (i = 0; i < path->marks.spills && path->spills[i].value != BT_ENTRY_VALUE(n);)
            i++;
        /* A slot that an epilogue has freed may have been overwritten by a signal's frame. */
        if (i < path->marks.spills && path->spills[i].address + shift >= walk->frame.r[BT_SP])
            bt_restore(walk, caller, n, path->spills[i].address + shift);
        else if (bt_value(path, n) == BT_ENTRY_VALUE(n))
            caller->known |= walk->frame.known & BT_BIT(n);
    }
#ifdef BT_LR
    caller->pc = BT_STRIP(caller->r[BT_LR]);
    return BT_KNOWS(caller, BT_LR);
#else
    caller->r[BT_SP] += BT_WORD;
    return bt_fetch(walk, BT_ENTRY_SP + shift, &caller->pc);
#endif
}

/* Tries each base: sp first, then the frame pointers, which outlast an alloca. The
 * caller that is found must have the pc that `caller` comes with, unless that is 0. */
BT_PRIVATE int bt_caller_by_any_base(const bt_path *path, bt_frame *caller, uintptr_t *callee)
{
    bt_frame found;
    size_t i;
    for (i = 0; i <= BT_COUNT(bt_kept); i++) {
        if (bt_caller_from_path(path, i == 0 ? BT_SP : bt_kept[i - 1], &found) && (caller->pc == 0 || found.pc == caller->pc) &&
            bt_plausible(path->walk, &found, callee)) {
            *caller = found;
            return 1;
        }
    }
    return 0;
}

/* Finds the caller by a way from an entry to the frame's pc. If `nearest`, the entry is
 * the last one before the pc, so a switch that it reaches is taken to lead there. */
BT_PRIVATE int bt_reach(bt_path *path, bt_walk *walk, uintptr_t entry, int nearest, bt_frame *caller, uintptr_t *callee)
{
    int arrived = 0;
    bt_start_path(path, walk, entry);
    do {
        int flow = bt_advance(path, walk->frame.pc);
        int in_switch = flow == BT_INDIRECT && !(path->marks.history & BT_POPPED_LR) && path->state.pc <= walk->frame.pc;
        if ((flow == BT_NEXT || (nearest && in_switch)) && bt_caller_by_any_base(path, caller, callee))
            return 1;
        arrived |= flow == BT_NEXT;
        path->unsure |= flow == BT_INDIRECT || flow == BT_LEAVE;
    } while (bt_resume(path));
    path->unsure &= !arrived;
    return 0;
}

/* Checks that the function that a caller called can have led to the frame. */
BT_PRIVATE int bt_confirm(bt_path *path, bt_walk *walk, bt_frame *caller, uintptr_t callee)
{
    return callee == 0 || bt_reach(path, walk, callee, 0, caller, &callee) || path->unsure;
}

/* Says where a path returns to, as it ends with some flow, or gives 0. */
BT_PRIVATE uintptr_t bt_return_address(bt_path *path, int flow)
{
#ifdef BT_LR
    if (flow == BT_LEAVE || (flow == BT_INDIRECT && path->marks.history & BT_POPPED_LR))
        return bt_value(path, BT_LR);
    return flow == BT_RETURN ? path->target : 0;
#else
    uintptr_t pc = flow == BT_RETURN || flow == BT_LEAVE ? bt_peek(path, BT_SP, 0) : 0;
    /* A function that calls has a frame, so this path ran on past a call that never returns. */
    if (path->marks.history & BT_CALLED && path->state.r[BT_SP] == path->walk->frame.r[BT_SP] && BT_CALLERS_HAVE_FRAMES)
        return 0;
    path->state.r[BT_SP] += BT_WORD;
    return pc;
#endif
}

BT_PRIVATE int bt_run_to_return(bt_path *path, bt_walk *walk, int keep_oldest, bt_frame *caller)
{
    uintptr_t callee;
    size_t i;
    bt_start_path(path, walk, 0);
    path->keep_oldest = keep_oldest;
#ifdef BT_RETURN_FROM
    if (!walk->frame.exact && (path->target = walk->callee_pc) != 0)
        BT_RETURN_FROM(path);
#endif
    do {
        int flow = bt_advance(path, 0);
        uintptr_t pc = bt_return_address(path, flow);
        *caller = path->state;
        caller->pc = pc;
        caller->known &= BT_BIT(BT_SP);
        for (i = 0; i < BT_COUNT(bt_kept); i++)
            caller->known |= path->state.known & BT_BIT(bt_kept[i]);
        /* Lazy binding ends in a jump, and by then the slot that led to it leads elsewhere. */
        if (pc != 0 && bt_plausible(walk, caller, &callee))
            return bt_confirm(path, walk, caller, callee) || (flow != BT_RETURN && path->imported);
    } while (bt_resume(path));
    return 0;
}

/* Tries the functions that were called from where the link register, or a word of
 * the stack, would return to. The function's frame must end at that very word. */
BT_PRIVATE int bt_try_callees(bt_path *path, bt_walk *walk, bt_frame *caller)
{
    uintptr_t callee;
#ifdef BT_LR
    caller->pc = BT_STRIP(walk->frame.r[BT_LR]);
    if (!BT_KNOWS(&walk->frame, BT_LR) || !bt_call_before(walk, caller->pc, &callee))
        return 0;
#ifdef BT_CALLED_THROUGH
    if (callee == 0 && bt_in_code(walk, walk->frame.r[BT_CALLED_THROUGH]))
        callee = walk->frame.r[BT_CALLED_THROUGH];
#endif
    return callee != 0 && bt_reach(path, walk, callee, 0, caller, &callee);
#else
    uintptr_t slot = walk->frame.r[BT_SP], end = slot + BT_MAX_SCAN * BT_WORD;
    for (; slot < end && bt_fetch(walk, slot, &caller->pc); slot += BT_WORD)
        if (bt_call_before(walk, caller->pc, &callee) && callee != 0 && bt_reach(path, walk, callee, 0, caller, &callee) &&
            caller->r[BT_SP] == slot + BT_WORD)
            return 1;
    return 0;
#endif
}

#ifdef BT_RETURNS_BY_LINK
/* Reports whether a path came to an interrupted frame by running on, past a call that never returns, into the
 * next function. Had a call returned, the link register would still point into the function of the entry. */
BT_PRIVATE int bt_ran_on(const bt_path *path, uintptr_t entry)
{
    uintptr_t at = path->walk->frame.pc, link = path->walk->frame.r[BT_LR];
    if (!path->walk->frame.exact || !bt_lost_link(path))
        return 0;
    if (link - entry > BT_MAX_FUNCTION)
        return 1;
    while (at < link && bt_readable(path->walk, at, 4) && bt_entry_at(at) <= entry)
        at += BT_INSTRUCTION_ALIGN(at);
    return at < link;
}
#else
#define bt_ran_on(path, entry) 0
#endif

/* Tries the nearest prologues before the pc. */
BT_PRIVATE int bt_try_prologues(bt_path *path, bt_walk *walk, bt_frame *caller)
{
    uintptr_t pc = walk->frame.pc, at, low, callee;
    int tries = 0;
    if (!bt_in_code(walk, bt_lookup_address(&walk->frame)) || pc - walk->module.code < 2 * BT_LOOK_BACK)
        return 0;
    low = (pc - walk->module.code > BT_MAX_FUNCTION ? pc - BT_MAX_FUNCTION : walk->module.code) + BT_LOOK_BACK;
    for (at = pc - BT_INSTRUCTION_ALIGN(pc); at >= low && tries < 3; at -= BT_INSTRUCTION_ALIGN(pc)) {
        uintptr_t entry = bt_entry_at(at);
        if (entry == 0)
            continue;
        /* With a link register, a function that makes calls always has such a prologue. */
        caller->pc = 0;
        if (bt_reach(path, walk, entry, tries++ == 0 && !walk->frame.exact && BT_COUNT(bt_kept) > 1, caller, &callee) &&
            !bt_ran_on(path, entry) && bt_confirm(path, walk, caller, callee))
            return 1;
    }
    return 0;
}

/* The last two ways are for functions that cannot return from where they are. */
BT_PRIVATE BT_NOINLINE int bt_step_by_code(bt_walk *walk, bt_frame *caller)
{
    bt_path path;
    return bt_run_to_return(&path, walk, 1, caller) || (path.unsure && bt_run_to_return(&path, walk, 0, caller)) ||
           bt_try_callees(&path, walk, caller) || bt_try_prologues(&path, walk, caller);
}

/* Finds who jumped to an address that holds no code. A call through a pointer
 * explains that, or a tail call through one; a return to a wild address does not. */
BT_PRIVATE BT_NOINLINE int bt_step_from_nowhere(bt_walk *walk, bt_frame *caller)
{
    bt_path path;
    uintptr_t callee;
    int flow;
    *caller = walk->frame;
#ifdef BT_LR
    caller->pc = caller->r[BT_LR];
#else
    caller->r[BT_SP] += BT_WORD;
    if (!bt_fetch(walk, walk->frame.r[BT_SP], &caller->pc))
        return 0;
#endif
    if (!bt_plausible(walk, caller, &callee))
        return 0;
    if (callee == 0)
        return 1;
    bt_start_path(&path, walk, callee);
    do {
        flow = bt_advance(&path, walk->frame.pc);
        if (flow != BT_RETURN && flow != BT_STOP && bt_value(&path, BT_SP) == BT_ENTRY_SP)
            return 1;
    } while (bt_resume(&path));
    return 0;
}
