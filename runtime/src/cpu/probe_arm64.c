/* ---- Probes on AArch64 ---- */

/* What a hook's entry has pushed, below what the stub has. */
struct btt_frame {
    uintptr_t r[19]; /* x0 to x18 */
    uintptr_t flags, stub, filler;
    uintptr_t x0, link;
};

/* The program's stack pointer; and the slot and return address of a function that begins with it. That
 * has yet to choose where it keeps the address, so the first word that it could choose stands for the slot. */
#define BTT_FRAME_SP(frame) ((uintptr_t)((frame) + 1))
#define BTT_FRAME_SLOT(frame) (BTT_FRAME_SP(frame) - BTT_WORD)
#define BTT_FRAME_RETURN(frame) ((frame)->link & BTT_ADDRESS_BITS)
#define BTT_SLOTS_ARE_FILLED 0
/* The kernel clears all of the SVE registers that NEON does not have. */
#define BTT_SYSCALLS_KEEP_VECTORS 0

#define BTT_LANDING "hint 34\n" /* bti c */
#define BTT_PAIRS(op)                                                                                                   \
    op " x2, x3, [sp, 16]\n" op " x4, x5, [sp, 32]\n" op " x6, x7, [sp, 48]\n" op " x8, x9, [sp, 64]\n"                 \
    op " x10, x11, [sp, 80]\n" op " x12, x13, [sp, 96]\n" op " x14, x15, [sp, 112]\n" op " x16, x17, [sp, 128]\n"

#define BTT_ENTRY(name, hook)                                                                                           \
    BTT_IN_ASSEMBLY void name(void);                                                                                    \
    __asm__(BTT_BEGIN(#name) BTT_LANDING "sub sp, sp, 176\n.cfi_def_cfa_offset 176\nstr x30, [sp, 160]\n.cfi_offset x30, -16\n" \
            BTT_PAIRS("stp") "ldr x2, [sp, 176]\nstp x2, x1, [sp]\nmrs x2, nzcv\nstp x18, x2, [sp, 144]\n"              \
            "mov x1, x0\nmov x0, sp\nbl " #hook "\n"                                                                    \
            "ldp x18, x2, [sp, 144]\nmsr nzcv, x2\nldr x1, [sp, 8]\n" BTT_PAIRS("ldp")                                  \
            "ldr x30, [sp, 160]\n.cfi_restore x30\nadd sp, sp, 176\n.cfi_def_cfa_offset 0\nret\n" BTT_END(#name))

#define BTT_OPEN_FRAME \
    "stp x29, x30, [sp, -32]!\n.cfi_def_cfa_offset 32\n.cfi_offset x29, -32\n.cfi_offset x30, -24\nmov x29, sp\n.cfi_def_cfa_register x29\n"
#define BTT_CLOSE_FRAME "mov sp, x29\nldp x29, x30, [sp], 32\n.cfi_def_cfa sp, 0\n.cfi_restore x29\n.cfi_restore x30\nret\n"
#define BTT_CALL_WORK "mov x2, x0\nmov x0, x1\nblr x2\n"

__asm__(BTT_BEGIN("btt_run_on_stack") BTT_OPEN_FRAME "mov sp, x2\n" BTT_CALL_WORK BTT_CLOSE_FRAME BTT_END("btt_run_on_stack"));

#define BTT_16 "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define BTT_32 BTT_16 ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
#define BTT_EACH(numbers, line) ".irp n," numbers "\n" line "\n.endr\n"
#define BTT_KEEPER(name, save, restore)                                                                                 \
    BTT_IN_ASSEMBLY void name(btt_work *work, void *argument);                                                          \
    __asm__(".arch_extension sve\n" BTT_BEGIN(#name) BTT_LANDING BTT_OPEN_FRAME "mrs x2, fpsr\nstr x2, [x29, 16]\n" save BTT_CALL_WORK restore \
            "ldr x2, [x29, 16]\nmsr fpsr, x2\n" BTT_CLOSE_FRAME BTT_END(#name))

BTT_KEEPER(btt_keep_neon, "sub sp, sp, 512\n" BTT_EACH(BTT_32, "str q\\n, [sp, 16 * \\n]"), BTT_EACH(BTT_32, "ldr q\\n, [sp, 16 * \\n]"));
BTT_KEEPER(btt_keep_sve,
           "addvl sp, sp, -32\n" BTT_EACH(BTT_32, "str z\\n, [sp, \\n, mul vl]") "addvl sp, sp, -2\n" BTT_EACH(BTT_16, "str p\\n, [sp, \\n, mul vl]"),
           BTT_EACH(BTT_16, "ldr p\\n, [sp, \\n, mul vl]") "addvl sp, sp, 2\n" BTT_EACH(BTT_32, "ldr z\\n, [sp, \\n, mul vl]"));

/* Copies the vector registers that hold arguments. */
BT_INLINE void btt_copy_vectors(uint64_t *to)
{
    __asm__ __volatile__(".arch_extension fp\n" BTT_EACH("0,1,2,3,4,5,6,7", "str q\\n, [%0, 16 * \\n]") : : "r"(to) : "memory");
}

/* A sixth argument is 0. */
BT_INLINE long btt_raw_syscall(long number, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e)
{
    register long x8 __asm__("x8") = number;
    register uintptr_t x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = 0;

    __asm__ __volatile__("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return (long)x0;
}

static void (*btt_keep_vectors)(btt_work *work, void *argument);

BTT_COLD void btt_learn_cpu(void)
{
    const unsigned long has_sve = 1ul << 22;

    btt_keep_vectors = getauxval(AT_HWCAP) & has_sve ? btt_keep_sve : btt_keep_neon;
}

/* Returns PROT_BTI if the loader has given that to an image's code. */
BTT_COLD int btt_extra_protection(const struct dl_phdr_info *image)
{
    const uint32_t properties = 0x6474e553, features = 0xc0000000, marked_bti = 1, has_bti = 1u << 17, prot_bti = 0x10;
    size_t i;

    for (i = 0; i < image->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &image->dlpi_phdr[i];
        const uint32_t *note = (const uint32_t *)(image->dlpi_addr + segment->p_vaddr);

        if (segment->p_type == properties && segment->p_memsz >= 28 && note[4] == features && note[6] & marked_bti)
            return getauxval(AT_HWCAP2) & has_bti ? (int)prot_bti : 0;
    }
    return 0;
}
