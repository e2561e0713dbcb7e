/* ---- Linux's system calls ----
 *
 * They are made directly: the C library's wrappers are cancellation points, and
 * sanitizers and preloaded libraries replace them with code that takes locks. */

#define BT_PLATFORM 0x8201 /* as a minidump has it */
#define BT_DESCRIPTOR(fd) (fd)

typedef struct {
    int thread, signal, code;
    uintptr_t address; /* si_addr, or si_pid */
    uintptr_t context; /* the kernel's sigcontext */
} bt_crash;

/* Sleeps for a hundredth of a second. */
BT_PRIVATE void bt_pause(void)
{
    const BT_KERNEL_TIME span[2] = {0, 10000000};
    syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, span, NULL);
}

BT_PRIVATE int bt_write(intptr_t fd, const void *data, size_t size)
{
    int waits = 0;
    while (size > 0) {
        long count = syscall(SYS_write, fd, data, size);
        if (count > 0) {
            data = (const char *)data + count;
            size -= (size_t)count;
        } else if (count < 0 && errno == EAGAIN && waits++ < 100) {
            bt_pause();
        } else if (count == 0 || errno != EINTR) {
            return 0;
        }
    }
    return 1;
}

BT_PRIVATE int bt_rewind(intptr_t fd)
{
#ifdef BT_SYS_LLSEEK
    int64_t offset;
    return syscall(BT_SYS_LLSEEK, fd, 0L, 0L, &offset, SEEK_SET) == 0;
#else
    return syscall(SYS_lseek, fd, 0L, SEEK_SET) == 0;
#endif
}

/* The kernel reads the new mask before it sees that the operation is invalid. */
BT_PRIVATE int bt_probe(uintptr_t page)
{
    return syscall(SYS_rt_sigprocmask, -1L, page, NULL, (size_t)BT_SIGSET_SIZE) < 0 && errno == EINVAL;
}

BT_PRIVATE int bt_thread_id(void)
{
    return (int)syscall(SYS_gettid);
}

BT_PRIVATE int bt_process_id(void)
{
    return (int)syscall(SYS_getpid);
}

BT_PRIVATE int bt_open(const char *path, int flags)
{
    const long at_current_directory = -100;
    return (int)syscall(SYS_openat, at_current_directory, path, flags | O_CLOEXEC, 0600);
}

BT_PRIVATE void *bt_map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

BT_PRIVATE void bt_thread_name(char name[16])
{
    const long get_name = 16;
    name[0] = 0;
    syscall(SYS_prctl, get_name, name, 0L, 0L, 0L);
}

/* Ends a heading about the calling thread. */
BT_PRIVATE void bt_put_thread(bt_text *text, int thread)
{
    char name[16];
    bt_thread_name(name);
    bt_put_decimal(text, ", thread ", (uintptr_t)thread);
    bt_put(text, " \"");
    bt_put_name(text, name);
    bt_put(text, "\"\n");
}
