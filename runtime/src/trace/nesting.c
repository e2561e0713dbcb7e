/* ---- Which open calls a longjmp or an exception has skipped ----
 *
 * No return address is ever replaced. Instead each call is placed by its slot:
 * where the stack holds its return address. A stack pointer would not do, as a
 * large frame reaches below a dead small one that began at the same place.
 */

/* No frame is searched further than this for its return address. */
#define BTT_LARGEST_FRAME (256u << 20)
/* Frames this close are taken to be on one stack. Those further up are not read: their stack may have been freed. */
#define BTT_SAME_STACK (16u << 10)
/* Two calls in one function are no further apart than this. */
#define BTT_MAX_FUNCTION (1u << 20)
/* A function's own entry hook is this close to its start. */
#define BTT_MAX_PROLOGUE 512

/* How many open calls are examined, and how many bytes of arguments a call may push. */
#define BTT_MAX_EXAMINED 64
#define BTT_MAX_ARGUMENTS 512

#define BTT_AT(address) (*(const volatile uintptr_t *)(address))

/* Returns the first place in a stretch of the stack that holds a return address, or 0. */
BT_PRIVATE uintptr_t btt_search_stack(uintptr_t from, uintptr_t last, uintptr_t return_address)
{
    for (; from <= last; from += BTT_WORD) {
        if (((BTT_AT(from) ^ return_address) & BTT_ADDRESS_BITS) == 0)
            return from;
    }
    return 0;
}

BT_PRIVATE uintptr_t btt_find_slot(const struct btt_call *top, const struct btt_call *call)
{
    /* Half of what was pushed for the hook is its arguments, one of which is the return address. */
    uintptr_t from = call->sp + BTT_HOOK_ARGUMENTS / 2, last = from + BTT_LARGEST_FRAME, slot;
    int same_site = call->return_address == top->return_address;

    if (same_site && call->sp == top->sp)
        return top->slot;
    if (last < from)
        last = UINTPTR_MAX - BTT_WORD;
    if (same_site && top->slot > from && top->slot < last)
        last = top->slot;
    if (!(slot = btt_search_stack(from, last, call->return_address)))
        return same_site ? top->slot : call->sp;
#ifndef BTT_FRAME_RECORDS
    /* That may be a mere copy. After a direct call the real one is just below the caller's frame. */
    for (last = top->sp + BTT_HOOK_ARGUMENTS; top->function && last >= top->sp; last -= 16) {
        if (last > slot && last - slot < BTT_SAME_STACK && BTT_AT(last - BTT_WORD) == call->return_address)
            return last - BTT_WORD;
    }
#endif
    return slot;
}

/* Whether a call's hook is its function's own, and not one inlined into a host with the same return address. */
BT_PRIVATE int btt_has_own_frame(const struct btt_call *call, const struct btt_call *host)
{
    return call->hook - call->function < BTT_MAX_PROLOGUE && !(call->function < host->hook && host->hook < call->hook);
}

BT_PRIVATE int btt_may_share_function(uintptr_t a, uintptr_t b) { return a - b + BTT_MAX_FUNCTION < 2 * BTT_MAX_FUNCTION; }

/* Returns the parent of a new call whose slot is also that of the top calls: one function, the host, and
 * those inlined into it. If the new call is inlined too, they are still open, except for an earlier pass
 * through the same hook. If it has a frame of its own, that has replaced theirs, and all have ended. */
BT_PRIVATE struct btt_call *btt_parent_in_same_frame(struct btt_call *top, const struct btt_call *call)
{
    struct btt_call *host = top, *open = top;

    for (;; host--) {
        if (host->hook == call->hook && host->function == call->function)
            open = host - 1;
        if (host[-1].slot != call->slot)
            break;
    }
    if (call->return_address != host->return_address)
        /* A buffer overflow changes the return address of a live frame too, but seldom so little. */
        return btt_may_share_function(call->return_address, host->return_address) ? host - 1 : open;
    return btt_has_own_frame(call, host) ? host - 1 : open;
}

#ifdef BTT_FRAME_RECORDS

/* Returns the parent of a new call that lies below the top one. A slot is at the bottom of its frame here,
 * so a new frame need not overwrite that of a skipped call. But the chain of frame pointers leads only
 * through live frames. It is not followed across a signal's frame, since the interrupted function may
 * have dropped its own already, to tail-call its exit hook. */
BT_PRIVATE struct btt_call *btt_parent_among_callers(struct btt_call *top, const struct btt_call *call)
{
    struct btt_call *open = top;
    uintptr_t slot = call->slot, caller;
    const uint32_t signal_frame = 4096;

    while ((caller = BTT_AT(slot - BTT_WORD) + BTT_WORD) > slot && caller % BTT_WORD == 0) {
        if (caller - slot > signal_frame && (slot != call->slot || BTT_IS_SIGRETURN(call->return_address)))
            break;
        while (open->slot < caller)
            open--;
        if (open->slot == caller)
            return open;
        if (!open->function || caller - call->slot > BTT_SAME_STACK)
            break;
        slot = caller;
    }
    return top;
}

#else

/* If an open call came from the same place as the new one, it has ended, and its caller is returned; unless
 * that caller has been entered again since, in a recursion. Slots do not show this case when a stale copy of
 * the return address in the new frame was taken for its slot. */
BT_PRIVATE struct btt_call *btt_parent_by_call_site(struct btt_call *top, const struct btt_call *call)
{
    struct btt_call *frame = top, *caller, *inner;

    while (frame->return_address != call->return_address || frame->slot == frame[-1].slot) {
        if (!frame->function || top - --frame > BTT_MAX_EXAMINED)
            return top;
    }
    if (!frame[-1].function || frame->slot + BTT_WORD < frame[-1].sp || frame->slot > frame[-1].slot || !btt_has_own_frame(call, frame))
        return top;
    for (caller = frame - 1; caller[-1].slot == caller->slot;)
        caller--;
    for (inner = frame; inner <= top; inner++) {
        if (inner->hook == caller->hook)
            return top;
    }
    return frame - 1;
}

/* Returns the parent of a new call that lies below the top one. An open call has ended if its slot has been
 * overwritten: by the return address of a function that is not instrumented, or by the new call's arguments. */
BT_PRIVATE struct btt_call *btt_parent_among_callers(struct btt_call *top, const struct btt_call *call)
{
    struct btt_call *open = btt_parent_by_call_site(top, call), *frame, *nearest = top, *overwritten = NULL;

    for (frame = open; frame[-1].function && frame[-1].slot - call->slot < BTT_SAME_STACK && top - frame < BTT_MAX_EXAMINED; frame--) {
        if (call->return_address - frame[-1].hook < call->return_address - nearest->hook)
            nearest = frame - 1;
        if (frame->return_address == frame[-1].return_address || frame->slot - call->slot >= BTT_SAME_STACK ||
            btt_search_stack(frame->slot, frame[-1].slot, frame->return_address))
            continue;
        if (btt_may_share_function(BTT_AT(frame->slot), frame->return_address))
            open = frame - 1;
        else if (!overwritten)
            overwritten = frame;
    }
    /* A buffer overflow overwrites a slot too. But then the new call comes from the top call's code, and not
     * from that of nearest, the outer call whose hook is closest before its return address. */
    if (open == top && overwritten && nearest < overwritten && call->return_address - nearest->hook < BTT_MAX_FUNCTION &&
        nearest->sp - call->slot < BTT_MAX_ARGUMENTS)
        return nearest;
    return open;
}

#endif

/* Returns the innermost call that is neither lower in the stack than a new one, nor on a signal's stack that has been left. */
BT_PRIVATE struct btt_call *btt_call_above(struct btt_thread *thread, struct btt_call *top, const struct btt_call *call)
{
    uintptr_t lowest = 0;

    /* A signal handler's stack may lie above the one that it interrupted. */
    if (thread->alternate_size && call->sp - thread->alternate >= thread->alternate_size) {
        if (top->sp - thread->alternate >= thread->alternate_size)
            thread->alternate_size = 0;
        while (top->sp - thread->alternate < thread->alternate_size)
            top--;
    }
    if (top->slot < call->slot) {
        int error = errno;
        stack_t alternate;

        if (sigaltstack(NULL, &alternate) == 0 && call->sp - (uintptr_t)alternate.ss_sp < alternate.ss_size) {
            lowest = thread->alternate = (uintptr_t)alternate.ss_sp;
            thread->alternate_size = alternate.ss_size;
        }
        errno = error;
    }
    while (top->slot < call->slot && top->slot >= lowest)
        top--;
    return top;
}

/* Returns the innermost call that is still open as a new one begins. */
BT_PRIVATE struct btt_call *btt_parent(struct btt_thread *thread, struct btt_call *top, const struct btt_call *call)
{
    top = btt_call_above(thread, top, call);
    if (top->state & BTT_PROBED)
        return top->slot == call->slot ? top - 1 : top;
    if (top->slot == call->slot)
        return btt_parent_in_same_frame(top, call);
    return top->slot < call->slot ? top : btt_parent_among_callers(top, call);
}

/* Passes over the calls on the alternate signal stack, unless sp is there too. */
BT_PRIVATE struct btt_call *btt_off_signal_stack(const struct btt_thread *thread, struct btt_call *top, uintptr_t sp)
{
    if (thread->alternate_size && sp - thread->alternate >= thread->alternate_size) {
        while (top->sp - thread->alternate < thread->alternate_size)
            top--;
    }
    return top;
}

/* Returns the open call that an exit hook ends, or NULL if there is none. A hook
 * that is jumped to, not called, runs when the frame is already gone. */
BT_PRIVATE struct btt_call *btt_find_exiting_call(const struct btt_thread *thread, struct btt_call *top, uintptr_t function,
                                        uintptr_t sp, int jumped)
{
    struct btt_call *found = NULL;

    for (top = btt_off_signal_stack(thread, top, sp); top > thread->bottom; top--) {
        if (top->slot >= sp && jumped && found)
            break;
        if (top->function == function) {
            found = top;
            if (top->slot >= sp)
                break;
        }
    }
    return found;
}
