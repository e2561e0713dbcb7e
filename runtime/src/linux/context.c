/* ---- The registers that a signal saves: the kernel's struct sigcontext ---- */

BT_PRIVATE void bt_frame_from_context(bt_frame *frame, uintptr_t context)
{
    unsigned n;
    for (n = 0; n < BT_REGISTERS; n++)
        bt_set(frame, n, BT_CONTEXT_WORD(context, bt_walked_words[n]), 1);
    frame->pc = BT_CONTEXT_WORD(context, BT_CONTEXT_PC) | BT_CONTEXT_MODE(BT_CONTEXT_WORD(context, BT_CONTEXT_FLAGS));
    frame->exact = 1;
}

/* Signal trampolines are known by their bytes: musl's, uClibc's and the kernel's have no tables. */
BT_PRIVATE size_t bt_context_offset(bt_walk *walk, uintptr_t pc)
{
    return bt_readable(walk, BT_ADDRESS(pc), 8) ? bt_sigreturn_offset(pc) : 0;
}

BT_PRIVATE int bt_is_trampoline(bt_walk *walk, uintptr_t pc)
{
    return bt_context_offset(walk, pc) != 0;
}

BT_PRIVATE int bt_step_by_system(bt_walk *walk, bt_frame *caller)
{
    uintptr_t offset = bt_context_offset(walk, walk->frame.pc), context = walk->frame.r[BT_SP] + offset;
    if (offset == 0 || context % 4 != 0 || !bt_readable(walk, context, (BT_CONTEXT_FLAGS + 1) * BT_WORD))
        return 0;
    caller->known = 0;
    bt_frame_from_context(caller, context);
    return 1;
}
