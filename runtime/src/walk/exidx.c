/* ---- Unwinding by .ARM.exidx (Exception Handling ABI for the Arm Architecture, section 10) ---- */

#define BT_PREL31(address, word) ((uintptr_t)(address) + BT_SIGNED(word, 31))

typedef struct {
    bt_walk *walk;
    uintptr_t word, next; /* the bytes in hand, highest first, and where more are */
    unsigned bytes, words;
} bt_opcodes;

BT_PRIVATE unsigned bt_opcode(bt_opcodes *codes)
{
    if (codes->bytes == 0) {
        if (codes->words == 0)
            return 0xb0; /* finish */
        if (!bt_fetch(codes->walk, codes->next, &codes->word))
            return 0xff;
        codes->words--;
        codes->next += 4;
        codes->bytes = 4;
    }
    return codes->word >> 8 * --codes->bytes & 0xff;
}

BT_PRIVATE int bt_find_opcodes(bt_walk *walk, uintptr_t address, bt_opcodes *codes)
{
    const int32_t *entry = walk->module.index;
    size_t count = walk->module.index_count;
    uintptr_t at, word;
    for (; count > 1; count -= count / 2)
        if (BT_PREL31(entry + count / 2 * 2, entry[count / 2 * 2]) <= address)
            entry += count / 2 * 2;
    if (count == 0 || BT_PREL31(entry, entry[0]) > address || entry[1] == 1)
        return 0;
    at = entry[1] < 0 ? (uintptr_t)(entry + 1) : BT_PREL31(entry + 1, entry[1]);
    if (!bt_fetch(walk, at, &word))
        return 0;
    codes->walk = walk;
    codes->word = word;
    codes->bytes = word >> 24 > 0x80 ? 2 : 3;
    codes->words = word >> 24 > 0x80 ? word >> 16 & 0xff : 0;
    if (word >> 31 == 0) { /* a personality routine of GCC's, then opcodes */
        if (!bt_fetch(walk, at += 4, &codes->word))
            return 0;
        codes->words = codes->word >> 24;
    }
    codes->next = at + 4;
    return word >> 24 <= 0x82;
}

BT_PRIVATE int bt_pop_list(bt_walk *walk, bt_frame *frame, unsigned list)
{
    uintptr_t sp = frame->r[BT_SP];
    unsigned n;
    for (n = 0; list >> n != 0; n++, sp += 4 * (list >> (n - 1) & 1))
        if (list >> n & 1)
            bt_restore(walk, frame, n, sp);
    if (!(list & BT_BIT(BT_SP)))
        frame->r[BT_SP] = sp;
    return list != 0;
}

BT_PRIVATE int bt_run_opcode(bt_opcodes *codes, unsigned op, bt_frame *frame)
{
    uintptr_t *sp = &frame->r[BT_SP];
    unsigned shift = 2;
    if (op < 0x80) {
        *sp += op < 0x40 ? 4 * op + 4 : 0 - 4 * (op - 0x40) - 4;
    } else if (op < 0x90) {
        return bt_pop_list(codes->walk, frame, ((op & 15) << 8 | bt_opcode(codes)) << 4);
    } else if (op < 0xa0) {
        *sp = frame->r[op & 15];
        return BT_KNOWS(frame, op & 15);
    } else if (op < 0xb0) {
        return bt_pop_list(codes->walk, frame, ((2u << (op & 7)) - 1) << 4 | (op & 8) << 11);
    } else if (op == 0xb1) {
        return bt_pop_list(codes->walk, frame, bt_opcode(codes) & 15);
    } else if (op == 0xb2) {
        for (*sp += 0x204; op & 0x80 && shift < 32; shift += 7)
            *sp += ((op = bt_opcode(codes)) & 0x7f) << shift;
    } else if (op == 0xb3 || op == 0xc8 || op == 0xc9) { /* floating-point registers */
        *sp += 8 * (bt_opcode(codes) & 15) + (op == 0xb3 ? 12 : 8);
    } else if (op >> 3 == 0xb8 >> 3 || op >> 3 == 0xd0 >> 3) {
        *sp += 8 * (op & 7) + (op < 0xd0 ? 12 : 8);
    } else {
        return 0;
    }
    return 1;
}

/* Returns 1 if it found the caller, else 0: even "cannot unwind" only says that
 * the code was built without tables. They describe no prologue or epilogue. */
BT_PRIVATE BT_NOINLINE int bt_step_by_table(bt_walk *walk, bt_frame *caller)
{
    bt_opcodes codes;
    unsigned op;
    if (!bt_find_opcodes(walk, bt_lookup_address(&walk->frame), &codes))
        return 0;
    caller->known = walk->frame.known & ~BT_BIT(BT_PC);
    while ((op = bt_opcode(&codes)) != 0xb0)
        if (!bt_run_opcode(&codes, op, caller))
            return 0;
    caller->pc = caller->r[BT_KNOWS(caller, BT_PC) ? BT_PC : BT_LR];
    return BT_KNOWS(caller, BT_SP) && (BT_KNOWS(caller, BT_PC) || BT_KNOWS(caller, BT_LR));
}
