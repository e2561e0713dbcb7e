/* ---- Reading what the program's pointers lead to, which may be nothing ---- */

#include <sys/uio.h>

/* The C library clears this for good when a second thread starts. */
extern char btt_single_threaded __asm__("__libc_single_threaded") __attribute__((weak));

/* The kernel reads the new mask before it sees that the rest of this call makes no sense. */
BT_INLINE int btt_page_is_readable(uintptr_t address)
{
    return address >= BTT_SMALLEST_PAGE && btt_raw_syscall(SYS_rt_sigprocmask, (uintptr_t)-1, address & ~(uintptr_t)7, 0, 8, 0) == -EINVAL;
}

/* Has the kernel copy some bytes, and returns how many, or a negative error. A process may have lost its first thread. */
BT_INLINE long btt_copy_by_kernel(const struct btt_thread *thread, uint8_t *to, uintptr_t from, size_t size)
{
    struct iovec local = {to, size}, remote = {(void *)from, size};

    return btt_raw_syscall(SYS_process_vm_readv, thread->id, (uintptr_t)&local, 1, (uintptr_t)&remote, 1);
}

/* Copies bytes that lie in one page, or none if it cannot be read. A copy that stops after a NUL is quicker. */
BT_PRIVATE size_t btt_peek_in_page(const struct btt_thread *thread, uint8_t *to, uintptr_t from, size_t size, int is_text)
{
    const volatile uint8_t *bytes = (const volatile uint8_t *)from;
    size_t i;

    if ((from ^ (uintptr_t)&i) >= BTT_SMALLEST_PAGE) {
        /* Another thread could unmap the page between a test and our reading it. */
        long copied = &btt_single_threaded && btt_single_threaded && !btt_local.guests ? -ENOSYS : btt_copy_by_kernel(thread, to, from, size);

        if (copied == (long)size)
            bytes = to;
        else if (copied >= 0 || copied == -EFAULT || !btt_page_is_readable(from))
            return 0;
    }
    for (i = 0; i < size;) {
        to[i] = bytes[i];
        if (!to[i++] && is_text)
            break;
    }
    return i;
}

/* Copies as many of some bytes as can be read, and returns how many. Text ends after its NUL. */
BT_PRIVATE BT_NOINLINE size_t btt_peek(const struct btt_thread *thread, uint8_t *to, uintptr_t from, size_t size, int is_text)
{
    size_t done = 0;

    while (from >= BTT_SMALLEST_PAGE && done < size && !(is_text && done && !to[done - 1])) {
        size_t in_page = BTT_SMALLEST_PAGE - (from + done) % BTT_SMALLEST_PAGE;
        size_t copied = btt_peek_in_page(thread, to + done, from + done, size - done < in_page ? size - done : in_page, is_text);

        if (!copied)
            break;
        done += copied;
    }
    return done;
}
