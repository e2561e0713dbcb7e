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
#ifdef BT_AMD64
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
