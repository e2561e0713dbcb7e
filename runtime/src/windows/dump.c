/* ---- What a minidump holds on Windows ---- */

BT_PRIVATE uintptr_t bt_stack_bounds(bt_walk *walk, const bt_crash *crash, uintptr_t *start)
{
    uintptr_t at = walk->frame.r[BT_SP] & ~(uintptr_t)15, top = crash->stack_high;
    if (at < crash->stack_low || at >= top) /* a stack that the program made itself */
        top = at + BT_PLAIN_STACK;
    while (at < top && !bt_page_readable(walk, at))
        at = (at | (BT_PAGE - 1)) + 1;
    for (*start = at; at < top && at - *start < BT_MAX_STACK - BT_PAGE && bt_page_readable(walk, at);)
        at = (at | (BT_PAGE - 1)) + 1;
    return at;
}

BT_PRIVATE void bt_dump_module(bt_walk *walk, bt_dumped_module *module)
{
    size_t size;
    uintptr_t record = bt_codeview(walk, &size);
    bt_emit_memory(record, size);
    module->id_size = (uint32_t)size;
    module->timestamp = BT_HEADERS(walk->module.base)->FileHeader.TimeDateStamp;
    bt_copy_range(&module->header, walk->module.base, sizeof(IMAGE_DOS_HEADER));
}

BT_PRIVATE unsigned bt_emit_context(bt_walk *walk, const bt_crash *crash)
{
    (void)walk;
    bt_emit_memory((uintptr_t)crash->context, sizeof *crash->context);
    return BT_PROCESSOR_ARCHITECTURE;
}

BT_PRIVATE void bt_emit_exception(const bt_crash *crash)
{
    const EXCEPTION_RECORD *record = crash->record;
    DWORD i;
    bt_emit32(record->ExceptionCode);
    bt_emit(record->ExceptionFlags, 12); /* and no nested record */
    bt_emit((uintptr_t)record->ExceptionAddress, 8);
    bt_emit(record->NumberParameters, 8);
    for (i = 0; i < EXCEPTION_MAXIMUM_PARAMETERS; i++)
        bt_emit(i < record->NumberParameters ? record->ExceptionInformation[i] : 0, 8);
}

BT_PRIVATE void bt_dump_extras(const bt_crash *crash)
{
    (void)crash;
}
