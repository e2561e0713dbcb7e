/* ---- Thumb instructions (Arm ARM for ARMv7-A, A6), and conditions in both states ---- */

/* The target of bl, blx or the long b that ends at pc. */
BT_PRIVATE uintptr_t bt_thumb_target(uintptr_t pc, uint32_t in)
{
    uint32_t sign = in >> 26 & 1, high = (~(in >> 13 ^ sign) & 1) << 1 | (~(in >> 11 ^ sign) & 1);
    uintptr_t target = pc + BT_SIGNED(sign << 24 | high << 22 | (in >> 4 & 0x3ff000) | (in & 0x7ff) << 1, 25);
    return in & 0x1000 ? target : target & ~3u;
}

BT_PRIVATE int bt_thumb_miscellaneous(bt_path *path, unsigned in)
{
    switch (in >> 8 & 15) {
    case 0: bt_add(path, BT_SP, BT_SP, in & 0x80 ? 0 - 4 * (in & 0x7f) : 4 * (in & 0x7f)); break;
    case 1: case 3: case 9: case 11:
        path->target = path->state.pc + 2 + ((in >> 3 & 0x40) | (in >> 2 & 0x3e));
        return BT_BRANCH;
    case 2: case 10: bt_forget(path, in & 7); break;
    case 4: case 5: return bt_arm_multiple(path, (in & 0xff) | (in & 0x100) << 6, BT_SP, BT_PUSH);
    case 12: case 13: return bt_arm_multiple(path, (in & 0xff) | (in & 0x100) << 7, BT_SP, BT_POP);
    case 14: return BT_STOP;
    case 15:
        if (in & 15)
            path->marks.it_state = (uint8_t)in;
    }
    return BT_NEXT;
}

/* The instructions that can name the high registers. */
BT_PRIVATE int bt_thumb_special(bt_path *path, unsigned in)
{
    unsigned op = in >> 8 & 3, to = (in >> 4 & 8) | (in & 7), from = in >> 3 & 15;
    if (op == 3 && in & 0x80)
        return BT_CALL;
    if (op == 3 && from == BT_PC) {
        path->target = path->state.r[BT_PC];
        return BT_JUMP;
    }
    if (op == 3 || (op == 2 && to == BT_PC))
        return bt_arm_jump(path, from, bt_value(path, from));
    if (op == 0)
        bt_add_register(path, to, to, from, 0);
    else if (op == 2)
        bt_add(path, to, from, 0);
    return op == 0 && to == BT_PC ? BT_INDIRECT : BT_NEXT;
}

BT_PRIVATE int bt_thumb_execute(bt_path *path, unsigned in)
{
    unsigned low = in & 7, middle = in >> 3 & 7, third = in >> 6 & 7, high = in >> 8 & 7, byte = in & 0xff;
    switch (in >> 11) {
    case 0: bt_set(&path->state, low, path->state.r[middle] << (in >> 6), BT_KNOWS(&path->state, middle)); break;
    case 3:
        if (in & 0x400)
            bt_add(path, low, middle, in & 0x200 ? 0 - third : third);
        else
            bt_add_register(path, low, middle, third, in & 0x200);
        break;
    case 4: bt_set(&path->state, high, byte, 1); break;
    case 6: case 7: bt_add(path, high, high, in & 0x800 ? 0 - byte : byte); break;
    case 8:
        if (in & 0x400)
            return bt_thumb_special(path, in);
        if (!(0x0d00 >> (in >> 6 & 15) & 1)) /* all but the comparisons */
            bt_forget(path, low);
        break;
    case 1: case 2: case 11: case 13: case 15: case 17: bt_forget(path, low); break;
    case 9: return bt_arm_transfer(path, high, BT_PC, 4 * byte, BT_LOADS | BT_ADDS | BT_BEFORE);
    case 18: case 19: return bt_arm_transfer(path, high, BT_SP, 4 * byte, (in >> 11 & 1) | BT_ADDS | BT_BEFORE);
    case 20: case 24: bt_forget(path, high); break;
    case 21: bt_add(path, high, BT_SP, 4 * byte); break;
    case 22: case 23: return bt_thumb_miscellaneous(path, in);
    case 25: path->state.known &= ~(byte | BT_BIT(high)); break;
    case 26: case 27:
        path->target = path->state.pc + 2 + (BT_SIGNED(in, 8) << 1);
        return in >> 8 == 0xde ? BT_STOP : in >> 8 == 0xdf ? BT_NEXT : BT_BRANCH;
    case 28:
        path->target = path->state.pc + 2 + (BT_SIGNED(in, 11) << 1);
        return BT_JUMP;
    }
    return BT_NEXT;
}

BT_PRIVATE int bt_thumb2_branch(bt_path *path, uint32_t in)
{
    uintptr_t code = BT_ADDRESS(path->target = bt_thumb_target(path->state.pc, in));
    /* GCC's Thumb-1 switch calls a helper, which returns past the table that follows. */
    if ((in & 0x5000) == 0x5000 && bt_readable(path->walk, code, 4) && (BT_U16_AT(code) | 1) == 0xb403 && BT_U16_AT(code + 2) == 0x4671)
        return BT_INDIRECT;
    if (in & 0x5000)
        return in & 0x4000 ? BT_CALL : BT_JUMP;
    if ((in >> 23 & 7) == 7)
        return (in & 0x07f02000) == 0x07f02000 ? BT_STOP : BT_NEXT;
    path->target = path->state.pc +
                   BT_SIGNED((in >> 6 & 0x100000) | (in & 0x800) << 8 | (in & 0x2000) << 5 | (in >> 4 & 0x3f000) | (in & 0x7ff) << 1, 21);
    return BT_BRANCH;
}

BT_PRIVATE void bt_thumb2_immediate(bt_path *path, uint32_t in)
{
    unsigned op = in >> 21 & 31, from = in >> 16 & 15, to = in >> 8 & 15;
    uintptr_t number = (in >> 15 & 0x800) | (in >> 4 & 0x700) | (in & 0xff);
    int exact = op >= 16 || number < 0x100 || number >= 0x400;
    if (op < 16 && number >= 0x400)
        number = (0x80 | (number & 0x7f)) << (32 - (number >> 7));
    if (exact && (op == 8 || op == 16 || op == 13 || op == 21))
        bt_add(path, to, from, op % 8 == 0 ? number : 0 - number);
    else
        bt_set(&path->state, to, op == 18 ? from << 12 | number : number, exact && (op == 18 || (op == 2 && from == BT_PC)));
}

BT_PRIVATE int bt_thumb2_transfer(bt_path *path, uint32_t in)
{
    unsigned loads = in >> 20 & 1, base = in >> 16 & 15, n = in >> 12 & 15;
    int word = (in >> 21 & 11) == 2;
    if (word && (in >> 23 & 1 || base == BT_PC))
        return bt_arm_transfer(path, n, base, in & 0xfff, (in >> 20 & BT_ADDS) | BT_BEFORE | loads);
    if (word && in & 0x800)
        return bt_arm_transfer(path, n, base, in & 0xff, (in >> 6 & (BT_BEFORE | BT_ADDS)) | (in >> 7 & BT_WRITES_BACK) | loads);
    if (loads)
        bt_forget(path, n);
    return word && loads && n == BT_PC ? BT_INDIRECT : BT_NEXT;
}

BT_PRIVATE int bt_thumb2_execute(bt_path *path, uint32_t in)
{
    unsigned how = in >> 20 & 31, op = in >> 21 & 15, base = in >> 16 & 15, to = in >> 8 & 15;
    switch (in >> 25 & 15) {
    case 4:
        if (!(in >> 22 & 1))
            return bt_arm_multiple(path, in & 0xffff, base, how);
        if (how & (BT_BEFORE | BT_WRITES_BACK))
            bt_arm_double(path, in >> 12 & 15, to, base, 4 * (in & 0xff), how);
        return (in & 0xfff0ffe0) == 0xe8d0f000 ? BT_INDIRECT : BT_NEXT; /* tbb and tbh */
    case 5:
        if ((in & 0x70f0) == 0 && (op == 8 || op == 13))
            bt_add_register(path, to, base, in & 15, op == 13);
        else if ((in & 0x70f0) == 0 && op == 2 && base == BT_PC)
            bt_add(path, to, in & 15, 0);
        else
            bt_forget(path, to);
        break;
    case 6: bt_arm_coprocessor(path, in); break;
    case 8: case 9: case 10: case 11:
        if (in & 0x8000)
            return bt_thumb2_branch(path, in);
        bt_thumb2_immediate(path, in);
        break;
    case 12: return bt_thumb2_transfer(path, in);
    case 13: bt_forget(path, to); break;
    }
    return BT_NEXT;
}

/* Settles an instruction that runs only on a condition, given the state before it. */
BT_PRIVATE int bt_settle(bt_path *path, int flow, unsigned condition, bt_frame *before, bt_marks marks)
{
    unsigned n;
    before->pc = path->state.pc;
    /* One that moves sp starts a conditional epilogue: leave all of that out. */
    if (marks.skipping == condition + 1 || (flow == BT_NEXT && before->r[BT_SP] != path->state.r[BT_SP])) {
        path->state = *before;
        path->marks = marks;
        path->marks.skipping = (uint8_t)(flow == BT_NEXT ? condition + 1 : 0);
        return BT_NEXT;
    }
    if (flow == BT_JUMP)
        return BT_BRANCH;
    if (flow != BT_NEXT && flow != BT_CALL && bt_first_visit(path, before->pc - 2))
        bt_fork_at(path, before, marks, before->pc);
    for (n = 0; flow == BT_NEXT && n < BT_PC; n++)
        if (before->r[n] != path->state.r[n] || !BT_KNOWS(before, n))
            bt_forget(path, n);
    return flow;
}

BT_PRIVATE int bt_execute(bt_path *path)
{
    uintptr_t at = BT_ADDRESS(path->state.pc);
    unsigned thumb = path->state.pc & 1, it = path->marks.it_state, condition;
    uint32_t in;
    bt_frame before;
    bt_marks marks;
    int flow;
    if ((!thumb && at % 4 != 0) || !bt_readable(path->walk, at, 4))
        return BT_STOP;
    in = thumb ? BT_U16_AT(at) : BT_U32_AT(at);
    condition = !thumb ? in >> 28 : it != 0 ? it >> 4 : BT_ALWAYS;
    if (thumb && in >= 0xe800)
        in = in << 16 | BT_U16_AT(at + 2);
    path->state.pc += thumb && in < 0xe800 ? 2 : 4;
    path->marks.it_state = (uint8_t)(it & 7 ? (it & 0xe0) | (it << 1 & 0x1f) : 0);
    bt_set(&path->state, BT_PC, at + (thumb ? 4 : 8), 1);
    before = path->state;
    marks = path->marks;
    flow = !thumb ? bt_arm_execute(path, in) : in < 0xe800 ? bt_thumb_execute(path, in) : bt_thumb2_execute(path, in);
    return condition < BT_ALWAYS ? bt_settle(path, flow, condition, &before, marks) : flow;
}

BT_PRIVATE int bt_call_before(bt_walk *walk, uintptr_t pc, uintptr_t *target)
{
    uint32_t in;
    *target = 0;
    if (pc % 4 == 2 || !bt_readable(walk, BT_ADDRESS(pc) - 8, 8))
        return 0;
    if (!(pc & 1))
        return bt_arm_call_before(pc, target);
    in = (uint32_t)BT_U16_AT(pc - 5) << 16 | BT_U16_AT(pc - 3);
    if ((in & 0xf800c000) == 0xf000c000)
        *target = bt_thumb_target(pc, in);
    return *target != 0 || (in & 0xff87) == 0x4780;
}

BT_PRIVATE uintptr_t bt_entry_at(uintptr_t pc)
{
    unsigned first = BT_U16_AT(BT_ADDRESS(pc)), second, i;
    if (!(pc & 1))
        return bt_arm_entry_at(pc);
    second = first >= 0xe800 ? BT_U16_AT(pc + 1) : 0;
    if (first >> 8 != 0xb5 && (first != 0xe92d || !(second & 0x4000)) && (first != 0xf84d || second != 0xed04))
        return 0;
    for (i = 0; i < 2 && (first = BT_U16_AT(pc - 3), first >> 4 == 0xb40 || first >> 3 == 0xb080 >> 3); i++)
        pc -= 2;
    return pc;
}
