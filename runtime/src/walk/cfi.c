/* ---- Unwinding by DWARF call frame information (DWARF 5, sections 2.5 and 6.4) ---- */

enum { BT_SAME, BT_UNDEFINED, BT_AT_OFFSET, BT_IS_OFFSET, BT_IN_REGISTER, BT_AT_EXPRESSION, BT_IS_EXPRESSION };

/* The columns after the registers. */
enum { BT_RETURN_COLUMN = BT_REGISTERS, BT_IGNORED_COLUMN, BT_COLUMNS };

/* A row of the table. An expression is held as its distance from the FDE. */
typedef struct {
    uint32_t changed; /* the columns that are not BT_SAME */
    uint8_t how[BT_COLUMNS];
    int32_t value[BT_COLUMNS];
    unsigned cfa_register; /* or BT_COLUMNS for an expression */
    int32_t cfa_value;
} bt_row;

typedef struct {
    const bt_fde *fde;
    uintptr_t location;
    bt_row row, initial, remembered[2];
    size_t depth;
} bt_table;

#ifdef BT_NO_EXPRESSIONS
#define bt_evaluate(walk, at, value) 0
#else
/* Evaluates the few operations that compilers and linkers use for frames. */
BT_PRIVATE int bt_evaluate(bt_walk *walk, uintptr_t at, uintptr_t *value)
{
    bt_bytes rest = {at, walk->module.frames_end}, code = bt_block(&rest, bt_leb(&rest, 0));
    uintptr_t stack[8], top = *value;
    size_t depth = 0;
    while (code.at < code.end && depth < BT_COUNT(stack)) {
        unsigned op = bt_byte(&code), n = bt_register(op - 0x70);
        if (op - 0x30 < 0x20 || op == 0x08 || op == 0x09) { /* lit, const1u, const1s */
            stack[depth++] = top;
            top = op == 0x08 ? bt_byte(&code) : op == 0x09 ? BT_SIGNED(bt_byte(&code), 8) : op - 0x30;
        } else if (op - 0x70 < 0x20) { /* breg; x86 numbers its pc after the registers */
            if (n < BT_REGISTERS ? !BT_KNOWS(&walk->frame, n) : op - 0x70 != BT_REGISTERS)
                return 0;
            stack[depth++] = top;
            top = (n < BT_REGISTERS ? walk->frame.r[n] : walk->frame.pc) + bt_leb(&code, 1);
        } else if (op == 0x06) { /* deref */
            if (!bt_fetch(walk, top, &top))
                return 0;
        } else if (op == 0x23) { /* plus_uconst */
            top += bt_leb(&code, 0);
        } else if (depth == 0) {
            return 0;
        } else {
            uintptr_t under = stack[--depth];
            switch (op) {
            case 0x1a: top &= under; break;
            case 0x1c: top = under - top; break;
            case 0x1e: top *= under; break;
            case 0x22: top += under; break;
            case 0x24: top = under << (top & 31); break;
            case 0x2a: top = (intptr_t)under >= (intptr_t)top; break;
            default: return 0;
            }
        }
    }
    *value = top;
    return code.at == code.end && code.end != 0;
}
#endif

BT_HOT unsigned bt_column(const bt_table *table, uintptr_t number)
{
    unsigned n = bt_register(number);
    return number == table->fde->return_column ? (unsigned)BT_RETURN_COLUMN : n < BT_REGISTERS ? n : (unsigned)BT_IGNORED_COLUMN;
}

BT_HOT void bt_rule(bt_row *row, unsigned column, int how, uintptr_t value)
{
    row->changed = (row->changed & ~BT_BIT(column)) | (uint32_t)(how != BT_SAME) << column;
    row->how[column] = (uint8_t)how;
    row->value[column] = (int32_t)value;
}

BT_PRIVATE void bt_restore_rule(bt_table *table, unsigned column)
{
    if (table->initial.changed & BT_BIT(column))
        bt_rule(&table->row, column, table->initial.how[column], (uintptr_t)table->initial.value[column]);
    else
        bt_rule(&table->row, column, BT_SAME, 0);
}

BT_PRIVATE uintptr_t bt_skip_expression(const bt_table *table, bt_bytes *code)
{
    uintptr_t distance = code->at - table->fde->program.at;
    bt_block(code, bt_leb(code, 0));
    return distance;
}

/* Runs an instruction whose first operand is a register. */
BT_PRIVATE void bt_run_register_rule(bt_table *table, bt_bytes *code, unsigned op)
{
    unsigned column = bt_column(table, bt_leb(code, 0));
    uintptr_t scale = table->fde->data_align;
    bt_row *row = &table->row;
    switch (op) {
    case 0x05: case 0x11: bt_rule(row, column, BT_AT_OFFSET, bt_leb(code, op == 0x11) * scale); break;
    case 0x14: case 0x15: bt_rule(row, column, BT_IS_OFFSET, bt_leb(code, op == 0x15) * scale); break;
    case 0x06: bt_restore_rule(table, column); break;
    case 0x07: bt_rule(row, column, BT_UNDEFINED, 0); break;
    case 0x08: bt_rule(row, column, BT_SAME, 0); break;
    case 0x09: bt_rule(row, column, BT_IN_REGISTER, bt_register(bt_leb(code, 0))); break;
    case 0x10: bt_rule(row, column, BT_AT_EXPRESSION, bt_skip_expression(table, code)); break;
    default: bt_rule(row, column, BT_IS_EXPRESSION, bt_skip_expression(table, code)); break;
    }
}

/* Runs instructions until the row is the one for an address. */
BT_PRIVATE int bt_run(bt_table *table, bt_bytes code, uintptr_t address)
{
    const bt_fde *fde = table->fde;
    bt_row *row = &table->row;
    while (code.at < code.end && table->location <= address) {
        unsigned op = bt_byte(&code);
        switch (op < 0x40 ? op : op & 0xc0) {
        case 0x40: table->location += (op & 0x3f) * fde->code_align; break;
        case 0x80: bt_rule(row, bt_column(table, op & 0x3f), BT_AT_OFFSET, bt_leb(&code, 0) * fde->data_align); break;
        case 0xc0: bt_restore_rule(table, bt_column(table, op & 0x3f)); break;
        case 0x00: case 0x2d: break; /* nop; AArch64's note that the return address is signed */
        case 0x02: case 0x03: case 0x04: table->location += bt_fixed(&code, 1u << (op - 2)) * fde->code_align; break;
        case 0x05: case 0x06: case 0x07: case 0x08: case 0x09: case 0x10: case 0x11: case 0x14: case 0x15: case 0x16:
            bt_run_register_rule(table, &code, op);
            break;
        case 0x0a:
            if (table->depth == BT_COUNT(table->remembered))
                return 0;
            table->remembered[table->depth++] = *row;
            break;
        case 0x0b:
            if (table->depth == 0)
                return 0;
            *row = table->remembered[--table->depth];
            break;
        case 0x0c: case 0x0d: case 0x12:
            row->cfa_register = bt_register(bt_leb(&code, 0));
            if (op != 0x0d)
                row->cfa_value = (int32_t)(op == 0x0c ? bt_leb(&code, 0) : bt_leb(&code, 1) * fde->data_align);
            break;
        case 0x0e: row->cfa_value = (int32_t)bt_leb(&code, 0); break;
        case 0x13: row->cfa_value = (int32_t)(bt_leb(&code, 1) * fde->data_align); break;
#ifndef BT_NO_EXPRESSIONS
        case 0x0f:
            row->cfa_register = BT_COLUMNS;
            row->cfa_value = (int32_t)bt_skip_expression(table, &code);
            break;
#endif
        case 0x2e: bt_leb(&code, 0); break; /* the size of pushed arguments */
        default: return 0;
        }
    }
    return code.at <= code.end;
}

/* Computes a column's value in the caller. */
BT_PRIVATE int bt_apply_rule(bt_walk *walk, const bt_table *table, unsigned column, uintptr_t cfa, uintptr_t *value)
{
    uintptr_t operand = (uintptr_t)(intptr_t)table->row.value[column];
    int how = table->row.how[column];
    switch (how) {
    case BT_AT_OFFSET: return bt_fetch(walk, cfa + operand, value);
    case BT_IS_OFFSET: *value = cfa + operand; return 1;
    case BT_UNDEFINED: return 0;
    case BT_IN_REGISTER:
        *value = walk->frame.r[operand % BT_REGISTERS];
        return operand < BT_REGISTERS && BT_KNOWS(&walk->frame, operand);
    }
    *value = cfa;
    return bt_evaluate(walk, table->fde->program.at + operand, value) && (how == BT_IS_EXPRESSION || bt_fetch(walk, *value, value));
}

BT_PRIVATE int bt_apply_row(bt_walk *walk, const bt_table *table, bt_frame *caller)
{
    const bt_frame *frame = &walk->frame;
    const bt_row *row = &table->row;
    uintptr_t cfa = 0, value = 0;
    uint32_t left = row->changed & BT_PRESERVED;
    unsigned n;
    if (row->cfa_register < BT_REGISTERS && BT_KNOWS(frame, row->cfa_register))
        cfa = frame->r[row->cfa_register] + (uintptr_t)(intptr_t)row->cfa_value;
    else if (row->cfa_register != BT_COLUMNS || !bt_evaluate(walk, table->fde->program.at + (uintptr_t)(intptr_t)row->cfa_value, &cfa))
        return 0;
    caller->r[BT_SP] = cfa;
    for (n = 0; left != 0; n++, left >>= 1) {
        if (left & 1) {
            int known = bt_apply_rule(walk, table, n, cfa, &value);
            bt_set(caller, n, value, known);
        }
    }
    if (row->changed & BT_BIT(BT_RETURN_COLUMN))
        return bt_apply_rule(walk, table, BT_RETURN_COLUMN, cfa, &caller->pc);
    n = bt_register(table->fde->return_column);
    caller->pc = frame->r[n % BT_REGISTERS];
    return n < BT_REGISTERS && BT_KNOWS(frame, n);
}

/* Sets the table to the row for an address, if the walk's module has one. */
BT_PRIVATE int bt_find_row(bt_walk *walk, uintptr_t address, bt_fde *fde, bt_table *table)
{
    if (!bt_find_fde(&walk->module, address, fde))
        return 0;
    table->fde = fde;
    table->location = fde->start;
    table->depth = table->row.changed = table->initial.changed = 0;
    table->row.cfa_register = BT_REGISTERS;
    table->row.cfa_value = 0;
    if (!bt_run(table, fde->initial, address))
        return 0;
    table->initial = table->row;
    return bt_run(table, fde->program, address);
}

/* Boards do without cache.c, for its size. */
#ifdef BT_COMPACT
#define bt_cache_row(walk, address, row) ((void)0)
#define bt_step_by_table(walk, caller) bt_step_by_row(walk, bt_lookup_address(&(walk)->frame), caller)
#else
BT_PRIVATE void bt_cache_row(const bt_walk *walk, uintptr_t address, const bt_row *row);
#endif

/* Returns 1 if it found the caller, 0 if no table covers the frame, and -1 if one
 * does and leads nowhere: the stack ends there, or is damaged. */
BT_PRIVATE BT_NOINLINE int bt_step_by_row(bt_walk *walk, uintptr_t address, bt_frame *caller)
{
    bt_fde fde;
    bt_table table;
    if (!bt_find_row(walk, address, &fde, &table))
        return 0;
#ifdef BT_RETURNS_BY_LINK /* A function that calls must save its link: see bt_find_caller. */
    if (!walk->frame.exact && !(table.row.changed >> BT_RETURN_COLUMN & 1))
        return 0;
#endif
#ifdef BT_STARTS_BY_FRAME_POINTER
    walk->lacks_base = table.row.cfa_register < BT_REGISTERS && !BT_KNOWS(&walk->frame, table.row.cfa_register);
#endif
    bt_cache_row(walk, address, &table.row);
    return bt_apply_row(walk, &table, caller) ? 1 : -1;
}
