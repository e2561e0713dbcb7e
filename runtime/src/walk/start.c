/* ---- Starting a walk ---- */

BT_PRIVATE void bt_start_walk(bt_walk *walk, int careful)
{
    uintptr_t page = (uintptr_t)walk & ~(uintptr_t)(BT_PAGE - 1);
    memset(walk, 0, offsetof(bt_walk, shortcuts));
    BT_PAGE_ENTRY(walk, page) = page;
    walk->careful = careful;
}

#if defined(__GNUC__) || defined(__clang__) || defined(BT_AMD64)
/* Steps out of our own function. Failing that, the walk has only the return address. */
BT_PRIVATE void bt_leave_runtime(bt_walk *walk, uintptr_t caller)
{
    if (!bt_step(walk) || walk->frame.pc != caller) {
        memset(&walk->frame, 0, sizeof walk->frame);
        walk->frame.pc = caller;
    }
}
#endif

/* BT_START_AT_CALLER puts a walk in the caller of the function that it is written in. */
#if defined(__GNUC__) || defined(__clang__)

#if defined(BT_AMD64)
#define BT_SAVE "lea 1f(%%rip), %%rax\n\tmov %%rax, (%0)\n\tmov %%rsp, 64(%0)\n\tmov %%rbp, 56(%0)\n\tmov %%rbx, 32(%0)\n1:"
#define BT_SCRATCH "rax"
#define BT_SAVED (BT_BIT(BT_SP) | BT_BIT(BT_FP) | BT_BIT(3))
#elif defined(BT_386)
#define BT_SAVE "call 1f\n1:\tpop %%eax\n\tadd $(2f - 1b), %%eax\n\tmov %%eax, (%0)\n\tmov %%esp, 20(%0)\n\tmov %%ebp, 24(%0)\n2:"
#define BT_SCRATCH "eax"
#elif defined(BT_ARM64)
#define BT_SAVE "adr x9, 1f\n\tstr x9, [%0]\n\tmov x9, sp\n\tstr x9, [%0, #64]\n\tstr x29, [%0, #48]\n1:"
#define BT_SCRATCH "x9"
#else
/* The pc reads as the address of the instruction after the next, in both states. */
#define BT_SAVE "mov r3, sp\n\tstr r3, [%0, #56]\n\tmov r3, r11\n\tstr r3, [%0, #48]\n\tstr r7, [%0, #32]\n\tmov r3, pc\n\tstr r3, [%0]"
#define BT_SCRATCH "r3"
#define BT_SAVED (BT_BIT(BT_SP) | BT_BIT(BT_FP) | BT_BIT(BT_THUMB_FP))
#endif
#ifndef BT_SAVED
#define BT_SAVED (BT_BIT(BT_SP) | BT_BIT(BT_FP))
#endif
#ifdef __thumb__
#define BT_POINTER "l"
#define BT_STATE 1
#else
#define BT_POINTER "r"
#define BT_STATE 0
#endif
#define BT_START_AT_CALLER(walk) \
    do { \
        __asm__ __volatile__(BT_SAVE : : BT_POINTER(&(walk)->frame) : BT_SCRATCH, "cc", "memory"); \
        (walk)->frame.pc |= BT_STATE; \
        (walk)->frame.known = BT_SAVED; \
        bt_leave_runtime(walk, bt_strip((uintptr_t)__builtin_return_address(0))); \
    } while (0)

#elif defined(BT_AMD64)

#include <intrin.h>
#define BT_START_AT_CALLER(walk) \
    do { \
        CONTEXT here; \
        RtlCaptureContext(&here); \
        bt_frame_from_context(&(walk)->frame, &here); \
        (walk)->frame.exact = 0; \
        bt_leave_runtime(walk, (uintptr_t)_ReturnAddress()); \
    } while (0)

#else

#include <intrin.h>
/* With frame pointers kept from here on, the caller's is just below the return address. */
#pragma optimize("y", off)
#define BT_START_AT_CALLER(walk) \
    do { \
        uintptr_t *slot = (uintptr_t *)_AddressOfReturnAddress(); \
        (walk)->frame.pc = slot[0]; \
        bt_set(&(walk)->frame, BT_SP, (uintptr_t)(slot + 1), 1); \
        bt_set(&(walk)->frame, BT_FP, slot[-1], 1); \
    } while (0)

#endif
