/* ---- Unwinding by .pdata (Microsoft's "x64 exception handling") ----
 *
 * RtlVirtualUnwind would fault on a damaged stack. */

#define BT_MAX_CHAIN 32

/* Undoes what an UNWIND_INFO says that the prologue has done by an offset in it.
 * Returns 1, or 2 if that includes the machine's own frame, or 0 if it is beyond us. */
BT_PRIVATE int bt_undo_prologue(bt_walk *walk, uintptr_t info, uintptr_t offset, bt_frame *frame)
{
    static const uint8_t slots[16] = {1, 2, 1, 1, 2, 3, 2, 3, 2, 3, 1};
    uintptr_t code = info + 4, end = code + 2 * (uintptr_t)BT_U8_AT(info + 2), *sp = &frame->r[BT_SP], base = *sp, at;
    unsigned pointer = bt_x86_register(BT_U8_AT(info + 3) & 15u);
    int result = 1;
    /* Registers are saved relative to the frame pointer once that is set. */
    if ((BT_U8_AT(info + 3) & 15) != 0 && offset >= BT_U8_AT(info + 1))
        base = frame->r[pointer] - (BT_U8_AT(info + 3) & 0xf0u);
    for (; code < end; code += at) {
        unsigned op = BT_U8_AT(code + 1) & 15u, operand = BT_U8_AT(code + 1) >> 4, n = bt_x86_register(operand);
        if ((at = 2 * (uintptr_t)(op == 1 ? 2 + (operand & 1) : op == 6 && (BT_U8_AT(info) & 7) > 1 ? 1 : slots[op])) == 0)
            return 0;
        switch (BT_U8_AT(code) <= offset ? op : 6) {
        case 0: bt_restore(walk, frame, n, *sp); *sp += 8; break;
        case 1: *sp += operand ? BT_U32_AT(code + 2) : 8u * BT_U16_AT(code + 2); break;
        case 2: *sp += 8 * operand + 8; break;
        case 3: bt_set(frame, BT_SP, frame->r[pointer] - (BT_U8_AT(info + 3) & 0xf0u), BT_KNOWS(frame, pointer)); break;
        case 4: bt_restore(walk, frame, n, base + 8u * BT_U16_AT(code + 2)); break;
        case 5: bt_restore(walk, frame, n, base + BT_U32_AT(code + 2)); break;
        case 10:
            result = bt_fetch(walk, *sp + 8 * operand, &frame->pc) && bt_fetch(walk, *sp + 8 * operand + 24, sp) ? 2 : 0;
            break;
        }
    }
    return result;
}

/* The tables do not describe epilogues, which are made of pops, jumps and returns. */
BT_PRIVATE int bt_may_be_epilogue(bt_walk *walk, uintptr_t pc)
{
    bt_instruction in;
    if (!bt_readable(walk, pc, BT_LONGEST_INSTRUCTION))
        return 0;
    bt_decode(pc, &in);
    return in.op >> 3 == 0x58 >> 3 || in.op == 0xc2 || in.op == 0xc3 || in.op == 0xe9 || in.op == 0xeb || (in.op == 0xff && in.reg == 4);
}

/* Returns 1 if it found the caller, 2 if that is code that an exception interrupted,
 * 0 if no table covers the frame, and -1 if one does and leads nowhere. */
BT_PRIVATE int bt_step_by_table(bt_walk *walk, bt_frame *caller)
{
    const uint32_t *entry = (const uint32_t *)walk->module.index;
    uintptr_t base = walk->module.base, address = bt_lookup_address(&walk->frame) - base, offset, info;
    size_t count = walk->module.index_count, links;
    for (; count > 1; count -= count / 2)
        if (entry[count / 2 * 3] <= address)
            entry += count / 2 * 3;
    if (count == 0 || address < entry[0] || address >= entry[1] || (walk->frame.exact && bt_may_be_epilogue(walk, walk->frame.pc)))
        return 0;
    offset = walk->frame.pc - base - entry[0];
    for (links = 0; links < BT_MAX_CHAIN; links++, offset = UINTPTR_MAX) {
        int result;
        info = base + entry[2];
        if (info % 4 != 0 || !bt_readable(walk, info, 4) || !bt_readable(walk, info, 20 + 2 * (size_t)BT_U8_AT(info + 2)) ||
            (result = bt_undo_prologue(walk, info, offset, caller)) == 0)
            return 0;
        if (result == 2)
            return caller->exact = 1, 2;
        if (!(BT_U8_AT(info) & 0x20)) /* not chained to another entry */
            break;
        entry = (const uint32_t *)(info + 4 + 2 * (uintptr_t)((BT_U8_AT(info + 2) + 1) & ~1));
    }
    caller->r[BT_SP] += 8;
    return bt_fetch(walk, caller->r[BT_SP] - 8, &caller->pc) ? 1 : -1;
}
