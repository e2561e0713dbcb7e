/* ---- 32-bit ARM, in ARM or Thumb state ---- */

#if BT_CPU_PART == 1

/* Registers have their DWARF numbers. */
#define BT_REGISTERS 16
#define BT_SP 13
#define BT_FP 11
#define BT_THUMB_FP 7
#define BT_LR 14
#define BT_PC 15
#define BT_PRESERVED 0x2ff0u
#define BT_KEPT BT_FP, BT_THUMB_FP, BT_LR
#define BT_TABLES BT_EXIDX
#define BT_CONTEXT_AT 20
#define BT_CONTEXT_PC 18
#define BT_CONTEXT_FLAGS 19

/* A pc is odd in Thumb code. */
#define BT_ADDRESS(pc) ((pc) & ~(uintptr_t)1)
#define BT_CONTEXT_MODE(flags) ((flags) >> 5 & 1)

/* Boards have little room, so the code is Thumb where the CPU and the ABI allow.
 * g++ 12 crashes on some functions that ask for Thumb, so it is not asked. */
#define BT_COMPACT
#if (!defined(__cplusplus) || defined(__clang__)) && !defined(BACKTRAIL_NO_THUMB) && __ARM_ARCH >= 5 && \
    (__ARM_ARCH_ISA_THUMB == 2 || defined(__SOFTFP__))
#define BT_COMPACT_ATTRIBUTES __attribute__((target("thumb")))
#endif

/* Every load of ours is aligned, and ARMv5 would do the others by bytes. */
#define BT_UNALIGNED

/* On ARMv5, clang's __atomic functions would need a library. */
#define BT_IS_SET(flag) (__sync_fetch_and_add(&(flag), 0) != 0)
#if defined(__clang__) && __ARM_ARCH < 6
#define BTT_LOAD(place) __extension__({ __typeof__(place) loaded = *(volatile __typeof__(place) *)&(place); __sync_synchronize(); loaded; })
#define BTT_STORE(place, value) (__sync_synchronize(), *(volatile __typeof__(place) *)&(place) = (value))
#endif

#ifdef __thumb__
#define BT_STATE 1
#else
#define BT_STATE 0
#endif
/* The offsets are those of bt_frame. The pc reads as the address of the instruction after the next, in both states. */
#define BT_SAVE(frame) \
    __asm__ __volatile__("mov r3, sp\n\tstr r3, [%0, #56]\n\tmov r3, r11\n\tstr r3, [%0, #48]\n\tstr r7, [%0, #32]\n\t" \
                         "mov r3, pc\n\tstr r3, [%0]" : : "l"(frame) : "r3", "memory"); \
    (frame)->pc |= BT_STATE; \
    (frame)->known = BT_BIT(BT_SP) | BT_BIT(BT_FP) | BT_BIT(BT_THUMB_FP)

#else /* BT_CPU_PART */

/* ---- ARM instructions, and what Thumb shares with them (Arm ARM for ARMv7-A, A5) ---- */

#define BT_INSTRUCTION_ALIGN(pc) ((pc) & 1 ? 2 : 4)
#define BT_ALWAYS 14

/* The bits of a load or store, where ARM has them. */
enum { BT_LOADS = 1, BT_WRITES_BACK = 2, BT_ADDS = 8, BT_BEFORE = 16 };
#define BT_PUSH (BT_BEFORE | BT_WRITES_BACK)
#define BT_POP (BT_LOADS | BT_ADDS | BT_WRITES_BACK)

/* Says what it means that an instruction wrote the pc from a register or the stack. */
BT_PRIVATE int bt_arm_jump(bt_path *path, unsigned source, uintptr_t value)
{
    uintptr_t callee;
    if (bt_value(path, BT_LR) == path->state.pc && source != BT_LR && source != BT_SP)
        return BT_CALL; /* ARMv4 sets lr by hand */
    path->target = value;
    if (source == BT_LR || source == BT_SP)
        return BT_RETURN;
    if (source == 12 || source == BT_PC) /* a PLT entry or a veneer */
        return BT_LEAVE;
    /* Thumb-1 pops its return address into a low register. */
    if (path->from_entry ? value == BT_ENTRY_VALUE(BT_LR) : bt_call_before(path->walk, value, &callee))
        return BT_RETURN;
    return BT_INDIRECT;
}

BT_PRIVATE int bt_arm_transfer(bt_path *path, unsigned n, unsigned base, uintptr_t offset, unsigned how)
{
    uintptr_t change = how & BT_ADDS ? offset : 0 - offset, value = 0;
    if (base == BT_SP && how == BT_PUSH && n == BT_LR && bt_lost_link(path))
        return BT_STOP;
    offset = how & BT_BEFORE ? change : 0;
    if (!(how & BT_LOADS))
        bt_store(path, n, base, offset);
    else if (base != BT_PC && (base != 12 || n != BT_PC))
        value = bt_peek(path, base, offset);
    else if (BT_KNOWS(&path->state, base))
        bt_fetch(path->walk, (path->state.r[base] & ~3u) + offset, &value);
    if (how & BT_WRITES_BACK || !(how & BT_BEFORE))
        bt_add(path, base, base, change);
    if (how & BT_LOADS && n == BT_PC)
        return bt_arm_jump(path, base, value);
    if (how & BT_LOADS)
        bt_load(path, n, value);
    if (base != BT_SP && n == BT_LR)
        path->marks.history &= BT_CALLED;
    return BT_NEXT;
}

/* Loads or stores a list of registers. */
BT_PRIVATE int bt_arm_multiple(bt_path *path, unsigned list, unsigned base, unsigned how)
{
    uintptr_t values[16], size = 0, offset;
    unsigned n;
    if (base == BT_SP && how == BT_PUSH && list >> BT_LR & 1 && bt_lost_link(path))
        return BT_STOP;
    for (n = 0; n < 16; n++)
        size += 4 * (list >> n & 1);
    offset = (how & BT_ADDS ? 0 : 0 - size) + (!(how & BT_BEFORE) == !(how & BT_ADDS) ? 4 : 0);
    for (n = 0; n < 16; offset += 4 * (list >> n++ & 1)) {
        values[n] = list >> n & how & BT_LOADS ? bt_peek(path, base, offset) : 0;
        if (list >> n & ~how & BT_LOADS)
            bt_store(path, n, base, offset);
    }
    if (how & BT_WRITES_BACK)
        bt_add(path, base, base, how & BT_ADDS ? size : 0 - size);
    for (n = 0; n < 16; n++)
        if (list >> n & how & BT_LOADS)
            bt_load(path, n, values[n]);
    path->target = values[BT_PC];
    return list >> BT_PC & how & BT_LOADS ? BT_RETURN : BT_NEXT;
}

BT_PRIVATE void bt_arm_double(bt_path *path, unsigned first, unsigned second, unsigned base, uintptr_t offset, unsigned how)
{
    uintptr_t at = !(how & BT_BEFORE) ? 0 : how & BT_ADDS ? offset : 0 - offset;
    bt_arm_transfer(path, second, base, at + 4, (how & BT_LOADS) | BT_ADDS | BT_BEFORE);
    bt_arm_transfer(path, first, base, offset, how);
}

/* vpush and vpop, which are the same in Thumb. */
BT_PRIVATE void bt_arm_coprocessor(bt_path *path, uint32_t in)
{
    if ((in & 0x0e2f0000) == 0x0c2d0000)
        bt_add(path, BT_SP, BT_SP, in >> 20 & BT_ADDS ? 4 * (in & 0xff) : 0 - 4 * (in & 0xff));
}

BT_PRIVATE int bt_arm_data(bt_path *path, uint32_t in)
{
    enum { SUB = 2, ADD = 4, MOV = 13 };
    unsigned op = in >> 21 & 15, from = in >> 16 & 15, to = in >> 12 & 15, rotation = in >> 7 & 30;
    uintptr_t number = (in & 0xff) >> rotation | (in & 0xff) << (-rotation & 31);
    int immediate = in >> 25 & 1, plain = !immediate && (in & 0xff0) == 0;
    if (op >> 2 == 2) { /* comparisons, movw and movt */
        if (!(in >> 20 & 1) && to != BT_PC)
            bt_set(&path->state, to, from << 12 | (in & 0xfff), op == 8 && immediate);
    } else if (to == BT_PC) {
        return op == MOV && plain ? bt_arm_jump(path, in & 15, bt_value(path, in & 15)) : bt_arm_jump(path, 0, 0);
    } else if ((op == ADD || op == SUB) && immediate) {
        bt_add(path, to, from, op == ADD ? number : 0 - number);
    } else if ((op == ADD || op == SUB) && plain) {
        bt_add_register(path, to, from, in & 15, op == SUB);
    } else if (op == MOV && plain) {
        bt_add(path, to, in & 15, 0);
    } else {
        bt_set(&path->state, to, number, op == MOV && immediate);
    }
    return BT_NEXT;
}

BT_PRIVATE int bt_arm_execute(bt_path *path, uint32_t in)
{
    unsigned how = in >> 20 & 31, base = in >> 16 & 15, n = in >> 12 & 15;
    if (in >> 28 == 15)
        return in >> 25 == 0x7d ? BT_CALL : BT_NEXT;
    if ((in & 0x0fffffd0) == 0x012fff10)
        return in & 0x20 ? BT_CALL : bt_arm_jump(path, in & 15, bt_value(path, in & 15));
    if ((in & 0x0ff000f0) == 0x07f000f0 || (in & 0x0ff000f0) == 0x01200070) /* udf, bkpt */
        return BT_STOP;
    switch (in >> 25 & 7) {
    case 0:
        if ((in & 0x90) != 0x90)
            return bt_arm_data(path, in);
        if ((in & 0x005000d0) == 0x004000d0 && n < BT_LR)
            bt_arm_double(path, n, n + 1, base, (in >> 4 & 0xf0) | (in & 15), how | !(in & 0x20));
        else if ((in & 0x60) == 0 || how & BT_LOADS) /* multiplies and narrow loads */
            bt_forget(path, (in & 0x01000060) == 0 ? base : n);
        return BT_NEXT;
    case 1: return bt_arm_data(path, in);
    case 2: case 3:
        if (!(in & 0x02400000))
            return bt_arm_transfer(path, n, base, in & 0xfff, how);
        if (how & BT_LOADS || (in & 0x02000010) == 0x02000010)
            bt_forget(path, n);
        return (in & 0x0250f010) == 0x0210f000 ? BT_INDIRECT : BT_NEXT;
    case 4: return bt_arm_multiple(path, in & 0xffff, base, how);
    case 5:
        path->target = path->state.r[BT_PC] + (BT_SIGNED(in, 24) << 2);
        return in >> 24 & 1 ? BT_CALL : BT_JUMP;
    }
    bt_arm_coprocessor(path, in);
    return BT_NEXT;
}

BT_PRIVATE int bt_arm_call_before(uintptr_t pc, uintptr_t *target)
{
    uint32_t in = BT_U32_AT(pc - 4);
    if ((in >> 25 & 7) == 5 && (in >> 28 == 15 || in >> 24 & 1)) {
        *target = pc + 4 + (BT_SIGNED(in, 24) << 2) + (in >> 28 == 15 ? (in >> 23 & 2) + 1 : 0);
        return 1;
    }
    return (in & 0x0ffffff0) == 0x012fff30 || (BT_U32_AT(pc - 8) & 0x0fffffff) == 0x01a0e00f; /* blx; mov lr, pc */
}

BT_PRIVATE uintptr_t bt_arm_entry_at(uintptr_t pc)
{
    uint32_t in = BT_U32_AT(pc);
    int i;
    if ((in & 0xffff4000) != 0xe92d4000 && in != 0xe52de004 && (in & 0xfffff0f0) != 0xe16d40f0)
        return 0;
    /* Arguments that came in registers are stored first. */
    for (i = 0; i < 2 && (in = BT_U32_AT(pc - 4), in >> 4 == 0xe92d000 || in >> 8 == 0xe24dd0 || in == 0xe52d3004); i++)
        pc -= 4;
    return pc;
}

#include "thumb.c"

/* ---- Linux's signal frames ---- */

static const uint8_t bt_walked_words[] = {3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18};
static const uint8_t bt_logged_words[] = {18, 16, 17, 19, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
static const char bt_logged_names[] = "pc sp lr cpsr r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 ";

/* The trampoline is mov r7, #119 or #173; svc, in ARM, Thumb-1 or Thumb-2. */
BT_PRIVATE size_t bt_sigreturn_offset(uintptr_t pc)
{
    uintptr_t at = BT_ADDRESS(pc);
    unsigned first = BT_U16_AT(at), second = BT_U16_AT(at + 2), call = 0;
    if (!(pc & 1) && first >> 8 == 0x70 && second == 0xe3a0 && BT_U8_AT(at + 7) == 0xef)
        call = first & 0xff;
    else if (pc & 1 && first >> 8 == 0x27 && second == 0xdf00)
        call = first & 0xff;
    else if (pc & 1 && first == 0xf04f && second >> 8 == 7 && BT_U16_AT(at + 4) == 0xdf00)
        call = second & 0xff;
    return call == 119 ? BT_CONTEXT_AT : call == 173 ? BT_AFTER_SIGINFO : 0;
}

BT_PRIVATE unsigned bt_emit_sigcontext(bt_walk *walk, uintptr_t context)
{
    (void)walk;
    bt_emit32(0x40000002); /* Breakpad's flags for the integer registers */
    BT_EMIT_WORDS(context, "\3\4\5\6\7\10\11\12\13\14\15\16\17\20\21\22\23"); /* r0 to pc, cpsr */
    bt_emit(0, 296);       /* the floating-point registers */
    return 5;
}

#endif /* BT_CPU_PART */
