/* ---- The minidump, as Breakpad lays it out on Linux ----
 *
 * Whatever is pointed to is written first; the header, written last, makes it a dump. */

#define BT_DUMP_VERSION 1
#define BT_MAX_DUMPED_MODULES 1024
/* The innermost part of a stack is stored as it is, and the rest is packed. */
#define BT_PLAIN_STACK (128u << 10)
#define BT_MAX_STACK (256u << 20)
#define BT_MAX_MAPS (1u << 20)
#define BT_RED_ZONE 128
#define BT_STREAMS 10
#define BT_HEADER_SIZE 32

typedef struct {
    int signal, code;
    uintptr_t address; /* si_addr, or si_pid */
    uintptr_t context; /* the kernel's sigcontext */
} bt_crash;

typedef struct {
    uintptr_t address;
    uint32_t size, offset;
} bt_range;

static struct {
    uintptr_t environment; /* it lies just above the first thread's frames */
    uint32_t directory[BT_STREAMS][3];
    size_t streams, range_count;
    bt_range ranges[4];
    struct { bt_range header; uint32_t size, name, id_size, id; } modules[BT_MAX_DUMPED_MODULES];
} bt_dump;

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
    bt_emit(range->address, 8);
    bt_emit32(range->size);
    bt_emit32(range->offset);
}

/* Finds the bounds of the stack that sp is in, or has just run out of. They leave out
 * the environment and thread-local storage, and most of a heap that holds a coroutine. */
BT_PRIVATE uintptr_t bt_stack_bounds(bt_walk *walk, uintptr_t sp, uintptr_t *start)
{
    uintptr_t at = (sp - BT_RED_ZONE) & ~(uintptr_t)15, top = bt_dump.environment;
    for (*start = at; !bt_page_readable(walk, at) && at - *start < BT_MAX_STACK / 16;)
        at = (at | (BT_PAGE - 1)) + 1;
#if BT_THREADS
    if ((uintptr_t)pthread_self() - at < top - at)
        top = (uintptr_t)pthread_self();
#endif
    for (*start = at; bt_page_readable(walk, at) && at - *start < BT_MAX_STACK - BT_PAGE; at = (at | (BT_PAGE - 1)) + 1)
        if (top - at < BT_PAGE - at % BT_PAGE)
            return top;
    return at - *start > BT_PLAIN_STACK && top - *start > BT_MAX_STACK * 4 ? *start + BT_PLAIN_STACK : at;
}

BT_PRIVATE void bt_dump_stack(bt_walk *walk)
{
    uintptr_t start, end = bt_stack_bounds(walk, walk->frame.r[BT_SP], &start);
    uintptr_t plain = end - start > BT_PLAIN_STACK ? BT_PLAIN_STACK : end - start;
    bt_copy_range(&bt_dump.ranges[bt_dump.range_count++], start, plain);
    if (start + plain < end) {
        uint32_t stream = bt_align();
        bt_emit_packed(start + plain, end);
        bt_end_stream(0x42540002, stream);
    }
}

/* Copies the stack, the one that a handler on an alternate stack interrupted, and the code at the pc. */
BT_PRIVATE void bt_dump_memory(bt_walk *walk, const bt_crash *crash)
{
    const bt_range *first = &bt_dump.ranges[0];
    uintptr_t pc = BT_ADDRESS(walk->frame.pc);
    size_t streams = bt_dump.streams;
    bt_dump_stack(walk);
    while (streams == bt_dump.streams && walk->frame.r[BT_SP] - first->address < first->size && bt_step(walk))
        if (walk->frame.r[BT_SP] - first->address > first->size && walk->frame.exact)
            bt_dump_stack(walk);
    if (pc != crash->address && bt_readable(walk, pc - 64, 128))
        bt_copy_range(&bt_dump.ranges[bt_dump.range_count++], pc - 64, 128);
}

/* A module's headers tell a reader its layout; without a build ID, its first page tells which build it is. */
BT_PRIVATE size_t bt_dump_modules(bt_walk *walk)
{
    bt_module_list list = {0, 0, 0, 0, 0};
    size_t count = 0, size, i;
    uint32_t stream;
    while (count < BT_MAX_DUMPED_MODULES && bt_next_module(walk, &list)) {
        uintptr_t end = bt_open_module(walk, list.base, &walk->module), id;
        if (end == 0)
            continue;
        id = (uintptr_t)bt_module_id(walk, &size);
        bt_dump.modules[count].size = (uint32_t)(((end + BT_PAGE - 1) & ~(uintptr_t)(BT_PAGE - 1)) - list.base);
        bt_dump.modules[count].name = bt_emit_string(bt_checked_name(walk, list.name));
        bt_dump.modules[count].id = bt_align();
        bt_dump.modules[count].id_size = 4 + (uint32_t)size;
        bt_emit32(0x4270454c); /* "BpEL" */
        bt_emit_memory(id, size);
        size = id + size - list.base < BT_PAGE && id > (uintptr_t)BT_SEGMENTS_END(list.base) ? id + size - list.base : BT_PAGE;
        bt_copy_range(&bt_dump.modules[count].header, list.base, list.base == bt_process.vdso ? bt_dump.modules[count].size : size);
        count++;
    }
    stream = bt_align();
    bt_emit32(count);
    for (i = 0; i < count; i++) {
        bt_emit(bt_dump.modules[i].header.address, 8);
        bt_emit(bt_dump.modules[i].size, 12);
        bt_emit(bt_dump.modules[i].name, 56);
        bt_emit32(bt_dump.modules[i].id_size);
        bt_emit(bt_dump.modules[i].id, 28);
    }
    bt_end_stream(4, stream);
    return count;
}

#ifndef BT_ARM64
BT_PRIVATE void bt_emit_words(uintptr_t context, const char *indexes, size_t count)
{
    while (count-- > 0)
        bt_emit(BT_CONTEXT_WORD(context, (size_t)*indexes++), BT_WORD);
}
#endif

/* Writes a CONTEXT, and returns the number that a minidump has for the CPU. */
BT_PRIVATE unsigned bt_emit_context(bt_walk *walk, uintptr_t context)
{
#if defined(BT_AMD64)
    uintptr_t vectors = BT_CONTEXT_WORD(context, 23);
    size_t size = bt_readable(walk, vectors, 512) ? 512 : 0;
    bt_emit(0, 48);
    bt_emit(size > 0 ? 0x10000b : 0x100003, 8);
    bt_emit((uint16_t)BT_CONTEXT_WORD(context, 18), 12);
    bt_emit((uint32_t)BT_CONTEXT_WORD(context, BT_CONTEXT_FLAGS), 52);
    bt_emit_words(context, "\15\16\14\13\17\12\11\10\0\1\2\3\4\5\6\7\20", 17);
    bt_emit_memory(vectors, size);
    bt_emit(0, 976 - size);
    return 9;
#elif defined(BT_386)
    (void)walk;
    bt_emit(0x10007, 140);
    bt_emit_words(context, "\0\1\2\3\4\5\10\11\12\13\6\16\17\20\7\22", 16);
    bt_emit(0, 512);
    return 0;
#elif defined(BT_ARM)
    (void)walk;
    bt_emit32(0x40000002);
    bt_emit_words(context, "\3\4\5\6\7\10\11\12\13\14\15\16\17\20\21\22\23", 17);
    bt_emit(0, 296);
    return 5;
#else
    /* Breakpad's own layout, which is the one that lldb reads. The first record after the registers holds the vectors. */
    uintptr_t vectors = context + 288;
    size_t size = bt_readable(walk, vectors, 528) && BT_U32_AT(vectors) == 0x46508001 ? 520 : 0;
    bt_emit(size > 0 ? 0x80000006 : 0x80000002, 8);
    bt_emit_memory(context + 8, 33 * 8 + 4);
    bt_emit_memory(vectors + 8, size);
    bt_emit(0, 520 - size);
    return 0x8003;
#endif
}

/* Writes the streams about the thread, its signal and the machine. */
BT_PRIVATE void bt_dump_thread(bt_walk *walk, const bt_crash *crash)
{
    uint32_t context = bt_align(), cpu = bt_emit_context(walk, crash->context), context_size = bt_file.size - context, stream, text;
    uintptr_t thread = (uintptr_t)bt_thread_id();
    char name[16];
    stream = bt_align();
    bt_emit32(1);
    bt_emit(thread, 24);
    bt_emit_range(&bt_dump.ranges[0]);
    bt_emit32(context_size);
    bt_emit32(context);
    bt_end_stream(3, stream);

    stream = bt_align();
    bt_emit(thread, 8);
    bt_emit32((uintptr_t)crash->signal);
    bt_emit((uint32_t)crash->code, 12);
    bt_emit(crash->address, 136);
    bt_emit32(context_size);
    bt_emit32(context);
    bt_end_stream(6, stream);

    bt_thread_name(name);
    text = bt_emit_string(name);
    stream = bt_align();
    bt_emit32(1);
    bt_emit32(thread);
    bt_emit(text, 8);
    bt_end_stream(24, stream);

    text = bt_emit_string("Linux");
    stream = bt_align();
    bt_emit(cpu, 20);
    bt_emit32(0x8201);
    bt_emit(text, 32);
    bt_end_stream(7, stream);
}

BT_PRIVATE void bt_dump_process(void)
{
    uint32_t stream = bt_align();
    int maps = bt_open("/proc/self/maps", O_RDONLY);
    char chunk[256];
    long size;
    while ((size = syscall(SYS_read, maps, chunk, sizeof chunk)) > 0 && bt_file.size - stream < BT_MAX_MAPS)
        bt_emit_memory((uintptr_t)chunk, (size_t)size);
    syscall(SYS_close, maps);
    if (size <= 0 && bt_file.size > stream) /* part of a map would pass for the whole */
        bt_end_stream(0x47670009, stream);

    stream = bt_align();
    bt_emit32(24);
    bt_emit32(1);
    bt_emit((uintptr_t)bt_process_id(), 16);
    bt_end_stream(15, stream);

    stream = bt_align();
    bt_emit32(BT_DUMP_VERSION);
    bt_end_stream(0x42540001, stream);
}

/* Reports whether the whole dump was written. The walk is at the crash. */
BT_PRIVATE int bt_write_dump(int fd, bt_walk *walk, const bt_crash *crash, uintptr_t now)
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
    modules = bt_dump_modules(walk);

    stream = bt_align();
    bt_emit32(bt_dump.range_count + modules);
    for (i = 0; i < bt_dump.range_count + modules; i++)
        bt_emit_range(i < modules ? &bt_dump.modules[i].header : &bt_dump.ranges[i - modules]);
    bt_end_stream(5, stream);
    bt_flush();

    bt_file.failed |= syscall(SYS_lseek, fd, 0L, SEEK_SET) != 0;
    bt_emit32(0x504d444d); /* "MDMP" */
    bt_emit32(0xa793);
    bt_emit32(bt_dump.streams);
    bt_emit(BT_HEADER_SIZE, 8);
    bt_emit((uint32_t)now, 12);
    bt_emit_memory((uintptr_t)bt_dump.directory, bt_dump.streams * sizeof bt_dump.directory[0]);
    bt_flush();
    return !bt_file.failed;
}
