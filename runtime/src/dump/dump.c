/* ---- The minidump (Microsoft's minidumpapiset.h) ----
 *
 * The comment beside each bt_emit names the field that it writes. Where its size is larger than that
 * field's, it also covers the fields after it, which stay zero. Whatever is pointed to is written
 * first. The header is written last, so a file that was cut short does not pass for a dump. */

#define BT_DUMP_VERSION 1
#define BT_MAX_DUMPED_MODULES 1024
/* The innermost part of a stack is stored as it is, and the rest is packed. */
#define BT_PLAIN_STACK (128u << 10)
#define BT_MAX_STACK (256u << 20)
#define BT_MAX_TRAMPOLINES 6
#define BT_STREAMS 10
#define BT_HEADER_SIZE 32

/* The types of stream. */
enum {
    BT_THREAD_LIST = 3, BT_MODULE_LIST, BT_MEMORY_LIST, BT_EXCEPTION, BT_SYSTEM_INFO, BT_MISC_INFO = 15, BT_THREAD_NAMES = 24,
    BT_LINUX_MAPS = 0x47670009, BT_RUNTIME_INFO = 0x42540001, BT_PACKED_MEMORY
};

/* Some memory, and its offset in the dump. */
typedef struct {
    uintptr_t address;
    uint32_t size, offset;
} bt_range;

/* name and id are offsets in the dump. */
typedef struct {
    bt_range header;
    uint32_t size, timestamp, name, id, id_size;
} bt_dumped_module;

static struct {
    uint32_t directory[BT_STREAMS][3]; /* the type, size and offset of each */
    size_t streams, range_count;
    bt_range ranges[64]; /* the first is the crashed stack */
    bt_dumped_module modules[BT_MAX_DUMPED_MODULES];
} bt_dump;

/* Each system supplies these. bt_stack_bounds returns the end of the walk's stack. bt_dump_module writes
 * the record that identifies the walk's module, and its headers. bt_emit_context returns the CPU's number. */
BT_PRIVATE uintptr_t bt_stack_bounds(bt_walk *walk, const bt_crash *crash, uintptr_t *start);
BT_PRIVATE void bt_dump_module(bt_walk *walk, bt_dumped_module *module);
BT_PRIVATE unsigned bt_emit_context(bt_walk *walk, const bt_crash *crash);
BT_PRIVATE void bt_emit_exception(const bt_crash *crash);
BT_PRIVATE void bt_dump_extras(const bt_crash *crash);

/* Lists what was written since an offset as a stream. */
BT_PRIVATE void bt_end_stream(uint32_t type, uint32_t start)
{
    uint32_t *entry = bt_dump.directory[bt_dump.streams++];
    entry[0] = type;
    entry[1] = bt_file.size - start;
    entry[2] = start;
}

BT_PRIVATE void bt_copy_range(bt_range *range, uintptr_t address, size_t size)
{
    range->address = address;
    range->size = (uint32_t)size;
    range->offset = bt_align();
    bt_emit_memory(address, size);
}

BT_PRIVATE void bt_emit_range(const bt_range *range)
{
    BT_EMIT64(range->address, 8); /* a MINIDUMP_MEMORY_DESCRIPTOR */
    bt_emit32(range->size);
    bt_emit32(range->offset);
}

BT_PRIVATE void bt_dump_stack(bt_walk *walk, const bt_crash *crash)
{
    uintptr_t start, end = bt_stack_bounds(walk, crash, &start);
    uintptr_t plain = end - start > BT_PLAIN_STACK ? BT_PLAIN_STACK : end - start;
    bt_copy_range(&bt_dump.ranges[bt_dump.range_count++], start, plain);
    if (start + plain < end) {
        uint32_t stream = bt_align();
        bt_emit_packed(start + plain, end);
        bt_end_stream(BT_PACKED_MEMORY, stream);
    }
}

/* Copies the stack, the one that a handler on an alternate stack interrupted, and the
 * code at the pc and at signal trampolines, which may be in no file. */
BT_PRIVATE void bt_dump_memory(bt_walk *walk, const bt_crash *crash)
{
    const bt_range *first = &bt_dump.ranges[0];
    uintptr_t pc = BT_ADDRESS(walk->frame.pc);
    size_t streams = bt_dump.streams;
    bt_dump_stack(walk, crash);
    /* A stack that needed packing has added a stream, and is too deep to search for signal frames. */
    while (streams == bt_dump.streams && walk->frame.r[BT_SP] - first->address < first->size && bt_step(walk)) {
        if (!walk->frame.exact)
            continue;
        if (walk->frame.r[BT_SP] - first->address > first->size)
            bt_dump_stack(walk, crash);
        else if (bt_dump.range_count < BT_MAX_TRAMPOLINES && bt_readable(walk, BT_ADDRESS(walk->frame.pc), 16))
            bt_copy_range(&bt_dump.ranges[bt_dump.range_count++], BT_ADDRESS(walk->frame.pc), 16);
    }
    if (pc != crash->address && bt_readable(walk, pc - 64, 128))
        bt_copy_range(&bt_dump.ranges[bt_dump.range_count++], pc - 64, 128);
}

BT_PRIVATE size_t bt_dump_modules(bt_walk *walk)
{
    bt_module_list list;
    size_t count = 0, i;
    uint32_t stream;
    for (bt_start_list(&list); count < BT_MAX_DUMPED_MODULES && bt_next_module(walk, &list);) {
        bt_dumped_module *module = &bt_dump.modules[count];
        uintptr_t end = bt_open_module(walk, list.base, &walk->module);
        if (end == 0)
            continue;
        module->size = (uint32_t)(((end + BT_PAGE - 1) & ~(uintptr_t)(BT_PAGE - 1)) - list.base);
        module->name = bt_emit_string(bt_listed_name(walk, &list));
        module->id = bt_align();
        bt_dump_module(walk, module);
        count++;
    }
    stream = bt_align();
    bt_emit32(count);
    for (i = 0; i < count; i++) {
        BT_EMIT64(bt_dump.modules[i].header.address, 8); /* BaseOfImage */
        bt_emit(bt_dump.modules[i].size, 8); /* SizeOfImage */
        bt_emit32(bt_dump.modules[i].timestamp); /* TimeDateStamp */
        bt_emit(bt_dump.modules[i].name, 56); /* ModuleNameRva */
        bt_emit32(bt_dump.modules[i].id_size); /* CvRecord.DataSize */
        bt_emit(bt_dump.modules[i].id, 28); /* CvRecord.Rva */
    }
    bt_end_stream(BT_MODULE_LIST, stream);
    return count;
}

BT_PRIVATE void bt_dump_thread(bt_walk *walk, const bt_crash *crash)
{
    uint32_t context = bt_align(), cpu = bt_emit_context(walk, crash), context_size = bt_file.size - context, stream, text;
    stream = bt_align();
    bt_emit32(1); /* NumberOfThreads */
    bt_emit((uintptr_t)crash->thread, 24); /* ThreadId */
    bt_emit_range(&bt_dump.ranges[0]); /* Stack */
    bt_emit32(context_size); /* ThreadContext */
    bt_emit32(context);
    bt_end_stream(BT_THREAD_LIST, stream);

    stream = bt_align();
    bt_emit((uintptr_t)crash->thread, 8); /* ThreadId */
    bt_emit_exception(crash); /* ExceptionRecord */
    bt_emit32(context_size); /* ThreadContext */
    bt_emit32(context);
    bt_end_stream(BT_EXCEPTION, stream);

    text = bt_emit_string("");
    stream = bt_align();
    bt_emit(BT_HALVES(cpu, 0), 20); /* ProcessorArchitecture */
    bt_emit32(BT_PLATFORM); /* PlatformId */
    bt_emit(text, 32); /* CSDVersionRva */
    bt_end_stream(BT_SYSTEM_INFO, stream);
}

BT_PRIVATE void bt_dump_process(void)
{
    const uint32_t size = 24, has_process_id = 1;
    uint32_t stream = bt_align();
    bt_emit32(size); /* SizeOfInfo */
    bt_emit32(has_process_id); /* Flags1 */
    bt_emit((uintptr_t)bt_process_id(), size - 8); /* ProcessId */
    bt_end_stream(BT_MISC_INFO, stream);

    stream = bt_align();
    bt_emit32(BT_DUMP_VERSION);
    bt_end_stream(BT_RUNTIME_INFO, stream);
}

/* Gives a dump its name, in a buffer: PROGRAM-TIME-PID.dmp, with a number if that is taken. */
BT_PRIVATE void bt_name_dump(bt_text *name, const char *path, uintptr_t now, uintptr_t tries)
{
    const size_t longest_program = 100;
    const char *at;
    for (at = path; *at != 0; at++)
        path = *at == '/' || *at == '\\' ? at + 1 : path;
    bt_start_text(name, -1);
    bt_put_name(name, path);
    name->used = name->used > longest_program ? longest_program : name->used;
    bt_put_decimal(name, "-", now);
    bt_put_decimal(name, "-", (uintptr_t)bt_process_id());
    if (tries > 0)
        bt_put_decimal(name, "-", tries);
    bt_put(name, ".dmp");
}

/* Reports whether the whole dump was written. The walk is at the crash. */
BT_PRIVATE int bt_write_dump(intptr_t fd, bt_walk *walk, const bt_crash *crash, uintptr_t now)
{
    size_t modules, i;
    uint32_t stream;
    bt_file.fd = fd;
    bt_file.failed = 0;
    bt_file.size = bt_file.used = 0;
    bt_dump.streams = bt_dump.range_count = 0;
    bt_emit(0, BT_HEADER_SIZE + sizeof bt_dump.directory);
    bt_dump_memory(walk, crash);
    bt_dump_thread(walk, crash);
    bt_dump_process();
    bt_dump_extras(crash);
    modules = bt_dump_modules(walk);

    stream = bt_align();
    bt_emit32(bt_dump.range_count + modules);
    for (i = 0; i < bt_dump.range_count + modules; i++)
        bt_emit_range(i < modules ? &bt_dump.modules[i].header : &bt_dump.ranges[i - modules]);
    bt_end_stream(BT_MEMORY_LIST, stream);
    bt_flush();

    bt_file.failed |= !bt_rewind(fd);
    bt_emit32(0x504d444d); /* Signature: "MDMP" */
    bt_emit32(0xa793); /* Version */
    bt_emit32(bt_dump.streams); /* NumberOfStreams */
    bt_emit(BT_HEADER_SIZE, 8); /* StreamDirectoryRva */
    bt_emit((uint32_t)now, 12); /* TimeDateStamp */
    bt_emit_memory((uintptr_t)bt_dump.directory, bt_dump.streams * sizeof bt_dump.directory[0]);
    bt_flush();
    return !bt_file.failed;
}

#define BT_RETRACTION "backtrail: the program's own handler dealt with that, so it goes on and no dump is kept\n"

/* Ends the log with what became of the dump, if one was asked for. */
BT_PRIVATE void bt_put_outcome(bt_text *text, const char *folder, const char *path, uintptr_t error)
{
    if (folder[0] == 0)
        return;
    bt_put(text, error == 0 ? "backtrail: wrote " : "backtrail: cannot write a dump in ");
    bt_put_name(text, error == 0 ? path : folder);
    if (error != 0)
        bt_put_decimal(text, ": system error ", error);
    bt_put(text, "\n");
}
