/* ---- The registers that a signal saves: the kernel's struct sigcontext ----
 *
 * The C libraries name its fields differently, so it is read as words. */

/* BT_CONTEXT_AT is its offset in a ucontext_t. The lists give a word's index for each
 * register: of the walker, of the log, and of a minidump's CONTEXT. */
#if defined(BT_AMD64)
#define BT_CONTEXT_AT 40
#define BT_CONTEXT_PC 16
#define BT_CONTEXT_FLAGS 17
static const uint8_t bt_walked_words[] = {13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7};
static const uint8_t bt_logged_words[] = {16, 15, 10, 17, 13, 11, 14, 12, 9, 8, 0, 1, 2, 3, 4, 5, 6, 7};
static const char bt_logged_names[] = "rip rsp rbp eflags rax rbx rcx rdx rsi rdi r8 r9 r10 r11 r12 r13 r14 r15 ";
#elif defined(BT_386)
#define BT_CONTEXT_AT 20
#define BT_CONTEXT_PC 14
#define BT_CONTEXT_FLAGS 16
static const uint8_t bt_walked_words[] = {11, 10, 9, 8, 7, 6, 5, 4};
static const uint8_t bt_logged_words[] = {14, 7, 6, 16, 11, 8, 10, 9, 5, 4};
static const char bt_logged_names[] = "eip esp ebp eflags eax ebx ecx edx esi edi ";
#elif defined(BT_ARM)
#define BT_CONTEXT_AT 20
#define BT_CONTEXT_PC 18
#define BT_CONTEXT_FLAGS 19
static const uint8_t bt_walked_words[] = {3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18};
static const uint8_t bt_logged_words[] = {18, 16, 17, 19, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
static const char bt_logged_names[] = "pc sp lr cpsr r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 ";
#else
#define BT_CONTEXT_AT 176
#define BT_CONTEXT_PC 33
#define BT_CONTEXT_FLAGS 34
static const uint8_t bt_walked_words[] = {13, 14, 15, 16, 17, 30, 31, 32};
static const uint8_t bt_logged_words[] = {33, 32, 31, 30, 34, 1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12,
                                          13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29};
static const char bt_logged_names[] = "pc sp x30 x29 pstate x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 "
                                      "x19 x20 x21 x22 x23 x24 x25 x26 x27 x28 ";
#endif

#define BT_CONTEXT_WORD(context, index) BT_WORD_AT((context) + (index) * BT_WORD)

BT_PRIVATE void bt_frame_from_context(bt_frame *frame, uintptr_t context)
{
    unsigned n;
    for (n = 0; n < BT_REGISTERS; n++)
        bt_set(frame, n, BT_CONTEXT_WORD(context, bt_walked_words[n]), 1);
    frame->pc = BT_CONTEXT_WORD(context, BT_CONTEXT_PC);
#ifdef BT_ARM
    frame->pc |= BT_CONTEXT_WORD(context, BT_CONTEXT_FLAGS) >> 5 & 1;
#endif
    frame->exact = 1;
}

/* If the code at pc returns from a signal handler, gives the distance from sp to
 * the saved registers, else 0. musl's, uClibc's and the kernel's have no tables. */
BT_PRIVATE size_t bt_context_offset(bt_walk *walk, uintptr_t pc)
{
    const size_t after_siginfo = 128 + BT_CONTEXT_AT;
    uintptr_t at = BT_ADDRESS(pc);
    if (!bt_readable(walk, at, 8))
        return 0;
#if defined(BT_AMD64)
    (void)after_siginfo; /* mov $15, %rax; syscall */
    return BT_WORD_AT(at) == 0x0f0000000fc0c748 ? BT_CONTEXT_AT : 0;
#elif defined(BT_386)
    if (BT_U32_AT(at) == 0x0077b858 && BT_U32_AT(at + 4) == 0x80cd0000) /* pop %eax; mov $119, %eax; int $0x80 */
        return 4;
    return BT_U32_AT(at) == 0x0000adb8 && BT_U32_AT(at + 4) << 8 == 0x80cd0000 ? 12 + after_siginfo : 0;
#elif defined(BT_ARM)
    {
        /* mov r7, #119 or #173; svc, in ARM, Thumb-1 and Thumb-2. */
        unsigned first = BT_U16_AT(at), second = BT_U16_AT(at + 2), call = 0;
        if (!(pc & 1) && first >> 8 == 0x70 && second == 0xe3a0 && BT_U8_AT(at + 7) == 0xef)
            call = first & 0xff;
        else if (pc & 1 && first >> 8 == 0x27 && second == 0xdf00)
            call = first & 0xff;
        else if (pc & 1 && first == 0xf04f && second >> 8 == 7 && BT_U16_AT(at + 4) == 0xdf00)
            call = second & 0xff;
        return call == 119 ? BT_CONTEXT_AT : call == 173 ? after_siginfo : 0;
    }
#else
    return BT_WORD_AT(at) == 0xd4000001d2801168 ? after_siginfo : 0; /* mov x8, #139; svc #0 */
#endif
}

BT_PRIVATE int bt_is_trampoline(bt_walk *walk, uintptr_t pc)
{
    return bt_context_offset(walk, pc) != 0;
}

BT_PRIVATE int bt_step_by_system(bt_walk *walk, bt_frame *caller)
{
    uintptr_t offset = bt_context_offset(walk, walk->frame.pc), context = walk->frame.r[BT_SP] + offset;
    if (offset == 0 || context % 4 != 0 || !bt_readable(walk, context, (BT_CONTEXT_FLAGS + 1) * BT_WORD))
        return 0;
    caller->known = 0;
    bt_frame_from_context(caller, context);
    return 1;
}
