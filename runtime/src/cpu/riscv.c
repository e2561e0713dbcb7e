/* ---- RISC-V, 64-bit and 32-bit ---- */

#if BT_CPU_PART == 1

/* The walker follows x0 to x15, by their own numbers. */
#define BT_REGISTERS 16
#define BT_LR 1
#define BT_SP 2
#define BT_FP 8
#define BT_PRESERVED 0x104u
#define BT_KEPT BT_FP, BT_LR
#define BT_RETURNS_BY_LINK
#define BT_CONTEXT_AT (__riscv_xlen == 64 ? 176 : 160)
#define BT_CONTEXT_PC 0
#define BT_CONTEXT_FLAGS 31
#define BT_LOOK_BACK 128
#define BT_NO_EXPRESSIONS
#define BT_COMPACT
#define BT_UNALIGNED
#define BTT_CLANG_KNOWS_CFA

#define BT_SAVE(frame) \
    __asm__ __volatile__("mv %2, s0\n\tmv %1, sp\n\tauipc %0, 0" \
                         : "=r"((frame)->pc), "=r"((frame)->r[BT_SP]), "=r"((frame)->r[BT_FP]) : : "memory"); \
    (frame)->known = BT_BIT(BT_SP) | BT_BIT(BT_FP)

/* RV32 has only the system calls with 64-bit times and offsets. C libraries differ in what they call them. */
#if __riscv_xlen == 32
#define BT_KERNEL_TIME int64_t
#define BT_SYS_LLSEEK 62
#ifndef SYS_clock_nanosleep
#define SYS_clock_nanosleep 407
#endif
#ifndef SYS_rt_sigtimedwait
#define SYS_rt_sigtimedwait 421
#endif
#ifndef SYS_futex
#define SYS_futex 422
#endif
#endif

#else /* BT_CPU_PART */

/* ---- RISC-V instructions (The RISC-V Instruction Set Manual, volume I) ---- */

#define BT_INSTRUCTION_ALIGN(pc) 2
#define BT_RV64 (__riscv_xlen == 64)
/* The funct3 of a load or store of a whole register. */
#define BT_WHOLE (BT_RV64 ? 3u : 2u)
/* The routines that save registers are called with t0 as the link, and a PLT entry jumps with t1. */
#define BT_T0 5
#define BT_T1 6
/* Those routines are at most this many instructions long. */
#define BT_MAX_MILLICODE 32

#define BT_RD(in) ((in) >> 7 & 31)
#define BT_RS1(in) ((in) >> 15 & 31)
#define BT_RS2(in) ((in) >> 20 & 31)
#define BT_UPPER(in) BT_SIGNED((in) & 0xfffff000, 32)
#define BT_LOWER(in) BT_SIGNED((in) >> 20, 12)

enum {
    BT_OP_LOAD = 0x03, BT_OP_IMMEDIATE = 0x13, BT_OP_AUIPC = 0x17, BT_OP_STORE = 0x23, BT_OP_REGISTER = 0x33, BT_OP_LUI = 0x37,
    BT_OP_BRANCH = 0x63, BT_OP_JALR = 0x67, BT_OP_JAL = 0x6f, BT_OP_SYSTEM = 0x73
};

/* Returns 32 bits of code, which is aligned to only 16. */
BT_PRIVATE BT_NOINLINE uint32_t bt_riscv_word(uintptr_t pc)
{
    return BT_U16_AT(pc) | (uint32_t)BT_U16_AT(pc + 2) << 16;
}

/* Collects a compressed instruction's number. For each of bits 12 to 2, the layout has its place there in base 32, or a dash. */
BT_PRIVATE uint32_t bt_gather(uint32_t in, const char *layout, int is_signed)
{
    uint32_t number = 0, bit;
    for (bit = 1u << 12; *layout != 0; layout++, bit >>= 1, is_signed = 0)
        if (in & bit && *layout != '-')
            number |= (is_signed ? ~0u : 1u) << (*layout - (*layout > '9' ? 'a' - 10 : '0'));
    return number;
}

#define BT_I_TYPE(op, funct3, rd, rs1, number) ((op) | (funct3) << 12 | (rd) << 7 | (rs1) << 15 | (number) << 20)

BT_PRIVATE uint32_t bt_expand_jump(uint32_t in, uint32_t link)
{
    uint32_t offset = bt_gather(in, "b498a673215", 1);
    return BT_OP_JAL | link << 7 | (offset & 0x800ff000) | (offset & 0x7fe) << 20 | (offset & 0x800) << 9;
}

/* Returns a 32-bit instruction that does to the stack and the flow what a compressed one does. */
BT_PRIVATE uint32_t bt_expand(uint32_t in)
{
    const uint32_t nop = BT_OP_IMMEDIATE, scramble = BT_OP_IMMEDIATE | 4 << 12, ebreak = 0x00100073; /* scramble is xori */
    uint32_t rd = BT_RD(in), rs2 = in >> 2 & 31, small = bt_gather(in, "5-----43210", 1), number;
    switch ((in & 3) << 3 | (in >> 13 & 7)) {
    case 000: return in == 0 ? ebreak : BT_I_TYPE(BT_OP_IMMEDIATE, 0, 8 + rs2 % 8, BT_SP, bt_gather(in, "54987623", 0));
    case 002: case BT_RV64 ? 003 : 030: case 004: return scramble | (8 + rs2 % 8) << 7;
    case 011:
        if (!BT_RV64)
            return bt_expand_jump(in, BT_LR);
        return BT_I_TYPE(BT_OP_IMMEDIATE, 0, rd, rd, small);
    case 010: return BT_I_TYPE(BT_OP_IMMEDIATE, 0, rd, rd, small);
    case 012: return BT_I_TYPE(BT_OP_IMMEDIATE, 0, rd, 0, small);
    case 013: return rd != BT_SP ? BT_OP_LUI | rd << 7 | small << 12 : BT_I_TYPE(BT_OP_IMMEDIATE, 0, rd, rd, bt_gather(in, "9-----46875", 1));
    case 014: return scramble | (8 + rd % 8) << 7;
    case 015: return bt_expand_jump(in, 0);
    case 016: case 017:
        number = bt_gather(in, "843---76215", 1);
        return BT_OP_BRANCH | (number & 0x1e) << 7 | (number >> 11 & 1) << 7 | number >> 5 << 25;
    case 020: return BT_I_TYPE(BT_OP_IMMEDIATE, 1, rd, rd, small & 63);
    case BT_RV64 ? 022 : 031: return scramble | rd << 7;
    case 020 + BT_WHOLE: return BT_I_TYPE(BT_OP_LOAD, BT_WHOLE, rd, BT_SP, bt_gather(in, BT_RV64 ? "5-----43876" : "5-----43276", 0));
    case 024:
        if (rs2 != 0)
            return BT_I_TYPE(BT_OP_REGISTER, 0, rd, in >> 12 & 1 ? rd : 0, rs2);
        return rd == 0 ? ebreak : BT_I_TYPE(BT_OP_JALR, 0, in >> 12 & 1, rd, 0);
    case 024 + BT_WHOLE:
        number = bt_gather(in, BT_RV64 ? "543876" : "543276", 0);
        return BT_I_TYPE(BT_OP_STORE, BT_WHOLE, number & 31, BT_SP, rs2 | (number & ~31u));
    }
    return nop;
}

/* Returns the instruction at an address in its 32-bit form. */
BT_PRIVATE uint32_t bt_riscv_at(uintptr_t pc)
{
    return (BT_U16_AT(pc) & 3) == 3 ? bt_riscv_word(pc) : bt_expand(BT_U16_AT(pc));
}

/* Returns where a jal leads, or a jalr that follows an auipc; else 0. */
BT_PRIVATE uintptr_t bt_riscv_target(bt_walk *walk, uintptr_t pc, uint32_t in)
{
    uint32_t before;
    if ((in & 0x7f) == BT_OP_JAL)
        return pc + BT_SIGNED((in >> 11 & 0x100000) | (in & 0xff000) | (in >> 9 & 0x800) | (in >> 20 & 0x7fe), 21);
    before = bt_readable(walk, pc - 4, 4) ? bt_riscv_word(pc - 4) : 0;
    return (before & 0xfff) == (BT_OP_AUIPC | BT_RS1(in) << 7) ? pc - 4 + BT_UPPER(before) + BT_LOWER(in) : 0;
}

BT_PRIVATE int bt_riscv_jump(bt_path *path, uintptr_t pc, uint32_t in)
{
    uintptr_t callee;
    path->target = bt_riscv_target(path->walk, pc, in);
    if (BT_RD(in) == BT_LR)
        return BT_CALL;
    bt_set(&path->state, BT_RD(in), path->state.pc, 1);
    if (path->target != 0)
        return BT_JUMP;
    if (BT_RD(in) == BT_T1) { /* A PLT entry has loaded the target from its slot. */
        if (bt_readable(path->walk, pc - 8, 8))
            bt_fetch(path->walk, pc - 8 + BT_UPPER(bt_riscv_word(pc - 8)) + BT_LOWER(bt_riscv_word(pc - 4)), &path->target);
        return BT_LEAVE;
    }
    path->target = bt_value(path, BT_RS1(in));
    if (BT_RS1(in) == BT_LR)
        return BT_RETURN;
    if (BT_RS1(in) != BT_T0 || path->target == 0)
        return BT_INDIRECT;
    /* libgcc's division keeps its return address in t0. */
    return path->target == BT_ENTRY_VALUE(BT_LR) || bt_call_before(path->walk, path->target, &callee) ? BT_RETURN : BT_JUMP;
}

/* Sets *link to the register in which a jump leaves its own address. */
BT_PRIVATE int bt_riscv_execute(bt_path *path, unsigned *link)
{
    uintptr_t pc = path->state.pc;
    uint32_t in, funct3, rd, rs1;
    if (pc % 2 != 0 || !bt_readable(path->walk, pc, 2) || !bt_readable(path->walk, pc, (BT_U16_AT(pc) & 3) == 3 ? 4 : 2))
        return BT_STOP;
    in = bt_riscv_at(pc), funct3 = in >> 12 & 7, rd = BT_RD(in), rs1 = BT_RS1(in);
    path->state.pc += (BT_U16_AT(pc) & 3) == 3 ? 4 : 2;
    bt_set(&path->state, 0, 0, 1);
    switch (in & 0x7f) {
    case BT_OP_JAL: case BT_OP_JALR:
        *link = rd;
        return bt_riscv_jump(path, pc, in);
    case BT_OP_BRANCH:
        path->target = pc + BT_SIGNED((in >> 19 & 0x1000) | (in << 4 & 0x800) | (in >> 20 & 0x7e0) | (rd & 0x1e), 13);
        return BT_BRANCH;
    case BT_OP_STORE: return funct3 == BT_WHOLE ? bt_store_register(path, BT_RS2(in), rs1, (BT_LOWER(in) & ~(uintptr_t)31) | rd) : BT_NEXT;
    case BT_OP_LOAD:
        bt_load_register(path, rd, funct3 == BT_WHOLE ? rs1 : 0, BT_LOWER(in));
        return BT_NEXT;
    case BT_OP_LUI: bt_set(&path->state, rd, BT_UPPER(in), 1); break;
    case BT_OP_IMMEDIATE: case BT_OP_IMMEDIATE + 8: /* The second is RV64's, for 32-bit numbers. */
        /* Once the frame is freed, a jump through a register is a tail call. */
        if ((in & 0x800fffff) == BT_I_TYPE(BT_OP_IMMEDIATE, 0, BT_SP, BT_SP, 0) && BT_KNOWS(&path->state, BT_LR))
            path->marks.history |= BT_POPPED_LR;
        if (funct3 == 0)
            bt_add(path, rd, rs1, BT_LOWER(in));
        else
            bt_set(&path->state, rd, bt_value(path, rs1) << (in >> 20 & 31), funct3 == 1 && in >> 25 == 0 && BT_KNOWS(&path->state, rs1));
        break;
    case BT_OP_REGISTER:
        bt_add_register(path, rd, rs1, (in & 0xbe007000) == 0 ? BT_RS2(in) : BT_REGISTERS, in >> 30);
        break;
    case BT_OP_SYSTEM:
        if (in == 0x00100073 || in == 0xc0001073) /* ebreak, unimp */
            return BT_STOP;
        bt_forget(path, in == BT_OP_SYSTEM ? 10 : rd); /* ecall returns in a0 */
        break;
    case 0x53: case 0x57: /* Of floating-point and vector operations, comparisons, conversions and moves may write an integer. */
        if (in & 4 ? funct3 != 7 && (in & 0xfc007000) != 0x40002000 : in >> 27 != 0x14 && in >> 27 != 0x18 && in >> 27 != 0x1c)
            return BT_NEXT;
        /* fall through */
    case BT_OP_AUIPC: case BT_OP_REGISTER + 8: case 0x2f: bt_forget(path, rd); break;
    case 0x07: case 0x0f: case 0x27: case 0x43: case 0x47: case 0x4b: case 0x4f: return BT_NEXT;
    default: return BT_STOP; /* a vendor's own, which may save registers */
    }
    if (rd == BT_LR)
        path->marks.history |= BT_REUSED_LR;
    return BT_NEXT;
}

/* A call of millicode counts as one instruction, as many functions share its jumps. */
BT_PRIVATE int bt_execute(bt_path *path)
{
    unsigned link = 0, left = BT_MAX_MILLICODE;
    int flow = bt_riscv_execute(path, &link);
    uintptr_t next = path->state.pc;
    if (link != BT_T0)
        return flow;
    for (; left > 0 && (flow == BT_NEXT || flow == BT_JUMP); left--) {
        if (flow == BT_JUMP)
            path->state.pc = path->target;
        if (path->state.pc == next || path->state.pc == path->walk->frame.pc)
            return BT_NEXT;
        flow = bt_riscv_execute(path, &link);
    }
    path->unsure |= flow != BT_STOP;
    return BT_STOP;
}

/* The code before pc may read as a call of either length. Then the target is not known. */
BT_PRIVATE int bt_call_before(bt_walk *walk, uintptr_t pc, uintptr_t *target)
{
    int found = 0;
    uintptr_t at;
    for (at = pc - 4; at < pc && pc % 2 == 0 && bt_readable(walk, pc - 4, 4); at += 2) {
        uint32_t in = ((BT_U16_AT(at) & 3) == 3) == (at == pc - 4) ? bt_riscv_at(at) : 0;
        if ((in & 0xfff) == (BT_OP_JAL | BT_LR << 7) || (in & 0x7fff) == (BT_OP_JALR | BT_LR << 7))
            *target = found++ ? 0 : bt_riscv_target(walk, at, in);
    }
    return found;
}

/* A call of the millicode that saves registers, or a store of ra and the nearest lowering of sp before it. */
BT_PRIVATE uintptr_t bt_entry_at(uintptr_t pc)
{
    uint32_t in = bt_riscv_at(pc);
    uintptr_t at;
    if ((in & 0xff7) == (BT_OP_JALR | BT_T0 << 7))
        return pc;
    if ((in & 0x01fff07f) == BT_I_TYPE(BT_OP_STORE, BT_WHOLE, 0, BT_SP, BT_LR))
        for (at = pc - 2; at >= pc - BT_LOOK_BACK; at -= 2)
            if ((bt_riscv_at(at) & 0x80ffffff) == (BT_I_TYPE(BT_OP_IMMEDIATE, 0u, BT_SP, BT_SP, 0x800u)))
                return at;
    return 0;
}

/* ---- Linux's signal frames ---- */

static const uint8_t bt_walked_words[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
static const uint8_t bt_logged_words[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                                          16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
static const char bt_logged_names[] = "pc ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6 ";

BT_PRIVATE size_t bt_sigreturn_offset(uintptr_t pc)
{
    /* li a7, 139; ecall */
    return pc % 2 == 0 && bt_riscv_word(pc) == 0x08b00893 && bt_riscv_word(pc + 4) == BT_OP_SYSTEM ? BT_AFTER_SIGINFO : 0;
}

/* Breakpad's layout, and Crashpad's. For RV32 they have no room for doubles. */
BT_PRIVATE unsigned bt_emit_sigcontext(bt_walk *walk, uintptr_t context)
{
    (void)walk;
    bt_emit32(BT_RV64 ? 0x08000003 : 0x00800001); /* the flags */
    bt_emit32(1);                                 /* the version */
    bt_emit_memory(context, BT_RV64 ? 516 : 128); /* pc, x1 to x31; f0 to f31, fcsr */
    bt_emit(0, BT_RV64 ? 4 : 132);
    return BT_RV64 ? 0x8006 : 0x8005;
}

#endif /* BT_CPU_PART */
