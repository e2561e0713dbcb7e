/* ---- Windows's system calls. The C library's own would take its locks. ---- */

#define BT_PLATFORM 2 /* as a minidump has it */
#define BT_DESCRIPTOR(fd) ((fd) < 0 ? -1 : _get_osfhandle(fd))

typedef struct {
    int thread;
    uintptr_t address; /* that could not be used, if any */
    uintptr_t stack_low, stack_high;
    const EXCEPTION_RECORD *record;
    const CONTEXT *context;
} bt_crash;

BT_PRIVATE int bt_write(intptr_t fd, const void *data, size_t size)
{
    DWORD count = 0;
    return size == 0 || (WriteFile((HANDLE)fd, data, (DWORD)size, &count, NULL) && count == size);
}

BT_PRIVATE int bt_rewind(intptr_t fd)
{
    return SetFilePointer((HANDLE)fd, 0, NULL, FILE_BEGIN) == 0;
}

/* Returns a word of the calling thread's environment block. */
BT_PRIVATE uintptr_t bt_teb(unsigned index)
{
#ifdef __GNUC__
    uintptr_t word;
    BT_READ_TEB(word, index * BT_WORD);
    return word;
#else
    return ((const uintptr_t *)NtCurrentTeb())[index];
#endif
}

enum { BT_TEB_STACK_BASE = 1, BT_TEB_STACK_LIMIT = 2, BT_TEB_PEB = 12 };

BT_PRIVATE int bt_probe(uintptr_t page)
{
    const DWORD readable = 0xee;
    MEMORY_BASIC_INFORMATION info;
    if (page > (uintptr_t)&info && page < bt_teb(BT_TEB_STACK_BASE) && (uintptr_t)&info >= bt_teb(BT_TEB_STACK_LIMIT))
        return 1;
    return VirtualQuery((void *)page, &info, sizeof info) != 0 && info.State == MEM_COMMIT && info.Protect & readable &&
           !(info.Protect & PAGE_GUARD);
}

BT_PRIVATE int bt_thread_id(void)
{
    return (int)GetCurrentThreadId();
}

BT_PRIVATE int bt_process_id(void)
{
    return (int)GetCurrentProcessId();
}

/* Ends a heading. */
BT_PRIVATE void bt_put_thread(bt_text *text, int thread)
{
    bt_put_decimal(text, ", thread ", (uintptr_t)thread);
    bt_put(text, "\n");
}

/* Windows has no signal trampolines. */
BT_PRIVATE int bt_is_trampoline(bt_walk *walk, uintptr_t pc)
{
    return (void)walk, (void)pc, 0;
}

BT_PRIVATE int bt_step_by_system(bt_walk *walk, bt_frame *caller)
{
    return (void)walk, (void)caller, 0;
}
