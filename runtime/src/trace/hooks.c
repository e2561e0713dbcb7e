/* ---- The hooks ----
 *
 * The usual way through each is one read of the counter and some plain stores.
 * The read is most of the cost. Whatever is unusual goes the slow way.
 */

/* The instrumented function's stack pointer. */
#if defined(__clang__) && !defined(BTT_CLANG_KNOWS_CFA)
#define BTT_CALLER_SP() ((uintptr_t)__builtin_frame_address(0) + 2 * BTT_WORD)
#else
#define BTT_CALLER_SP() ((uintptr_t)__builtin_dwarf_cfa())
#endif

/* The hooks are weak, so that a program may keep its own, and quick in a debug build too. */
#if defined(__OPTIMIZE__) || defined(__clang__)
#define BTT_HOOK BT_PUBLIC BT_NOINLINE __attribute__((weak))
#else
#define BTT_HOOK BT_PUBLIC BT_NOINLINE __attribute__((weak, optimize("O2")))
#endif

/* A hash of a parent: which hook made it, and how far up the stack it is. If a site meets the
 * same again, no call between them has been skipped, and nesting.c need not be asked. */
#define BTT_PARENT_KEY(top, new_slot) ((top)->slot - (new_slot) + (top)->hook * 0x61c88647u)

#if defined(BTT_PATCHING) && defined(__GLIBC__) && !defined(__UCLIBC__)
/* These are in patch/values.c. A function's arguments wait for its entry hook, and its exit hook leaves its end to a probe. */
BT_PRIVATE int btt_arguments_wait_for(const struct btt_thread *thread, const struct btt_call *call);
BT_PRIVATE void btt_adopt_arguments(struct btt_thread *thread, const struct btt_call *call);
BT_PRIVATE void btt_hand_to_probe(const struct btt_thread *thread, struct btt_call *call);
#define BTT_IS_AWAITED(call) ((call)->state & BTT_AWAITED)
#else
#define btt_arguments_wait_for(thread, call) 0
#define btt_adopt_arguments(thread, call) ((void)0)
#define btt_hand_to_probe(thread, call) ((void)0)
#define BTT_IS_AWAITED(call) 0
#endif

/* Ends the calls above open, unclaims the writer, and reports whether that took effect. */
BT_PRIVATE int btt_end_calls(struct btt_writer *writer, uintptr_t sp, struct btt_call *open, int unwound)
{
    const struct btt_call *call;
    size_t count = 0;

    for (call = writer->top; call > open; call--)
        count += call->state & BTT_RECORDED;
    return btt_commit_slowly(writer, sp, open, count > 0, 0, unwound ? count : 0);
}

BTT_COLD void btt_count_lost_call(void)
{
    if (btt_add_to_word(&btt.header->lost_low, 1) == UINT32_MAX)
        btt_add_to_word(&btt.header->lost_high, 1);
}

/* Reports whether the hook at sp has turned out to be a guest's, which took the thread for its own.
 * The kernel is asked only if sp is far from where the thread was last seen. */
BT_PRIVATE int btt_is_new_guest(struct btt_thread *thread, const struct btt_call *top, uintptr_t sp)
{
    if (sp <= top->slot && (top->sp - sp < BTT_SAME_STACK || sp - thread->verified_sp + BTT_SAME_STACK < 2 * BTT_SAME_STACK))
        return 0;
    if (btt_identify()->thread != thread)
        return 1;
    thread->verified_sp = sp;
    return 0;
}

/* Finds a call's slot, and returns the innermost call that is still open, or NULL if the thread is the wrong one. */
BT_PRIVATE struct btt_call *btt_locate_call(struct btt_thread *thread, struct btt_call *top, struct btt_call *call, struct btt_site *site)
{
    struct btt_call *parent;

    if (site) {
        call->slot = call->sp + site->slot_offset;
        if (site->parent_key == BTT_PARENT_KEY(top, call->slot))
            return top;
    }
    if (btt_is_new_guest(thread, top, call->sp))
        return NULL;
    call->slot = btt_find_slot(top, call);
    parent = btt_parent(thread, top, call);
    /* A guest leaves no key, by which the next one might pass for the owner. Nor does a call with arguments, which the quick way would miss. */
    if (site && parent == top && call->slot == call->sp + site->slot_offset && call->slot <= top->slot && thread == btt_local.owner.thread &&
        !btt_arguments_wait_for(thread, call))
        site->parent_key = BTT_PARENT_KEY(top, call->slot);
    return parent;
}

BT_PRIVATE BT_NOINLINE void btt_enter_slowly(uintptr_t function, uintptr_t return_address, uintptr_t hook, uintptr_t sp)
{
    struct btt_thread *thread;
    struct btt_writer *writer;
    struct btt_call call;

    call.function = function;
    call.return_address = return_address;
    call.hook = hook;
    call.sp = sp;
    while ((writer = btt_claim_slowly(sp, &thread)) != NULL) {
        struct btt_site *site = btt_find_site(&call);
        struct btt_call *parent = btt_locate_call(thread, writer->top, &call, site);
        uint32_t mode = *writer->mode;
        int wanted = site && site->id && (mode == BTT_QUICK || mode == BTT_RECORDING);

        if (!parent) {
            btt_unclaim(writer, sp);
        } else if (parent != writer->top) {
            btt_end_calls(writer, sp, parent, 1);
        } else if (!site) {
            btt_unclaim(writer, sp);
            if (!btt_define_site(&call, call.slot == parent->slot ? BTT_SITE_INLINED : 0))
                break;
        } else if (btt_commit_slowly(writer, sp, btt_fill_next_call(writer, &call, wanted), wanted, BT_LITTLE32(site->id), 0)) {
            if (mode == BTT_LOSING && site->id)
                btt_count_lost_call();
            btt_adopt_arguments(thread, &call);
            break;
        }
    }
    BTT_CALL_NEXT(enter, function, return_address);
}

BT_PRIVATE BT_NOINLINE void btt_exit_slowly(uintptr_t function, uintptr_t return_address, uintptr_t sp, int jumped)
{
    struct btt_thread *thread;
    struct btt_writer *writer;

    while ((writer = btt_claim_slowly(sp, &thread)) != NULL) {
        struct btt_call *top = writer->top, *call = btt_find_exiting_call(thread, top, function, sp, jumped);
        int unwound;

        if (!call) {
            btt_unclaim(writer, sp);
            break;
        }
        /* gcc runs the exit hooks of the frames that an exception leaves. */
        unwound = call->state - BTT_IS_AWAITED(call) < BTT_STATE(writer, 0);
        if (call != top) {
            btt_end_calls(writer, sp, call, 1);
        } else if (BTT_IS_AWAITED(call) && !unwound && !jumped) {
            btt_hand_to_probe(thread, call);
            if (btt_unclaim(writer, sp))
                break;
        } else if (btt_end_calls(writer, sp, call - 1, unwound)) {
            break;
        }
    }
    BTT_CALL_NEXT(exit, function, return_address);
}

BTT_HOOK void __cyg_profile_func_enter(void *callee, void *call_site)
{
    struct btt_writer *writer = btt_local.quick;
    struct btt_call call;

    call.function = (uintptr_t)callee;
    call.return_address = (uintptr_t)call_site;
    call.hook = (uintptr_t)__builtin_return_address(0);
    call.sp = BTT_CALLER_SP();
    if (btt_claim(writer, call.sp)) {
        int found;
        const struct btt_site *site = btt_probe_site(BTT_LOAD(btt.sites), call.hook, call.return_address, call.function, &found);
        uint64_t now, elapsed;

        call.slot = call.sp + site->slot_offset;
        if (BTT_RARELY(!found || site->parent_key != BTT_PARENT_KEY(writer->top, call.slot) || writer->top >= writer->limit)) {
            btt_unclaim(writer, call.sp);
        } else if (BTT_RARELY(!site->id)) {
            if (btt_commit_silently(writer, call.sp, btt_fill_next_call(writer, &call, 0)))
                return;
        } else if (BTT_RARELY(*writer->mode != BTT_QUICK || !BTT_HAS_ROOM(writer) ||
                              (elapsed = (now = BTT_COUNTER()) - writer->ticks) >= BTT_SHORT_TIME)) {
            btt_unclaim(writer, call.sp);
        } else {
            struct btt_call *top = btt_fill_next_call(writer, &call, 1);
            uint8_t *end = btt_put_short_number(writer->cursor, (uint32_t)elapsed << 1 | 1);

            __builtin_memcpy(end, &site->id, sizeof site->id);
            if (!BTT_RARELY(!btt_commit(writer, call.sp, top, 1, end + site->id_size, now)))
                return;
        }
    }
    btt_enter_slowly(call.function, call.return_address, call.hook, call.sp);
}

BTT_HOOK void __cyg_profile_func_exit(void *callee, void *call_site)
{
    uintptr_t function = (uintptr_t)callee, sp = BTT_CALLER_SP();
    /* If the function tail-calls this hook, its frame is gone already. */
    int jumped = __builtin_return_address(0) == call_site;
    struct btt_writer *writer = btt_local.quick;

    if (btt_claim(writer, sp)) {
        struct btt_call *top = writer->top;
        uint64_t now, elapsed;

        if (BTT_RARELY(top->function != function || (jumped ? top[-1].slot : top->slot) < sp)) {
            btt_unclaim(writer, sp);
        } else if (BTT_RARELY(!(top->state & BTT_RECORDED))) {
            if (btt_commit_silently(writer, sp, top - 1))
                return;
        } else if (BTT_RARELY(top->state != BTT_STATE(writer, 1) || *writer->mode != BTT_QUICK || !BTT_HAS_ROOM(writer) ||
                              (elapsed = (now = BTT_COUNTER()) - writer->ticks) >= BTT_SHORT_TIME)) {
            btt_unclaim(writer, sp);
        } else if (!BTT_RARELY(!btt_commit(writer, sp, top - 1, 1, btt_put_short_number(writer->cursor, (uint32_t)elapsed << 1), now))) {
            return;
        }
    }
    btt_exit_slowly(function, (uintptr_t)call_site, sp, jumped);
}
