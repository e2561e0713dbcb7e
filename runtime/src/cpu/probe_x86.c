/* ---- Probes on x86-64 ---- */

/* What a hook's entry has pushed, below what the stub has. */
struct btt_frame {
    uintptr_t flags;
    uintptr_t r[9]; /* rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11 */
    uintptr_t stub, point;
    char red_zone[128];
};

/* The program's stack pointer; and the slot and return address of a function that begins with it. */
#define BTT_FRAME_SP(frame) ((uintptr_t)((frame) + 1))
#define BTT_FRAME_SLOT(frame) BTT_FRAME_SP(frame)
#define BTT_FRAME_RETURN(frame) BTT_AT(BTT_FRAME_SP(frame))
/* A slot holds its return address for as long as its call lasts. */
#define BTT_SLOTS_ARE_FILLED 1
#define BTT_SYSCALLS_KEEP_VECTORS 1

#define BTT_PUSH(r) "push %" r "\n.cfi_adjust_cfa_offset 8\n.cfi_rel_offset " r ", 0\n"
#define BTT_POP(r) "pop %" r "\n.cfi_adjust_cfa_offset -8\n.cfi_restore " r "\n"

/* popf takes twenty times as long as sahf. That lacks the overflow flag, which the addition brings back. */
#define BTT_ENTRY(name, hook)                                                                                        \
    BTT_IN_ASSEMBLY void name(void);                                                                                 \
    __asm__(BTT_BEGIN(#name) BTT_PUSH("r11") BTT_PUSH("r10") BTT_PUSH("rax") BTT_PUSH("r9") BTT_PUSH("r8")           \
            BTT_PUSH("rcx") BTT_PUSH("rdx") BTT_PUSH("rsi") BTT_PUSH("rdi")                                          \
            "lahf\nseto %al\npush %rax\n.cfi_adjust_cfa_offset 8\n"                                                  \
            "mov %rsp, %rdi\nmov 80(%rsp), %rsi\nadd 88(%rsp), %rsi\ncall " #hook "\n"                               \
            "pop %rax\n.cfi_adjust_cfa_offset -8\nadd $127, %al\nsahf\n"                                             \
            BTT_POP("rdi") BTT_POP("rsi") BTT_POP("rdx") BTT_POP("rcx") BTT_POP("r8") BTT_POP("r9") BTT_POP("rax")   \
            BTT_POP("r10") BTT_POP("r11") "ret $136\n" BTT_END(#name))

__asm__(BTT_BEGIN("btt_run_on_stack") BTT_PUSH("rbp")
        "mov %rsp, %rbp\n.cfi_def_cfa_register rbp\nmov %rdx, %rsp\nmov %rdi, %rax\nmov %rsi, %rdi\ncall *%rax\n"
        "leave\n.cfi_def_cfa rsp, 8\n.cfi_restore rbp\nret\n" BTT_END("btt_run_on_stack"));

/* Copies the vector registers that hold arguments. */
BT_INLINE void btt_copy_vectors(uint64_t *to)
{
    __asm__ __volatile__(".irp n,0,1,2,3,4,5,6,7\nmovups %%xmm\\n, 16 * \\n(%0)\n.endr" : : "r"(to) : "memory");
}

/* A sixth argument is 0. */
BT_INLINE long btt_raw_syscall(long number, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e)
{
    register uintptr_t r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;

    __asm__ __volatile__("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
    return number;
}

static int btt_has_xsave;

BTT_COLD void btt_learn_cpu(void)
{
    uint32_t a = 1, b, c, d;

    __asm__ __volatile__("cpuid" : "+a"(a), "=b"(b), "=c"(c), "=d"(d));
    btt_has_xsave = c >> 27 & 1;
}

BTT_COLD void btt_keep_vectors(btt_work *work, void *argument)
{
    /* x87, SSE, AVX, AVX-512 and APX. No C library touches the tiles of AMX, which take 8 KiB more. */
    const uint32_t parts = 0x800e7;
    volatile uint64_t area[2688 / 8] __attribute__((aligned(64)));
    size_t i;

    for (i = 512 / 8; i < 576 / 8; i++) /* xsave leaves most of its header as it finds it. */
        area[i] = 0;
    if (btt_has_xsave)
        __asm__ __volatile__("xsave64 (%0)" : : "r"(area), "a"(parts), "d"(0) : "memory");
    else
        __asm__ __volatile__("fxsave64 (%0)" : : "r"(area) : "memory");
    work(argument);
    if (btt_has_xsave)
        __asm__ __volatile__("xrstor64 (%0)" : : "r"(area), "a"(parts), "d"(0) : "memory");
    else
        __asm__ __volatile__("fxrstor64 (%0)" : : "r"(area) : "memory");
}

BTT_COLD int btt_extra_protection(const struct dl_phdr_info *image)
{
    (void)image;
    return 0;
}
