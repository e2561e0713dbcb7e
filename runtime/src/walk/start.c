/* ---- Starting a walk ---- */

BT_PRIVATE void bt_start_walk(bt_walk *walk, int careful)
{
    uintptr_t page = (uintptr_t)walk & ~(uintptr_t)(BT_PAGE - 1);
    memset(walk, 0, offsetof(bt_walk, shortcuts));
    BT_PAGE_ENTRY(walk, page) = page;
    walk->careful = careful;
}

/* BT_START_AT_CALLER puts a walk in the caller of the function that it is written in. */

#ifdef BT_STARTS_BY_FRAME_POINTER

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
    if (!bt_step(walk) || walk->frame.pc != BT_STRIP(caller)) {
        memset(&walk->frame, 0, sizeof walk->frame);
        walk->frame.pc = BT_STRIP(caller);
    }
}

#ifdef __GNUC__
#define BT_RETURN_ADDRESS() __builtin_return_address(0)
#else
#include <intrin.h>
#define BT_RETURN_ADDRESS() _ReturnAddress()
#endif

#define BT_START_AT_CALLER(walk) \
    do { \
        BT_SAVE(&(walk)->frame); \
        bt_leave_runtime(walk, (uintptr_t)BT_RETURN_ADDRESS()); \
    } while (0)

#endif
