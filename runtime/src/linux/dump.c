/* ---- What a minidump holds on Linux, as Breakpad lays it out ---- */

#define BT_MAX_MAPS (1u << 20)
#define BT_RED_ZONE 128

/* Finds the bounds of the stack that sp is in, or has just run out of. Pages are probed, since a guard may lie
 * inside a mapping. The stack ends at the environment or at the thread's own data, which are left out. */
BT_PRIVATE uintptr_t bt_stack_bounds(bt_walk *walk, const bt_crash *crash, uintptr_t *start)
{
    uintptr_t at = (walk->frame.r[BT_SP] - BT_RED_ZONE) & ~(uintptr_t)15, top = bt_process.environment;
    (void)crash;
    /* After an overflow, sp is below the stack. */
    for (*start = at; !bt_page_readable(walk, at) && at - *start < BT_MAX_STACK / 16;)
        at = (at | (BT_PAGE - 1)) + 1;
#if BT_THREADS
    if ((uintptr_t)pthread_self() - at < top - at)
        top = (uintptr_t)pthread_self();
#endif
    for (*start = at; bt_page_readable(walk, at) && at - *start < BT_MAX_STACK - BT_PAGE; at = (at | (BT_PAGE - 1)) + 1)
        if (top - at < BT_PAGE - at % BT_PAGE)
            return top;
    /* Far from either, this is a coroutine's stack, and most of what follows is the heap. */
    return at - *start > BT_PLAIN_STACK && top - *start > BT_MAX_STACK * 4 ? *start + BT_PLAIN_STACK : at;
}

/* A module's headers tell a reader its layout; without a build ID, its first page tells which build it is. */
BT_PRIVATE void bt_dump_module(bt_walk *walk, bt_dumped_module *module)
{
    size_t size;
    uintptr_t base = walk->module.base, id = (uintptr_t)bt_module_id(walk, &size);
    uintptr_t segments = walk->module.segments, end = (uintptr_t)BT_SEGMENTS_END(&walk->module);
    bt_emit32(0x4270454c); /* "BpEL" */
    bt_emit_memory(id, size);
    module->id_size = 4 + (uint32_t)size;
    /* The headers are kept up to the end of the build ID, if that follows them in the first page. */
    size = id + size - base < BT_PAGE && id > end ? id + size - base : BT_PAGE;
    /* The vdso is in no file. Its section headers follow its segment. */
    if (base == bt_process.vdso)
        size = module->size;
    bt_copy_range(&module->header, base, size);
    if (end - base > BT_PAGE && bt_dump.range_count < BT_COUNT(bt_dump.ranges))
        bt_copy_range(&bt_dump.ranges[bt_dump.range_count++], segments, end - segments);
}

BT_PRIVATE unsigned bt_emit_context(bt_walk *walk, const bt_crash *crash)
{
    return bt_emit_sigcontext(walk, crash->context);
}

BT_PRIVATE void bt_emit_exception(const bt_crash *crash)
{
    bt_emit32((uintptr_t)crash->signal); /* ExceptionCode */
    bt_emit((uint32_t)crash->code, 12); /* ExceptionFlags */
    BT_EMIT64(crash->address, 136); /* ExceptionAddress */
}

BT_PRIVATE void bt_dump_extras(const bt_crash *crash)
{
    uint32_t stream = bt_align(), name;
    int maps = bt_open("/proc/self/maps", O_RDONLY);
    char chunk[256];
    long size;
    while ((size = syscall(SYS_read, maps, chunk, sizeof chunk)) > 0 && bt_file.size - stream < BT_MAX_MAPS)
        bt_emit_memory((uintptr_t)chunk, (size_t)size);
    syscall(SYS_close, maps);
    if (size == 0) /* part of a map would pass for the whole */
        bt_end_stream(BT_LINUX_MAPS, stream);

    bt_thread_name(chunk);
    name = bt_emit_string(chunk);
    stream = bt_align();
    bt_emit32(1); /* NumberOfThreadNames */
    bt_emit32((uintptr_t)crash->thread); /* ThreadId */
    BT_EMIT64(name, 8); /* RvaOfThreadName */
    bt_end_stream(BT_THREAD_NAMES, stream);
}
