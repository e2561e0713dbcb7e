/* ---- 32-bit MIPS: o32 in either byte order, up to Release 5 ---- */

#if BT_CPU_PART == 1

/* The walker follows $0 to $15, and then t9, sp, s8 and ra. */
#define BT_REGISTERS 20
#define BT_T7 15
#define BT_T9 16
#define BT_SP 17
#define BT_FP 18
#define BT_LR 19
#define BT_FROM_DWARF(number) ((number) < 16 ? (number) : (number) == 25 ? BT_T9 : (number) - 29 < 3 ? (number) - 12 : BT_REGISTERS)
#define BT_PRESERVED 0x60000u
#define BT_KEPT BT_FP, BT_LR
#define BT_RETURNS_BY_LINK
#define BT_CALLED_THROUGH BT_T9
#define BT_SECOND_LINK BT_T7 /* in lazy binding */
#define BT_LOOK_BACK 128
#define BT_SIGSET_SIZE 16
#define BT_NO_EXPRESSIONS
#define BT_COMPACT
#define BT_UNALIGNED
#define BTT_CLANG_KNOWS_CFA

/* A sigcontext keeps each register in 64 bits. */
#define BT_LOW_WORD(n) (4 + 2 * (n) + BT_BIG_ENDIAN)
#define BT_CONTEXT_AT 24
#define BT_CONTEXT_PC BT_LOW_WORD(-1)
#define BT_CONTEXT_FLAGS BT_LOW_WORD(31)

/* A pc is odd in MIPS16 and microMIPS code, which is not followed. */
#define BT_ADDRESS(pc) ((pc) & ~(uintptr_t)1)
#define BT_CONTEXT_MODE(flags) 0

#if defined(__mips16) || defined(__mips_micromips)
#define BT_SAVE(frame) (void)(frame)
#else
#define BT_SAVE(frame) \
    __asm__ __volatile__(".set push\n\t.set noreorder\n\tmove %2, $30\n\tbal 1f\n\tmove %1, $29\n1:\tmove %0, $31\n\t.set pop" \
                         : "=r"((frame)->pc), "=r"((frame)->r[BT_SP]), "=r"((frame)->r[BT_FP]) : : "$31", "memory"); \
    (frame)->known = BT_BIT(BT_SP) | BT_BIT(BT_FP)
#endif

/* The dynamic section is read-only, so DT_MIPS_RLD_MAP or DT_MIPS_RLD_MAP_REL names a word elsewhere. */
#define BT_DEBUG_SLOT(entry) \
    ((entry)->d_tag == 0x70000016 ? (entry)->d_un.d_ptr : (entry)->d_tag == 0x70000035 ? (uintptr_t)(entry) + (entry)->d_un.d_val : 0)

#else /* BT_CPU_PART */

/* ---- MIPS instructions (MIPS Architecture for Programmers, volume II-A) ---- */

#define BT_INSTRUCTION_ALIGN(pc) 4

#define BT_RS(in) bt_register((in) >> 21 & 31)
#define BT_RT(in) bt_register((in) >> 16 & 31)
#define BT_RD(in) bt_register((in) >> 11 & 31)
#define BT_JALR_T9 0x0320f809

/* Returns 0, which is nop, where there is no code. */
BT_PRIVATE uint32_t bt_mips_at(bt_walk *walk, uintptr_t pc)
{
    uintptr_t in = 0;
    bt_fetch(walk, pc, &in);
    return in;
}

/* Reports whether one of the two instructions before pc is as wanted, in some bits. */
BT_PRIVATE int bt_mips_follows(bt_walk *walk, uintptr_t pc, uint32_t mask, uint32_t wanted)
{
    return (bt_mips_at(walk, pc - 4) & mask) == wanted || (bt_mips_at(walk, pc - 8) & mask) == wanted;
}

/* Returns how an instruction jumps, if it does, and gives its target or 0. */
BT_PRIVATE int bt_mips_flow(bt_walk *walk, uintptr_t pc, uint32_t in, uintptr_t *target)
{
    unsigned op = in >> 26, rs = in >> 21 & 31, rt = in >> 16 & 31;
    *target = pc + 4 + (BT_SIGNED(in, 16) << 2);
    if (op == 0 && (in & 0x3e) == 8) { /* jr, jalr */
        *target = 0;
        /* After move t7, ra it is a stub for lazy binding, and the loader goes on as if the stub's caller had called it. */
        if (in & 1)
            return in == BT_JALR_T9 && bt_mips_follows(walk, pc, ~4u, 0x03e07821) ? BT_LEAVE : BT_CALL;
        /* A tail call goes through t9. So may a switch, after addu t9, ..., gp. */
        return rs == 31 ? BT_RETURN : rs == 25 && !bt_mips_follows(walk, pc, 0xfc1fffff, 0x001cc821) ? BT_LEAVE : BT_INDIRECT;
    }
    if (op == 2 || op == 3 || op == 29) { /* j, jal, jalx */
        *target = op == 29 ? 0 : ((pc + 4) & 0xf0000000) | (in & 0x3ffffff) << 2;
        return op == 2 ? BT_JUMP : BT_CALL;
    }
    if (op == 1 && (rt & 0x1c) == 0x10) /* bal and its kin, with which code may also just learn its own address */
        return *target == pc + 8 || (rs == 0 && rt % 2 == 0) ? BT_NEXT : BT_CALL;
    if ((op == 4 && rs == rt) || in >> 16 == 0x0401) /* b */
        return BT_JUMP;
    return (op & 0x2c) == 4 || (op == 1 && rt < 4) || ((op == 17 || op == 18) && rs == 8) ? BT_BRANCH : BT_NEXT;
}

/* The instructions whose opcode is 0. */
BT_PRIVATE int bt_mips_special(bt_path *path, uint32_t in)
{
    enum { SYSCALL = 12, BREAK = 13, ADDU = 0x21, SUBU = 0x23, OR = 0x25, FIRST_TRAP = 0x30, TEQ = 0x34 };
    unsigned function = in & 0x3f;
    if (function == BREAK || (function == TEQ && (in >> 16 & 31) == in >> 21))
        return BT_STOP;
    if (function == SYSCALL)
        path->state.known &= BT_PRESERVED | BT_BIT(BT_LR);
    else if (function == ADDU || function == SUBU || (function == OR && BT_RT(in) == 0))
        bt_add_register(path, BT_RD(in), BT_RS(in), BT_RT(in), function == SUBU);
    else if (function < FIRST_TRAP)
        bt_forget(path, BT_RD(in));
    return BT_NEXT;
}

/* Runs an instruction that does not jump. */
BT_PRIVATE int bt_mips_data(bt_path *path, uint32_t in)
{
    enum { SPECIAL, REGIMM, ADDIU = 9, ORI = 13, LUI = 15, COP0, COP1, COP2, SPECIAL2 = 28, SPECIAL3 = 31, LW = 35, SW = 43, LL = 48, SC = 56 };
    unsigned op = in >> 26, rs = BT_RS(in), rt = BT_RT(in), written = 0;
    bt_set(&path->state, 0, 0, 1);
    switch (op) {
    case SPECIAL: return bt_mips_special(path, in);
    case SW: return bt_store_register(path, rt, rs, BT_SIGNED(in, 16));
    case LW: bt_load_register(path, rt, rs, BT_SIGNED(in, 16)); break;
    case ADDIU: bt_add(path, rt, rs, BT_SIGNED(in, 16)); break;
    case ORI: bt_set(&path->state, rt, bt_value(path, rs) | (in & 0xffff), BT_KNOWS(&path->state, rs)); break;
    case LUI: bt_set(&path->state, rt, in << 16, 1); break;
    case REGIMM: written = (in >> 16 & 0x1c) == 0x10 ? BT_LR : 0; break;
    case COP0: case COP1: case COP2: written = (in >> 21 & 31) < 4 ? rt : 0; break; /* moves from one */
    case SPECIAL2: case SPECIAL3: /* ext, ins and rdhwr write rt */
        written = op == SPECIAL3 && ((in & 0x3f) < 8 || (in & 0x3f) == 0x3b) ? rt : BT_RD(in);
        break;
    default: written = op >> 3 == 1 || op >> 3 == 4 || op == LL || op == SC ? rt : 0; break;
    }
    bt_forget(path, written);
    return BT_NEXT;
}

/* A jump and its delay slot count as one instruction: a thread never stands between them. */
BT_PRIVATE int bt_execute(bt_path *path)
{
    uintptr_t pc = path->state.pc, in;
    int flow;
    if (!bt_fetch(path->walk, pc, &in))
        return BT_STOP;
    path->state.pc += 4;
    if ((flow = bt_mips_flow(path->walk, pc, in, &path->target)) == BT_NEXT)
        return bt_mips_data(path, in);
    path->state.pc += 4;
    if (flow == BT_RETURN || flow == BT_INDIRECT) {
        path->target = bt_value(path, BT_RS(in));
    } else if (in == BT_JALR_T9 && flow == BT_LEAVE) {
        bt_add(path, BT_LR, BT_T7, 0);
    } else if (flow == BT_BRANCH && (in >> 28 == 5 || ((in >> 26 == 1 || in >> 28 == 4) && in >> 17 & 1))) {
        /* A likely branch runs its slot only if it is taken. */
        bt_fork_at(path, &path->state, path->marks, path->state.pc);
        flow = BT_JUMP;
    }
    if (bt_mips_data(path, bt_mips_at(path->walk, pc + 4)) == BT_STOP && flow != BT_BRANCH)
        return BT_STOP;
    /* The slot of a switch's bounds check may hold the epilogue's load of ra. */
    if (flow == BT_INDIRECT)
        path->marks.history &= BT_CALLED;
    return flow;
}

BT_PRIVATE int bt_call_before(bt_walk *walk, uintptr_t pc, uintptr_t *target)
{
    return bt_mips_flow(walk, pc - 8, bt_mips_at(walk, pc - 8), target) == BT_CALL;
}

/* A store of ra, and the nearest lowering of sp before it. */
BT_PRIVATE uintptr_t bt_entry_at(uintptr_t pc)
{
    uintptr_t at;
    if (pc % 4 == 0 && BT_U32_AT(pc) >> 16 == 0xafbf)
        for (at = pc - 4; at >= pc - BT_LOOK_BACK; at -= 4)
            if (BT_U32_AT(at) >> 15 == (0x27bd << 1 | 1))
                return at;
    return 0;
}

/* ---- Linux's signal frames ---- */

#define BT_FOUR_WORDS(n) BT_LOW_WORD(n), BT_LOW_WORD(n + 1), BT_LOW_WORD(n + 2), BT_LOW_WORD(n + 3)

static const uint8_t bt_walked_words[] = {BT_FOUR_WORDS(0), BT_FOUR_WORDS(4), BT_FOUR_WORDS(8), BT_FOUR_WORDS(12),
                                          BT_LOW_WORD(25),  BT_LOW_WORD(29),  BT_LOW_WORD(30),  BT_LOW_WORD(31)};
static const uint8_t bt_logged_words[] = {BT_CONTEXT_PC,     BT_LOW_WORD(29),   BT_LOW_WORD(31),  BT_LOW_WORD(30),
                                          BT_FOUR_WORDS(1),  BT_FOUR_WORDS(5),  BT_FOUR_WORDS(9), BT_FOUR_WORDS(13),
                                          BT_FOUR_WORDS(17), BT_FOUR_WORDS(21), BT_LOW_WORD(25),  BT_LOW_WORD(28)};
static const char bt_logged_names[] = "pc sp ra s8 at v0 v1 a0 a1 a2 a3 t0 t1 t2 t3 t4 t5 t6 t7 s0 s1 s2 s3 s4 s5 s6 s7 t8 t9 gp ";

/* The trampoline is li v0, 4119 or 4193; syscall. A signal's frame starts with six words of its own. */
BT_PRIVATE size_t bt_sigreturn_offset(uintptr_t pc)
{
    uint32_t first = pc % 4 == 0 && BT_U32_AT(pc + 4) == 12 ? BT_U32_AT(pc) : 0;
    return first == 0x24021017 ? 24 : first == 0x24021061 ? 24 + BT_AFTER_SIGINFO : 0;
}

/* Breakpad's layout, and Crashpad's. */
BT_PRIVATE unsigned bt_emit_sigcontext(bt_walk *walk, uintptr_t context)
{
    (void)walk;
    bt_emit(0x00040002, 16);              /* the flags for the integer registers; $0 */
    bt_emit_memory(context + 24, 31 * 8); /* $1 to $31 */
    bt_emit_memory(context + 552, 2 * 8); /* hi, lo */
    bt_emit(0, 32);                       /* the DSP's */
    bt_emit_memory(context + 8, 8);       /* epc */
    bt_emit(0, 280);                      /* badvaddr, status, cause, and the floating-point registers */
    return 1;
}

#endif /* BT_CPU_PART */
