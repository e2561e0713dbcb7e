/* ---- Reading what the program's pointers lead to, which may be nothing ---- */

#include <sys/uio.h>

/* The C library clears this for good when a second thread starts. */
extern char btt_single_threaded __asm__("__libc_single_threaded") __attribute__((weak));

/* The kernel reads the new mask before it sees that the rest of this call makes no sense. */
BT_INLINE int btt_page_is_readable(uintptr_t address)
{
    return address >= BTT_SMALLEST_PAGE && btt_raw_syscall(SYS_rt_sigprocmask, (uintptr_t)-1, address & ~(uintptr_t)7, 0, 8, 0) == -EINVAL;
}

/* Otherwise another thread could unmap a page between a test and our reading it. */
BT_INLINE int btt_is_alone(void) { return &btt_single_threaded && btt_single_threaded && !btt_local.guests; }

/* A sandbox may kill a process for reading memory. Unlike a container's filter, it must first give up new privileges. */
BT_INLINE int btt_may_be_in_sandbox(void)
{
    return btt_raw_syscall(SYS_prctl, PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 0 && btt_raw_syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0) != 0;
}

/* Has the kernel copy some bytes, and returns how many, or a negative error. A process may have lost its first thread. */
BT_INLINE long btt_copy_by_kernel(const struct btt_thread *thread, uint8_t *to, uintptr_t from, size_t size)
{
    struct iovec local = {to, size}, remote = {(void *)from, size};

    return btt_raw_syscall(SYS_process_vm_readv, thread->id, (uintptr_t)&local, 1, (uintptr_t)&remote, 1);
}

/* The program's last segment that cannot be written holds its string constants, and stays readable. */
static struct {
    uintptr_t start, size;
} btt_constants;

BTT_COLD int btt_note_constants(struct dl_phdr_info *program, size_t size, void *data)
{
    const ElfW(Phdr) *segment;

    (void)size, (void)data;
    for (segment = program->dlpi_phdr; segment < program->dlpi_phdr + program->dlpi_phnum; segment++) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R) {
            btt_constants.start = program->dlpi_addr + segment->p_vaddr;
            btt_constants.size = segment->p_filesz;
        }
    }
    return 1;
}

/* Copies bytes that can be read, a word at a time while none is zero, and returns how many. */
BT_INLINE size_t btt_copy_bytes(uint8_t *to, const uint8_t *from, size_t size, int is_text)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t word;
    size_t i;

    for (i = 0; i + sizeof word <= size; i += sizeof word) {
        __builtin_memcpy(&word, from + i, sizeof word);
        BTT_FENCE(); /* The loop must not become a call of memcpy. */
        __builtin_memcpy(to + i, &word, sizeof word);
        if (is_text && (word = (word - ones) & ~word & ones << 7) != 0)
            return i + (size_t)__builtin_ctzll(word) / 8 + 1;
    }
    while (i < size) {
        to[i] = ((const volatile uint8_t *)from)[i];
        if (!to[i++] && is_text)
            break;
    }
    return i;
}

/* Copies bytes that lie in one page, or none if it cannot be read safely. */
BT_INLINE size_t btt_peek_in_page(const struct btt_thread *thread, uint8_t *to, uintptr_t from, size_t size, int is_text)
{
    long copied;

    if (from - btt_constants.start >= btt_constants.size && (from ^ (uintptr_t)&copied) >= BTT_SMALLEST_PAGE) {
        if (btt_is_alone()) {
            if (!btt_page_is_readable(from))
                return 0;
        } else if ((copied = btt_may_be_in_sandbox() ? -EPERM : btt_copy_by_kernel(thread, to, from, size)) == (long)size) {
            from = (uintptr_t)to;
        } else {
            if (copied < 0 && copied != -EFAULT)
                btt.arena->could_not_read = 1;
            return 0;
        }
    }
    return btt_copy_bytes(to, (const uint8_t *)from, size, is_text);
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
