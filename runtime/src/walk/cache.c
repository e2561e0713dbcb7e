/* ---- A cache of the usual rows, for backtrail_capture ----
 *
 * Threads and signal handlers share it without a lock. An entry's key is mixed with
 * its contents, so one that is half written matches nothing. */

/* The offsets are from the CFA; 0 stands for a frame pointer that is unchanged, and for the root. */
typedef struct {
    uintptr_t key;
    int32_t cfa; /* its offset from sp or, if odd, from the frame pointer */
    int16_t fp, pc;
} bt_cached_row;

static volatile bt_cached_row bt_rows[1024];

#define BT_ROW_SLOT(address) (&bt_rows[(uint32_t)(address) * 0x9e3779b1u >> 22])
#define BT_ROW_KEY(walk, address, row) \
    ((address) ^ (walk)->module.identity ^ ((uint32_t)(row).cfa * 0x9e3779b1u + (uint32_t)(row).fp * 0x85ebca6bu + (uint32_t)(row).pc * 0xc2b2ae35u))

BT_PRIVATE void bt_cache_row(const bt_walk *walk, uintptr_t address, const bt_row *row)
{
    volatile bt_cached_row *slot = BT_ROW_SLOT(address);
    int saves_fp = row->changed >> BT_FP & 1, is_root;
    bt_cached_row entry;
    if (!(row->changed >> BT_RETURN_COLUMN & 1) || walk->module.identity == 0)
        return;
    is_root = row->how[BT_RETURN_COLUMN] == BT_UNDEFINED;
    entry.cfa = row->cfa_value | (row->cfa_register == BT_FP);
    entry.fp = (int16_t)(saves_fp ? row->value[BT_FP] : 0);
    entry.pc = (int16_t)(is_root ? 0 : row->value[BT_RETURN_COLUMN]);
    if (!is_root && ((row->cfa_register != BT_SP && row->cfa_register != BT_FP) || row->cfa_value % 2 != 0 ||
                     row->how[BT_RETURN_COLUMN] != BT_AT_OFFSET || entry.pc != row->value[BT_RETURN_COLUMN] ||
                     (saves_fp && (row->how[BT_FP] != BT_AT_OFFSET || entry.fp != row->value[BT_FP]))))
        return;
    slot->key = BT_ROW_KEY(walk, address, entry);
    slot->cfa = entry.cfa;
    slot->fp = entry.fp;
    slot->pc = entry.pc;
}

BT_INLINE int bt_step_by_table(bt_walk *walk, bt_frame *caller)
{
    uintptr_t address = bt_lookup_address(&walk->frame), cfa;
    const volatile bt_cached_row *slot = BT_ROW_SLOT(address);
    bt_cached_row row;
    unsigned base;
    row.cfa = slot->cfa;
    row.fp = slot->fp;
    row.pc = slot->pc;
    if (walk->careful || slot->key != BT_ROW_KEY(walk, address, row))
        return bt_step_by_row(walk, address, caller);
    base = row.cfa & 1 ? BT_FP : BT_SP;
    if (row.pc == 0 || !BT_KNOWS(caller, base))
        return -1;
    caller->r[BT_SP] = cfa = caller->r[base] + (uintptr_t)(intptr_t)(row.cfa & ~1);
    caller->known &= BT_BIT(BT_SP) | BT_BIT(BT_FP);
    if (row.fp != 0)
        bt_restore(walk, caller, BT_FP, cfa + (uintptr_t)(intptr_t)row.fp);
    return bt_fetch(walk, cfa + (uintptr_t)(intptr_t)row.pc, &caller->pc) ? 1 : -1;
}
