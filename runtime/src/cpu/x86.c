/* ---- x86 and x86-64 ---- */

#if BT_CPU_PART == 1

#if defined(__x86_64__) || defined(_M_X64)
#define BT_X86_64 1
#else
#define BT_X86_64 0
#endif

/* Registers have their DWARF numbers. */
#if BT_X86_64
#define BT_REGISTERS 16
#define BT_SP 7
#define BT_FP 6
#define BT_CONTEXT_AT 40
#define BT_CONTEXT_PC 16
#define BT_CONTEXT_FLAGS 17
#else
#define BT_REGISTERS 8
#define BT_SP 4
#define BT_FP 5
#define BT_CONTEXT_AT 20
#define BT_CONTEXT_PC 14
#define BT_CONTEXT_FLAGS 16
#define BTT_HOOK_ARGUMENTS 16
#endif
#define BT_KEPT BT_FP

/* The 64-bit ABIs align the stack at each call, so a function that calls must move sp. */
#define BT_CALLERS_HAVE_FRAMES BT_X86_64

#if BT_X86_64 && defined(_WIN32)
#define BT_PRESERVED 0xf0f8u
#define BT_TABLES BT_PDATA
#define BT_SAVE(frame) CONTEXT here; RtlCaptureContext(&here); bt_frame_from_context(frame, &here)
#define BT_PROCESSOR_ARCHITECTURE PROCESSOR_ARCHITECTURE_AMD64
#define BT_READ_TEB(word, offset) __asm__("mov %%gs:(%1), %0" : "=r"(word) : "r"(offset))
#else
#define BT_PRESERVED (BT_X86_64 ? 0xf0c8u : 0xf8u)
#define BT_STARTS_BY_FRAME_POINTER
#endif

#if !BT_X86_64 && defined(_WIN32)
#define BT_RETURN_FROM bt_pop_arguments
#define BT_PROCESSOR_ARCHITECTURE PROCESSOR_ARCHITECTURE_INTEL
#define BT_READ_TEB(word, offset) __asm__("mov %%fs:(%1), %0" : "=r"(word) : "r"(offset))
#endif

#ifndef _WIN32
/* The two lowest bits are noise, and would make most events a byte longer. */
#define BTT_COUNTER() (__builtin_ia32_rdtsc() >> 2)
#define BTT_COUNTER_IS_STEADY btt_has_invariant_tsc

/* Only an invariant time-stamp counter keeps its pace through power states. */
BT_INLINE int btt_has_invariant_tsc(void)
{
    uint32_t a = 0x80000000u, b, c, d;

    __asm__ __volatile__("cpuid" : "+a"(a), "=b"(b), "=c"(c), "=d"(d));
    if (a < 0x80000007u)
        return 0;
    a = 0x80000007u;
    __asm__ __volatile__("cpuid" : "+a"(a), "=b"(b), "=c"(c), "=d"(d));
    return d >> 8 & 1;
}
#endif

#else /* BT_CPU_PART */

/* ---- x86 and x86-64 instructions (Intel's manual, volume 2, appendix A) ---- */

#define BT_INSTRUCTION_ALIGN(pc) 1
#define BT_LONGEST_INSTRUCTION 24 /* all that decoding may look at */

typedef struct {
    unsigned op;           /* plus 0x100 after 0f, and more in the other maps */
    unsigned mod, reg, rm; /* rm is the base register in memory, or BT_REGISTERS if there is no lone one */
    int wide;              /* the operands are whole words */
    int absolute;          /* the displacement is an address */
    uintptr_t displacement, immediate, end;
} bt_instruction;

BT_PRIVATE unsigned bt_x86_register(unsigned encoded)
{
#if BT_X86_64
    return encoded < 8 ? (unsigned)"\0\2\1\3\7\6\4\5"[encoded] : encoded;
#else
    return encoded;
#endif
}

BT_PRIVATE int bt_has_modrm(unsigned op)
{
    static const uint32_t bits[] = {
        0x0f0f0f0f, 0x0f0f0f0f, 0, 0x00000a0c, 0x0000ffff, 0, 0xff0f00f3, 0xc0c00000,
        0xffffa00f, 0x0000ffff, 0xffffffff, 0xff7fffff, 0xffff0000, 0xfffff838, 0xffff00ff, 0xffffffff,
    };
    return op >= 0x200 || bits[op / 32] >> op % 32 & 1;
}

/* `full` is the size of an immediate that follows the operand size. */
BT_PRIVATE unsigned bt_immediate_size(const bt_instruction *in, unsigned full)
{
    unsigned op = in->op;
    if (op < 0x40)
        return (op & 7) == 4 ? 1 : (op & 7) == 5 ? full : 0;
    if (op >> 4 == 7 || op >> 3 == 0xb0 >> 3 || op >> 3 == 0xe0 >> 3 || op >> 2 == 0x170 >> 2 || op >> 8 == 3)
        return 1;
    if (op >> 3 == 0xb8 >> 3)
        return in->wide ? (unsigned)BT_WORD : full;
    switch (op >> 4 == 0x18 ? 0xe9 : op) {
    case 0x6a: case 0x6b: case 0x80: case 0x82: case 0x83: case 0xa8: case 0xc0: case 0xc1: case 0xc6: case 0xcd: case 0xeb:
    case 0x1a4: case 0x1ac: case 0x1ba: case 0x1c2: case 0x1c4: case 0x1c5: case 0x1c6: return 1;
    case 0x68: case 0x69: case 0x81: case 0xa9: case 0xc7: return full;
    case 0xa0: case 0xa1: case 0xa2: case 0xa3: return BT_WORD;
    case 0xe8: case 0xe9: return 4;
    case 0xc2: return 2;
    case 0xc8: return 3;
    case 0xf6: return in->reg == 0;
    case 0xf7: return in->reg == 0 ? full : 0;
    }
    return 0;
}

BT_PRIVATE uintptr_t bt_x86_number(uintptr_t at, unsigned size)
{
    return size == 1 ? BT_SIGNED(BT_U8_AT(at), 8) : size == 2 ? BT_U16_AT(at) : size == 4 ? BT_SIGNED(BT_U32_AT(at), 32) : 0;
}

/* Reads a ModRM byte and what belongs to it, and returns where that ends. */
BT_PRIVATE uintptr_t bt_decode_operands(uintptr_t at, unsigned rex, bt_instruction *in)
{
    unsigned modrm = BT_U8_AT(at++), base = modrm & 7, size;
    int indexed = 0;
    in->mod = modrm >> 6;
    in->reg = (modrm >> 3 & 7) | (rex & 4) << 1;
    in->absolute = (modrm & 0xc7) == 5;
    if (in->mod != 3 && base == 4) {
        indexed = (BT_U8_AT(at) >> 3 & 7) != 4 || rex & 2;
        base = BT_U8_AT(at++) & 7;
    }
    size = in->mod == 1 ? 1 : in->mod == 2 || (in->mod == 0 && base == 5) ? 4 : 0;
    in->rm = indexed || (in->mod == 0 && base == 5) ? BT_REGISTERS : bt_x86_register(base | (rex & 1) << 3);
    in->displacement = bt_x86_number(at, size);
    return at + size;
}

BT_PRIVATE void bt_decode(uintptr_t at, bt_instruction *in)
{
    unsigned rex = 0, full = 4, size, op;
    uintptr_t last_prefix = at + 6;
    memset(in, 0, sizeof *in);
    while (op = BT_U8_AT(at++), at <= last_prefix && ((op & 0xe7) == 0x26 || op >> 2 == 0x64 >> 2 || op == 0xf0 || op >> 1 == 0xf2 >> 1))
        full = op == 0x66 ? 2 : full;
    if (BT_WORD == 8 && op >> 4 == 4) {
        rex = op;
        op = BT_U8_AT(at++);
    }
    if ((op == 0xc4 || op == 0xc5 || op == 0x62) && (BT_WORD == 8 || BT_U8_AT(at) >= 0xc0)) { /* VEX and EVEX */
        unsigned map = op == 0xc5 ? 1 : BT_U8_AT(at) & 3;
        at += op == 0xc5 ? 1 : op == 0xc4 ? 2 : 3;
        op = map << 8 | BT_U8_AT(at++);
    } else if (op == 0x0f) {
        op = 0x100 | BT_U8_AT(at++);
        if (op == 0x138 || op == 0x13a)
            op = (op == 0x138 ? 0x200u : 0x300u) | BT_U8_AT(at++);
    }
    in->op = op;
    in->wide = BT_WORD == 8 ? (rex & 8) != 0 : full == 4;
    in->rm = bt_x86_register((op & 7) | (rex & 1) << 3);
    if (bt_has_modrm(op))
        at = bt_decode_operands(at, rex, in);
    size = bt_immediate_size(in, in->wide ? 4 : full);
    in->immediate = bt_x86_number(at, size);
    in->end = at + size;
    if (BT_WORD == 8 && in->absolute)
        in->displacement += in->end;
}

BT_PRIVATE void bt_push(bt_path *path, unsigned n)
{
    bt_add(path, BT_SP, BT_SP, 0 - BT_WORD);
    bt_store(path, n, BT_SP, 0);
}

BT_PRIVATE void bt_pop(bt_path *path, unsigned n)
{
    uintptr_t value = bt_peek(path, BT_SP, 0);
    bt_add(path, BT_SP, BT_SP, BT_WORD);
    bt_load(path, n, value);
}

/* Follows the instructions that move sp and the frame pointer, and forgets a
 * register that a common one overwrites. */
BT_PRIVATE void bt_execute_plain(bt_path *path, const bt_instruction *in)
{
    unsigned op = in->op, reg = bt_x86_register(in->reg);
    int direct = in->mod == 3;
    if (op >> 3 == 0x50 >> 3 || op == 0x68 || op == 0x6a || op == 0x9c || (op == 0xff && (in->reg & 7) == 6)) {
        bt_push(path, op < 0x58 ? in->rm : BT_REGISTERS);
    } else if (op >> 3 == 0x58 >> 3 || op == 0x8f || op == 0x9d) {
        bt_pop(path, op < 0x60 ? in->rm : BT_REGISTERS);
    } else if (op == 0xc9) {
        bt_add(path, BT_SP, BT_FP, 0);
        bt_pop(path, BT_FP);
    } else if (in->wide && direct && (op == 0x81 || op == 0x83) && (in->reg == 0 || in->reg == 5)) {
        bt_add(path, in->rm, in->rm, in->reg == 0 ? in->immediate : 0 - in->immediate);
    } else if (in->wide && (op == 0x8d || (op == 0x8b && direct))) {
        bt_add(path, reg, in->rm, in->displacement);
    } else if (in->wide && op == 0x8b) {
        bt_load(path, reg, bt_peek(path, in->rm, in->displacement));
    } else if (in->wide && op == 0x89 && direct) {
        bt_add(path, in->rm, reg, 0);
    } else if (in->wide && op == 0x89) {
        bt_store(path, reg, in->rm, in->displacement);
    } else if ((op < 0x38 && (op & 7) == 3) || op == 0x63 || op == 0x69 || op == 0x6b || op == 0x8b || op == 0x8d ||
               op >> 4 == 0x14 || op == 0x1af || (op & ~9u) == 0x1b6) {
        bt_forget(path, reg);
    } else if (op >> 3 == 0xb8 >> 3 || (direct && ((op < 0x38 && (op & 7) == 1) || op == 0x87 || op == 0x89 || op == 0xc1 ||
               op == 0xc7 || op == 0xff || ((op == 0x81 || op == 0x83) && in->reg != 7)))) {
        bt_forget(path, in->rm);
    }
}

BT_PRIVATE int bt_execute(bt_path *path)
{
    bt_instruction in;
    if (!bt_readable(path->walk, path->state.pc, BT_LONGEST_INSTRUCTION))
        return BT_STOP;
    bt_decode(path->state.pc, &in);
    path->state.pc = in.end;
    path->target = in.end + in.immediate;
    if (in.op >> 4 == 7 || in.op >> 4 == 0x18 || in.op >> 2 == 0xe0 >> 2)
        return BT_BRANCH;
    switch (in.op) {
    case 0xe9: case 0xeb: return BT_JUMP;
    case 0xc2: case 0xc3: path->target = in.immediate; return BT_RETURN; /* which removes that many bytes */
    case 0x00: case 0xcc: case 0xf4: case 0x10b: return in.op == 0 && in.mod + in.reg + in.rm != 0 ? BT_NEXT : BT_STOP;
    case 0xe8:
        if (in.immediate != 0)
            return BT_CALL;
        bt_push(path, BT_REGISTERS); /* to learn the pc */
        return BT_NEXT;
    case 0xff:
        if ((in.reg & 7) != 2 && (in.reg & 7) != 4)
            break;
        if (!in.absolute || !bt_fetch(path->walk, in.displacement, &path->target))
            path->target = 0;
        return (in.reg & 7) == 2 ? BT_CALL : in.absolute ? BT_LEAVE : BT_INDIRECT;
    }
    bt_execute_plain(path, &in);
    return BT_NEXT;
}

/* For its own address, i386 code calls a pop or `mov (%esp), %reg; ret`. The result is left lying on the stack. */
BT_PRIVATE int bt_only_gets_pc(bt_walk *walk, uintptr_t callee)
{
    return BT_WORD == 4 && walk->frame.pc - callee > 3 && bt_readable(walk, callee, 4) &&
           ((BT_U8_AT(callee) & 0xf8) == 0x58 || (BT_U32_AT(callee) & 0xffffc7ff) == 0xc324048b);
}

BT_PRIVATE int bt_call_before(bt_walk *walk, uintptr_t pc, uintptr_t *target)
{
    bt_instruction in;
    uintptr_t at;
    *target = 0;
    if (!bt_readable(walk, pc - 7, 7))
        return 0;
    if (BT_U8_AT(pc - 5) == 0xe8) {
        at = pc + BT_SIGNED(BT_U32_AT(pc - 4), 32);
        if (at - walk->module.code < walk->module.code_size || bt_page_readable(walk, at)) {
            *target = at;
            return !bt_only_gets_pc(walk, at);
        }
    }
    for (at = pc - 2; at >= pc - 7; at--) {
        if (BT_U8_AT(at) == 0xff && (BT_U8_AT(at + 1) & 0x38) == 0x10 && bt_readable(walk, at, 7) &&
            bt_decode_operands(at + 1, 0, &in) == pc)
            return 1;
    }
    return 0;
}

/* push %rbp; mov %rsp,%rbp, in either of its encodings. */
BT_PRIVATE uintptr_t bt_entry_at(uintptr_t pc)
{
    uintptr_t move = pc + BT_WORD / 4;
    return BT_U8_AT(pc) == 0x55 && (BT_U16_AT(move) == 0xe589 || BT_U16_AT(move) == 0xec8b) ? pc : 0;
}

#if defined(_WIN32) && BT_X86_64

/* ---- Windows's CONTEXT ---- */

/* The log has the pc first, and then these. */
static const uint8_t bt_logged_registers[] = {7, 6, 0, 3, 2, 1, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
static const char bt_logged_names[] = "rip rsp rbp rax rbx rcx rdx rsi rdi r8 r9 r10 r11 r12 r13 r14 r15 ";

BT_PRIVATE void bt_frame_from_context(bt_frame *frame, const CONTEXT *context)
{
    unsigned n;
    for (n = 0; n < BT_REGISTERS; n++)
        bt_set(frame, bt_x86_register(n), BT_WORD_AT((uintptr_t)context + offsetof(CONTEXT, Rax) + n * BT_WORD), 1);
    frame->pc = context->Rip;
    frame->exact = 1;
}

BT_PRIVATE void bt_context_from_frame(CONTEXT *context, const bt_frame *frame)
{
    context->Rip = frame->pc, context->Rsp = frame->r[BT_SP], context->Rbp = frame->r[BT_FP];
}

#elif defined(_WIN32)

static const uint8_t bt_logged_registers[] = {4, 5, 0, 3, 1, 2, 6, 7};
static const char bt_logged_names[] = "eip esp ebp eax ebx ecx edx esi edi ";

BT_PRIVATE void bt_frame_from_context(bt_frame *frame, const CONTEXT *context)
{
    const uintptr_t words[] = {context->Eax, context->Ecx, context->Edx, context->Ebx, context->Esp, context->Ebp, context->Esi, context->Edi};
    unsigned n;
    for (n = 0; n < BT_REGISTERS; n++)
        bt_set(frame, n, words[n], 1);
    frame->pc = context->Eip;
    frame->exact = 1;
}

BT_PRIVATE void bt_context_from_frame(CONTEXT *context, const bt_frame *frame)
{
    context->Eip = frame->pc, context->Esp = frame->r[BT_SP], context->Ebp = frame->r[BT_FP];
}

/* A Windows function may remove its own arguments, so see how the code at the target returns. */
BT_PRIVATE void bt_pop_arguments(bt_path *path)
{
    enum { BT_ONLY_RETURN = 2 };
    bt_path callee;
    if (path->from_entry == BT_ONLY_RETURN)
        return;
    bt_start_path(&callee, path->walk, path->target);
    callee.from_entry = BT_ONLY_RETURN;
    while (path->target != 0) {
        if (bt_advance(&callee, 0) == BT_RETURN) {
            bt_add(path, BT_SP, BT_SP, callee.target);
            return;
        }
        if (!bt_resume(&callee))
            break;
    }
    bt_forget(path, BT_SP);
}

#elif BT_X86_64

/* ---- Linux's signal frames ---- */

static const uint8_t bt_walked_words[] = {13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7};
static const uint8_t bt_logged_words[] = {16, 15, 10, 17, 13, 11, 14, 12, 9, 8, 0, 1, 2, 3, 4, 5, 6, 7};
static const char bt_logged_names[] = "rip rsp rbp eflags rax rbx rcx rdx rsi rdi r8 r9 r10 r11 r12 r13 r14 r15 ";

BT_PRIVATE size_t bt_sigreturn_offset(uintptr_t pc)
{
    return BT_WORD_AT(pc) == 0x0f0000000fc0c748 ? BT_CONTEXT_AT : 0; /* mov $15, %rax; syscall */
}

BT_PRIVATE unsigned bt_emit_sigcontext(bt_walk *walk, uintptr_t context)
{
    uintptr_t vectors = BT_CONTEXT_WORD(context, 23);
    size_t size = bt_readable(walk, vectors, 512) ? 512 : 0;
    bt_emit(0, 48);                                                    /* P1Home to P6Home */
    bt_emit(size > 0 ? 0x10000b : 0x100003, 8);                        /* ContextFlags, MxCsr */
    bt_emit((uint16_t)BT_CONTEXT_WORD(context, 18), 12);               /* SegCs, and five other segments */
    bt_emit((uint32_t)BT_CONTEXT_WORD(context, BT_CONTEXT_FLAGS), 52); /* EFlags, and six debug registers */
    BT_EMIT_WORDS(context, "\15\16\14\13\17\12\11\10\0\1\2\3\4\5\6\7\20"); /* Rax to R15, Rip */
    bt_emit_memory(vectors, size);                                     /* FltSave */
    bt_emit(0, 976 - size);
    return 9;
}

#else

static const uint8_t bt_walked_words[] = {11, 10, 9, 8, 7, 6, 5, 4};
static const uint8_t bt_logged_words[] = {14, 7, 6, 16, 11, 8, 10, 9, 5, 4};
static const char bt_logged_names[] = "eip esp ebp eflags eax ebx ecx edx esi edi ";

BT_PRIVATE size_t bt_sigreturn_offset(uintptr_t pc)
{
    if (BT_U32_AT(pc) == 0x0077b858 && BT_U32_AT(pc + 4) == 0x80cd0000) /* pop %eax; mov $119, %eax; int $0x80 */
        return 4;
    /* mov $173, %eax; int $0x80. The handler's three arguments come first. */
    return BT_U32_AT(pc) == 0x0000adb8 && BT_U32_AT(pc + 4) << 8 == 0x80cd0000 ? 12 + BT_AFTER_SIGINFO : 0;
}

BT_PRIVATE unsigned bt_emit_sigcontext(bt_walk *walk, uintptr_t context)
{
    (void)walk;
    bt_emit(0x10007, 140); /* ContextFlags, the debug registers, FloatSave */
    BT_EMIT_WORDS(context, "\0\1\2\3\4\5\10\11\12\13\6\16\17\20\7\22"); /* SegGs to SegSs */
    bt_emit(0, 512);       /* ExtendedRegisters */
    return 0;
}

#endif

#endif /* BT_CPU_PART */
