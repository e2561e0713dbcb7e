/* ---- Starting a walk ---- */

BT_PRIVATE void bt_start_walk(bt_walk *walk, int careful)
{
    uintptr_t page = (uintptr_t)walk & ~(uintptr_t)(BT_PAGE - 1);
    memset(walk, 0, offsetof(bt_walk, shortcuts));
    BT_PAGE_ENTRY(walk, page) = page;
    walk->careful = careful;
}

/* BT_START_AT_CALLER puts a walk in the caller of the function that it is written in. */

#if defined(BT_386) || (defined(BT_AMD64) && !defined(_WIN32))

/* The function is made to keep a frame pointer, which says all. */
BT_PRIVATE void bt_start_above(bt_walk *walk, const void *frame, uintptr_t sp)
{
    walk->frame.pc = BT_WORD_AT(sp - BT_WORD);
    bt_set(&walk->frame, BT_SP, sp, 1);
    bt_set(&walk->frame, BT_FP, BT_WORD_AT(frame), 1);
}

#if defined(__clang__)
#define BT_START_AT_CALLER(walk) bt_start_above(walk, __builtin_frame_address(0), (uintptr_t)__builtin_frame_address(0) + 2 * BT_WORD)
#elif defined(__GNUC__)
#define BT_START_AT_CALLER(walk) bt_start_above(walk, __builtin_frame_address(0), (uintptr_t)__builtin_dwarf_cfa())
#else
#include <intrin.h>
#pragma optimize("y", off)
#define BT_START_AT_CALLER(walk) bt_start_above(walk, (char *)_AddressOfReturnAddress() - 4, (uintptr_t)_AddressOfReturnAddress() + 4)
#endif

#else

/* Steps out of the function. Failing that, the walk has only the return address. */
BT_PRIVATE void bt_leave_runtime(bt_walk *walk, uintptr_t caller)
{
    walk->frame.exact = 0;
    if (!bt_step(walk) || walk->frame.pc != bt_strip(caller)) {
        memset(&walk->frame, 0, sizeof walk->frame);
        walk->frame.pc = bt_strip(caller);
    }
}

#ifdef __GNUC__
#define BT_RETURN_ADDRESS() __builtin_return_address(0)
#else
#include <intrin.h>
#define BT_RETURN_ADDRESS() _ReturnAddress()
#endif

/* The offsets are those of bt_frame. */
#if defined(_WIN32)
#define BT_SAVE(frame) CONTEXT here; RtlCaptureContext(&here); bt_frame_from_context(frame, &here)
#elif defined(BT_ARM64)
#define BT_SAVE(frame) \
    __asm__ __volatile__("adr x9, 1f\n\tstr x9, [%0]\n\tmov x9, sp\n\tstr x9, [%0, #64]\n\tstr x29, [%0, #48]\n1:" \
                         : : "r"(frame) : "x9", "memory"); \
    (frame)->known = BT_BIT(BT_SP) | BT_BIT(BT_FP)
#else
#ifdef __thumb__
#define BT_STATE 1
#else
#define BT_STATE 0
#endif
/* The pc reads as the address of the instruction after the next, in both states. */
#define BT_SAVE(frame) \
    __asm__ __volatile__("mov r3, sp\n\tstr r3, [%0, #56]\n\tmov r3, r11\n\tstr r3, [%0, #48]\n\tstr r7, [%0, #32]\n\t" \
                         "mov r3, pc\n\tstr r3, [%0]" : : "l"(frame) : "r3", "memory"); \
    (frame)->pc |= BT_STATE; \
    (frame)->known = BT_BIT(BT_SP) | BT_BIT(BT_FP) | BT_BIT(BT_THUMB_FP)
#endif

#define BT_START_AT_CALLER(walk) \
    do { \
        BT_SAVE(&(walk)->frame); \
        bt_leave_runtime(walk, (uintptr_t)BT_RETURN_ADDRESS()); \
    } while (0)

#endif
