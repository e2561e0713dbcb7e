/* ---- What the file of a CPU holds ----
 *
 * No other file names a CPU. Each has two parts, so cpus.h is included twice.
 *
 * Part 1 comes before everything else, and is macros. It must define:
 *   BT_REGISTERS, BT_SP, BT_FP  how many registers the walker follows, and its numbers for two of them
 *   BT_PRESERVED                a bit for each that a callee restores
 *   BT_KEPT                     those that callers may need to find their own frames
 *   BT_SAVE(frame)              puts the pc, sp and those in a bt_frame; or else BT_STARTS_BY_FRAME_POINTER
 *   BT_CONTEXT_AT               the offset of the kernel's sigcontext in a ucontext_t
 *   BT_CONTEXT_PC, _FLAGS       the indexes of two of its words; with no flags, the second is the last that is read
 *   BT_LR                       the register in which a call leaves the return address; or else BT_CALLERS_HAVE_FRAMES
 * It also defines any of the defaults below that does not suit it.
 *
 * Part 2 comes after the walker's types. It has the three functions that walk/path.c
 * declares, and for Linux:
 *   bt_walked_words, bt_logged_words  the sigcontext's word for each register of the walker, and of the log
 *   bt_logged_names                   the log's names, each followed by a space
 *   bt_sigreturn_offset               if the code at pc returns from a signal handler, the distance from sp to the sigcontext; else 0
 *   bt_emit_sigcontext                writes a minidump's CONTEXT, and returns the CPU's number there */

/* The kinds of unwind table, for BT_TABLES. */
#define BT_EH_FRAME 1
#define BT_EXIDX 2
#define BT_PDATA 3

#define BT_CPU_PART 1
#include "cpus.h"
#undef BT_CPU_PART
#define BT_CPU_PART 2

#ifndef BT_TABLES
#define BT_TABLES BT_EH_FRAME
#endif

/* A pc without the bit that chooses an instruction set, and that bit as a sigcontext has it. */
#ifndef BT_ADDRESS
#define BT_ADDRESS(pc) (pc)
#define BT_CONTEXT_MODE(flags) 0
#endif

/* A return address without its signature, and the bits that hold no signature. */
#ifndef BT_STRIP
#define BT_STRIP(pc) (pc)
#define BTT_ADDRESS_BITS UINTPTR_MAX
#endif

/* Our number for a DWARF register, or BT_REGISTERS if we do not follow it. */
#ifndef BT_FROM_DWARF
#define BT_FROM_DWARF(number) ((number) < BT_REGISTERS ? (number) : BT_REGISTERS)
#endif

/* BT_ADJUST_CALLER(walk, caller, callee) corrects a caller that has just been found. Where a
 * callee may pop its arguments, BT_RETURN_FROM(path) does so for the function at the path's target. */
#ifndef BT_ADJUST_CALLER
#define BT_ADJUST_CALLER(walk, caller, callee) ((void)0)
#endif

/* BT_RETURNS_BY_LINK says that a function always returns by jumping to BT_LR. With it may come BT_CALLED_THROUGH, the
 * register that holds a function's address as it is called, and BT_SECOND_LINK, one that a return address is saved from too. */

/* BT_NO_EXPRESSIONS leaves out the DWARF expressions of .eh_frame, where compilers write none. */

/* How many bytes bt_entry_at may read before its address. */
#ifndef BT_LOOK_BACK
#define BT_LOOK_BACK 48
#endif

/* The size of the kernel's set of signals, and the type of each half of its timespec.
 * BT_SYS_LLSEEK is the number of llseek, where there is no lseek. */
#ifndef BT_SIGSET_SIZE
#define BT_SIGSET_SIZE 8
#endif
#ifndef BT_KERNEL_TIME
#define BT_KERNEL_TIME long
#endif

/* With BT_COMPACT, all but the hot paths are built small, with these attributes. */
#ifndef BT_COMPACT_ATTRIBUTES
#define BT_COMPACT_ATTRIBUTES
#endif

/* What a type needs to be loaded from code and stacks: nothing, if the CPU's file aligns its own loads. */
#ifndef BT_UNALIGNED
#define BT_UNALIGNED __attribute__((aligned(1)))
#endif

/* Reads a flag that another thread set after writing what it guards; reads and writes any word so. */
#ifndef BT_IS_SET
#define BT_IS_SET(flag) (__atomic_load_n(&(flag), __ATOMIC_ACQUIRE) != 0)
#endif
#ifndef BTT_LOAD
#define BTT_LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define BTT_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#endif

/* The tracer's clock: BTT_COUNTER() reads a counter, and where there is a BTT_COUNTER_IS_STEADY(), only if that holds. */
#ifndef BTT_COUNTER
#define BTT_COUNTER() btt_nanoseconds()
#endif

/* If an entry of the program's dynamic section says where the loader puts the address of its r_debug, that place; else 0. */
#ifndef BT_DEBUG_SLOT
#define BT_DEBUG_SLOT(entry) ((entry)->d_tag == DT_DEBUG ? (uintptr_t)&(entry)->d_un : 0)
#endif

/* BTT_CLANG_KNOWS_CFA says that clang's __builtin_dwarf_cfa is the caller's stack pointer, as GCC's always is. */

/* How many bytes a function pushes to call a hook. */
#ifndef BTT_HOOK_ARGUMENTS
#define BTT_HOOK_ARGUMENTS 0
#endif

/* BTT_FRAME_RECORDS says that a return address is saved beside the caller's frame pointer, at the bottom
 * of a frame. It comes with BTT_IS_SIGRETURN(pc). */
