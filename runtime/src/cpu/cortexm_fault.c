/* backtrail's fault handler for the Cortex-M0 to M33. It needs no C library and no header.
 *
 * Compile this file into the firmware, and define backtrail_putc. A fault then prints the
 * registers and the stack, which `backtrail decode -e firmware.elf` explains.
 * For any other CPU the file is empty.
 */
#if defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M' && !defined(__linux__)

/* The name that the table of vectors has for the HardFault handler. */
#ifndef BACKTRAIL_FAULT_HANDLER
#define BACKTRAIL_FAULT_HANDLER HardFault_Handler
#endif

/* The most that is printed of each stack. */
#ifndef BACKTRAIL_FAULT_DEPTH
#define BACKTRAIL_FAULT_DEPTH 2048
#endif

/* The size of the handler's own stack, on which backtrail_putc runs too. A plain multiple of 8. */
#ifndef BACKTRAIL_FAULT_STACK
#define BACKTRAIL_FAULT_STACK 384
#endif

/* A statement to run at the end, such as a reset. If it comes back, the CPU waits for a debugger. */
#ifndef BACKTRAIL_AFTER_FAULT
#define BACKTRAIL_AFTER_FAULT (void)0
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Writes one character. It runs with interrupts blocked, so it must poll. */
void backtrail_putc(char c);

void BACKTRAIL_FAULT_HANDLER(void);

typedef __UINT32_TYPE__ bt_word;

/* What the entry code pushes on the handler's own stack. */
struct bt_fault {
    bt_word r4_to_r11[8], msp, exc_return;
};

void backtrail_print_fault(const struct bt_fault *fault);
__attribute__((used, aligned(8))) char backtrail_fault_stack[BACKTRAIL_FAULT_STACK];

#define BT_VTOR 0xe000ed08u
#define BT_CFSR 0xe000ed28u  /* and then HFSR */
#define BT_MMFAR 0xe000ed34u /* and then BFAR */
#define BT_SFSR 0xe000ede4u  /* and then SFAR */

/* MSTKERR, STKERR and STKOF: the CPU could not push its frame. */
#define BT_STACKING_FAILED 0x00101010u

/* The bits of EXC_RETURN. */
#define BT_TO_SECURE 0x01u
#define BT_ON_PROCESS_STACK 0x04u
#define BT_FROM_THREAD 0x08u
#define BT_USUAL_STACKING 0x20u
#define BT_ON_SECURE_STACK 0x40u

/* The M0 and M23, which have only Thumb-1, have no status registers either. */
#define BT_HAS_STATUS (__ARM_ARCH_ISA_THUMB == 2)

/* In assembly, since the vectors may be at zero, which C takes for a null pointer. */
static bt_word bt_read(bt_word address)
{
    bt_word word;
    __asm__ __volatile__("ldr %0, [%1]" : "=l"(word) : "l"(address));
    return word;
}

__attribute__((noinline)) static void bt_print(const char *text)
{
    while (*text)
        backtrail_putc(*text++);
}

__attribute__((noinline)) static void bt_print_word(const char *before, bt_word word)
{
    int shift;
    bt_print(before);
    for (shift = 28; shift >= 0; shift -= 4)
        backtrail_putc("0123456789abcdef"[word >> shift & 15]);
}

/* Prints words under labels that are each ended by a NUL, and the last by two. */
__attribute__((noinline)) static void bt_print_words(const char *labels, bt_word address)
{
    for (; *labels; address += 4) {
        bt_print_word(labels, bt_read(address));
        while (*labels++)
            continue;
    }
}

/* Returns how far a stack can be read, which is nowhere if its pointer is bad. A fault here would lock the CPU up. */
__attribute__((noinline)) static bt_word bt_readable_end(bt_word sp, int is_sound)
{
#if defined(BACKTRAIL_RAM_START) && defined(BACKTRAIL_RAM_END)
    bt_word start = (bt_word)(BACKTRAIL_RAM_START), end = (bt_word)(BACKTRAIL_RAM_END);
#else
    /* The main stack and our own are in RAM. If they are close, so is all between them, from a round address on. */
    bt_word top = bt_read(bt_read(BT_VTOR)), own = (bt_word)backtrail_fault_stack;
    bt_word start = (top - own < 0x1000000u ? own : top - 4) & ~0xfffffu;
    bt_word end = own - top < 0x1000000u ? (own | 0x3ffu) + 1 : top;
#endif
    /* Elsewhere, only a frame that the CPU has just pushed shows that there is RAM, which comes in whole KiB. */
    if (sp - start >= end - start)
        end = is_sound ? ((sp + 31) | 0x3ffu) + 1 : sp;
    if (sp & 3)
        return sp;
    return end - sp > BACKTRAIL_FAULT_DEPTH ? sp + BACKTRAIL_FAULT_DEPTH : end;
}

__attribute__((noinline)) static void bt_print_stack(bt_word sp, bt_word end)
{
    bt_word at;
    for (at = sp; at < end; at += 4) {
        if ((at - sp) % 32 == 0) {
            bt_print_word("\r\n", at);
            bt_print(":");
        }
        bt_print_word(" ", bt_read(at));
    }
}

__attribute__((used)) void backtrail_print_fault(const struct bt_fault *fault)
{
    bt_word how = fault->exc_return, psp, frame, basic, end;
    int is_sound = 0;
    __asm__ __volatile__("mrs %0, psp" : "=r"(psp));
    frame = how & BT_ON_PROCESS_STACK ? psp : fault->msp;

    /* All that cannot fail comes first. */
    bt_print_word("\r\nHardFault: exc_return=", how);
    bt_print_word(" msp=", fault->msp);
    bt_print_word(" psp=", psp);
#if BT_HAS_STATUS
    bt_print_words("\r\ncfsr=\0 hfsr=\0", BT_CFSR);
    bt_print_words(" mmfar=\0 bfar=\0", BT_MMFAR);
#if __ARM_ARCH >= 8
    bt_print_words(" sfsr=\0 sfar=\0", BT_SFSR);
#endif
    is_sound = !(bt_read(BT_CFSR) & BT_STACKING_FAILED);
#endif
    bt_print_words("\r\nr4=\0 r5=\0 r6=\0 r7=\0\r\nr8=\0 r9=\0 r10=\0 r11=\0", (bt_word)fault->r4_to_r11);

    /* The frame of a fault in the other security state is on a stack of that state's. */
    if (!(how & BT_TO_SECURE) == !(how & BT_ON_SECURE_STACK) && is_sound == BT_HAS_STATUS) {
        basic = how & BT_USUAL_STACKING ? frame : frame + 40;
        end = bt_readable_end(frame, is_sound);
        if (end - frame >= basic - frame + 32)
            bt_print_words("\r\nr0=\0 r1=\0 r2=\0 r3=\0\r\nr12=\0 lr=\0 pc=\0 xpsr=\0", basic);
        bt_print_stack(frame, end);
        /* The handler that failed may have interrupted a task. */
        if (!(how & BT_FROM_THREAD))
            bt_print_stack(psp, bt_readable_end(psp, 0));
    }
    bt_print("\r\n");
    BACKTRAIL_AFTER_FAULT;
}

#define BT_QUOTE(text) #text
#define BT_TEXT(macro) BT_QUOTE(macro)

/* It touches no stack before it is on its own. At the end all is as it was, so that a debugger sees the fault. */
__attribute__((naked, used)) void BACKTRAIL_FAULT_HANDLER(void)
{
    __asm__ __volatile__(
        ".syntax unified\n"
#if __ARM_ARCH >= 8
        "movs r0, #0\n"
        "msr msplim, r0\n"
#endif
        "mov r1, sp\n"
        "ldr r0, 2f\n"
        "mov sp, r0\n"
        "push {r1, lr}\n"
        "mov r0, r8\n"
        "mov r1, r9\n"
        "mov r2, r10\n"
        "mov r3, r11\n"
        "push {r0-r3}\n"
        "push {r4-r7}\n"
        "mov r0, sp\n"
        "bl backtrail_print_fault\n"
        "add sp, #32\n"
        "pop {r0, r1}\n"
        "mov sp, r0\n"
        "mov lr, r1\n"
        "1: b 1b\n"
        ".balign 4\n"
        "2: .word backtrail_fault_stack + " BT_TEXT(BACKTRAIL_FAULT_STACK) "\n");
}

#ifdef __cplusplus
}
#endif

#else
/* C forbids a file with nothing in it. */
typedef int backtrail_fault_is_for_cortex_m;
#endif
