/* ---- Reading memory without faulting ---- */

#define BT_PAGE_ENTRY(walk, page) ((walk)->pages[(page) / BT_PAGE % BT_COUNT((walk)->pages)])

BT_PRIVATE BT_NOINLINE int bt_learn_page(bt_walk *walk, uintptr_t page)
{
    if (!bt_probe(page))
        return 0;
    BT_PAGE_ENTRY(walk, page) = page;
    return 1;
}

BT_HOT int bt_page_readable(bt_walk *walk, uintptr_t address)
{
    uintptr_t page = address & ~(uintptr_t)(BT_PAGE - 1);
    return page != 0 && (BT_PAGE_ENTRY(walk, page) == page || bt_learn_page(walk, page));
}

/* The size is at most a page. */
BT_HOT int bt_readable(bt_walk *walk, uintptr_t address, size_t size)
{
    uintptr_t offset = address - walk->module.code;
    if (offset < walk->module.code_size && size <= walk->module.code_size - offset)
        return 1;
    return bt_page_readable(walk, address) &&
           (address % BT_PAGE + size <= BT_PAGE || bt_page_readable(walk, address + size - 1));
}

BT_HOT int bt_fetch(bt_walk *walk, uintptr_t address, uintptr_t *value)
{
    if (address % 4 != 0 || !bt_readable(walk, address, BT_WORD))
        return 0;
    *value = BT_WORD_AT(address);
    return 1;
}

BT_HOT int bt_in_code(bt_walk *walk, uintptr_t address)
{
    return address - walk->module.code < walk->module.code_size || bt_find_module(walk, address);
}

/* Gives a register a value, or makes it unknown. */
BT_HOT void bt_set(bt_frame *frame, unsigned n, uintptr_t value, int known)
{
    if (n < BT_REGISTERS) {
        frame->r[n] = value;
        frame->known = (frame->known & ~BT_BIT(n)) | (uint32_t)(known != 0) << n;
    }
}

/* Sets a register from memory. */
BT_HOT void bt_restore(bt_walk *walk, bt_frame *frame, unsigned n, uintptr_t address)
{
    uintptr_t value = 0;
    int known = bt_fetch(walk, address, &value);
    bt_set(frame, n, value, known);
}

#if BT_TABLES == BT_EH_FRAME
BT_PRIVATE unsigned bt_register(uintptr_t dwarf_number)
{
    return (unsigned)BT_FROM_DWARF(dwarf_number);
}
#endif

/* An address in the instruction that a frame is executing. */
BT_HOT uintptr_t bt_lookup_address(const bt_frame *frame)
{
    return BT_ADDRESS(frame->pc) - !frame->exact;
}
