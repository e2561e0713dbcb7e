/* ---- AArch64 ---- */

#if BT_CPU_PART == 1

/* The walker follows x12 to x16, which compilers use to size large frames, and then x29, x30 and sp. */
#define BT_REGISTERS 8
#define BT_FP 5
#define BT_LR 6
#define BT_SP 7
#define BT_FROM_DWARF(number) ((number) - 29 < 3 ? (number) - 24 : (number) - 12 < 5 ? (number) - 12 : BT_REGISTERS)
#define BT_PRESERVED 0xa0u
#define BT_KEPT BT_FP, BT_LR
#define BT_ADJUST_CALLER bt_pass_lazy_binding
#define BT_CONTEXT_AT 176
#define BT_CONTEXT_PC 33
#define BT_CONTEXT_FLAGS 34

/* The offsets are those of bt_frame. */
#define BT_SAVE(frame) \
    __asm__ __volatile__("adr x9, 1f\n\tstr x9, [%0]\n\tmov x9, sp\n\tstr x9, [%0, #64]\n\tstr x29, [%0, #48]\n1:" \
                         : : "r"(frame) : "x9", "memory"); \
    (frame)->known = BT_BIT(BT_SP) | BT_BIT(BT_FP)

/* Pointer authentication signs the high bits of a return address. */
#define BT_STRIP bt_strip_signature
#define BTT_ADDRESS_BITS (((uintptr_t)1 << 48) - 1)

#define BTT_FRAME_RECORDS
#define BTT_IS_SIGRETURN(pc) (*(const uint32_t *)(pc) == 0xd2801168) /* mov x8, #139 */
#define BTT_COUNTER btt_virtual_counter

BT_INLINE uint64_t btt_virtual_counter(void)
{
    uint64_t ticks;

    __asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

#else /* BT_CPU_PART */

/* ---- AArch64 instructions (Arm ARM for A-profile, C4) ---- */

#define BT_INSTRUCTION_ALIGN(pc) 4

/* Register 31 is sp in some instructions, and zero in the rest. */
#define BT_OR_SP(in, bit) bt_register((in) >> (bit) & 31)
#define BT_OR_ZERO(in, bit) (((in) >> (bit) & 31) == 31 ? BT_REGISTERS : BT_OR_SP(in, bit))

BT_PRIVATE int bt_arm64_branch(bt_path *path, uintptr_t pc, uint32_t in)
{
    unsigned n = in >> 5 & 31;
    if ((in & 0x7c000000) == 0x14000000) {
        path->target = pc + (BT_SIGNED(in, 26) << 2);
        return in >> 31 ? BT_CALL : BT_JUMP;
    }
    if (in >> 24 == 0x54 || (in & 0x7c000000) == 0x34000000) {
        path->target = pc + ((in >> 25 & 1 ? BT_SIGNED(in >> 5, 14) : BT_SIGNED(in >> 5, 19)) << 2);
        return BT_BRANCH;
    }
    if (in >> 25 != 0x6b)
        return in >> 24 == 0xd4 && (in & 3) == 0 ? BT_STOP : BT_NEXT; /* brk and hlt */
    if ((in >> 21 & 3) == 1)
        return BT_CALL;
    if ((in >> 21 & 3) == 0)
        return n == 16 || n == 17 ? BT_LEAVE : BT_INDIRECT;
    path->target = n >= 30 ? bt_value(path, BT_LR) : 0;
    return BT_RETURN;
}

BT_PRIVATE void bt_arm64_transfer(bt_path *path, uint32_t in)
{
    unsigned base = BT_OR_SP(in, 5), vector = in >> 26 & 1, loads = in >> 22 & 1, pair = (in >> 27 & 7) == 5, mode, whole, i;
    uintptr_t change, values[2];
    if (pair) {
        mode = in >> 23 & 3;
        whole = in >> 30 == 2;
        change = BT_SIGNED(in >> 15, 7) << (2 + (vector ? in >> 30 : in >> 31));
    } else if ((in >> 27 & 7) == 7 && (in >> 24 & 1 || !(in >> 21 & 1))) {
        mode = in >> 24 & 1 ? 0 : in >> 10 & 3;
        whole = in >> 30 == 3;
        change = in >> 24 & 1 ? (in >> 10 & 0xfff) << (in >> 30) : BT_SIGNED(in >> 12, 9);
    } else {
        if (loads && !vector)
            bt_forget(path, BT_OR_ZERO(in, 0));
        return;
    }
    /* Mode 1 moves the base afterwards, and mode 3 first. */
    for (i = 0; i <= pair && !vector; i++) {
        uintptr_t offset = (mode == 1 ? 0 : change) + 8 * i;
        values[i] = loads && whole ? bt_peek(path, base, offset) : 0;
        if (!loads && whole)
            bt_store(path, BT_OR_ZERO(in, 10 * i), base, offset);
    }
    if (mode & 1)
        bt_add(path, base, base, change);
    for (i = 0; i <= pair && !vector && loads; i++)
        bt_load(path, BT_OR_ZERO(in, 10 * i), values[i]);
}

BT_PRIVATE void bt_arm64_data(bt_path *path, uint32_t in)
{
    uintptr_t number = (in >> 10 & 0xfff) << (in >> 22 & 1 ? 12 : 0);
    if ((in & 0xbfe0fc00) == 0x8b206000)
        bt_add_register(path, BT_OR_SP(in, 0), BT_OR_SP(in, 5), BT_OR_ZERO(in, 16), in >> 30 & 1);
    else if ((in & 0xbf800000) == 0x91000000)
        bt_add(path, BT_OR_SP(in, 0), BT_OR_SP(in, 5), in >> 30 & 1 ? 0 - number : number);
    else if ((in & 0x7f800000) == 0x52800000) /* movz */
        bt_set(&path->state, BT_OR_ZERO(in, 0), (uintptr_t)(in >> 5 & 0xffff) << (in >> 17 & 0x30), 1);
    else
        bt_forget(path, in >> 23 == 0x124 ? BT_OR_SP(in, 0) : BT_OR_ZERO(in, 0));
}

BT_PRIVATE int bt_execute(bt_path *path)
{
    uintptr_t pc = path->state.pc;
    uint32_t in;
    if (pc % 4 != 0 || !bt_readable(path->walk, pc, 4) || (in = BT_U32_AT(pc)) >> 16 == 0)
        return BT_STOP;
    path->state.pc += 4;
    if ((in >> 26 & 7) == 5)
        return bt_arm64_branch(path, pc, in);
    if ((in & 0xffc07fff) == 0xa9807bfd && bt_lost_link(path)) /* stp x29, x30, [sp, #-n]! */
        return BT_STOP;
    if ((in >> 25 & 5) == 4)
        bt_arm64_transfer(path, in);
    else if ((in >> 26 & 7) == 4 || (in >> 25 & 7) == 5)
        bt_arm64_data(path, in);
    return BT_NEXT;
}

BT_PRIVATE int bt_call_before(bt_walk *walk, uintptr_t pc, uintptr_t *target)
{
    uint32_t in = pc % 4 == 0 && bt_readable(walk, pc - 4, 4) ? BT_U32_AT(pc - 4) : 0;
    *target = in >> 26 == 0x25 ? pc - 4 + (BT_SIGNED(in, 26) << 2) : 0;
    return *target != 0 || (in & 0xfefff000) == 0xd63f0000;
}

/* A store of x30 on the stack, and the instructions before it that make the frame. */
BT_PRIVATE uintptr_t bt_entry_at(uintptr_t pc)
{
    uint32_t in = BT_U32_AT(pc);
    uintptr_t entry = pc, at;
    int saves = ((in & 0xff4003e0) == 0xa90003e0 && ((in & 31) == 30 || (in >> 10 & 31) == 30)) || (in & 0xfec003ff) == 0xf80003fe;
    for (at = pc - 4; saves && at >= pc - BT_LOOK_BACK; at -= 4) {
        in = BT_U32_AT(at);
        if ((in >> 26 & 7) == 5 && in >> 24 != 0xd5)
            break;
        entry = at;
    }
    return saves ? entry : 0;
}

BT_INLINE uintptr_t bt_strip_signature(uintptr_t pc)
{
    __asm__("mov x30, %0\n\thint #7\n\tmov %0, x30" : "+r"(pc) : : "x30"); /* xpaclri */
    return pc;
}

/* While an import is being bound, the PLT has pushed 16 bytes that no table counts. They end with the return address. */
BT_PRIVATE void bt_pass_lazy_binding(bt_walk *walk, bt_frame *caller, uintptr_t callee)
{
    const uint32_t bti = 0xd503245f, adrp_x16 = 0x90000010;
    uintptr_t copy;
    if (bt_fetch(walk, caller->r[BT_SP] + BT_WORD, &copy) && copy == caller->pc && bt_readable(walk, callee, 8) &&
        (BT_U32_AT(callee + 4 * (BT_U32_AT(callee) == bti)) & 0x9f00001f) == adrp_x16)
        caller->r[BT_SP] += 2 * BT_WORD;
}

/* ---- Linux's signal frames ---- */

static const uint8_t bt_walked_words[] = {13, 14, 15, 16, 17, 30, 31, 32};
static const uint8_t bt_logged_words[] = {33, 32, 31, 30, 34, 1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12,
                                          13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29};
static const char bt_logged_names[] = "pc sp x30 x29 pstate x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 "
                                      "x19 x20 x21 x22 x23 x24 x25 x26 x27 x28 ";

BT_PRIVATE size_t bt_sigreturn_offset(uintptr_t pc)
{
    return BT_WORD_AT(pc) == 0xd4000001d2801168 ? BT_AFTER_SIGINFO : 0; /* mov x8, #139; svc #0 */
}

/* This is Breakpad's own layout, which is the one that lldb reads. */
BT_PRIVATE unsigned bt_emit_sigcontext(bt_walk *walk, uintptr_t context)
{
    const uint32_t fpsimd_magic = 0x46508001;
    uintptr_t vectors = context + 288; /* the first record after the registers */
    size_t size = bt_readable(walk, vectors, 528) && BT_U32_AT(vectors) == fpsimd_magic ? 520 : 0;
    bt_emit(size > 0 ? 0x80000006 : 0x80000002, 8); /* the flags */
    bt_emit_memory(context + 8, 33 * 8 + 4);        /* x0 to x30, sp, pc, pstate */
    bt_emit_memory(vectors + 8, size);              /* fpsr, fpcr, v0 to v31 */
    bt_emit(0, 520 - size);
    return 0x8003;
}

#endif /* BT_CPU_PART */
