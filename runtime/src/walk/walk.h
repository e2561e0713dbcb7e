/* ---- Frames, and what the walker needs of a CPU and a system ---- */

/* Registers have their DWARF numbers, except on AArch64: see bt_register. The kept
 * ones are those that callers may need to find their own frames. */
#if defined(BT_AMD64)
#define BT_REGISTERS 16
#define BT_SP 7
#define BT_FP 6
#ifdef _WIN32
#define BT_PRESERVED 0xf0f8u
#else
#define BT_PRESERVED 0xf0c8u
#endif
static const uint8_t bt_kept[] = {BT_FP};
#elif defined(BT_386)
#define BT_REGISTERS 8
#define BT_SP 4
#define BT_FP 5
#define BT_PRESERVED 0xf8u
static const uint8_t bt_kept[] = {BT_FP};
#elif defined(BT_ARM)
#define BT_REGISTERS 16
#define BT_SP 13
#define BT_FP 11
#define BT_THUMB_FP 7
#define BT_LR 14
#define BT_PC 15
#define BT_PRESERVED 0x2ff0u
static const uint8_t bt_kept[] = {BT_FP, BT_THUMB_FP, BT_LR};
#else
#define BT_REGISTERS 8
#define BT_SP 7
#define BT_FP 5
#define BT_LR 6
#define BT_PRESERVED 0xa0u
static const uint8_t bt_kept[] = {BT_FP, BT_LR};
#endif

/* Starts a small function that runs for every frame. */
#ifdef BT_ARM
#define BT_HOT BT_PRIVATE
#else
#define BT_HOT BT_INLINE
#endif

#define BT_WORD sizeof(uintptr_t)
#define BT_PAGE 4096u
#define BT_BIT(n) ((uint32_t)1 << (n))
#define BT_KNOWS(frame, n) ((frame)->known >> (n) & 1)

#ifdef BT_ARM
#define BT_ADDRESS(pc) ((pc) & ~(uintptr_t)1)
#else
#define BT_ADDRESS(pc) (pc)
#endif

typedef struct {
    uintptr_t pc; /* odd in Thumb code */
    uintptr_t r[BT_REGISTERS];
    uint32_t known; /* a bit for each register */
    int exact;      /* the pc is not a return address */
} bt_frame;

/* A loaded program or library. */
typedef struct {
    uintptr_t base, bias;
    uintptr_t segments;              /* an ELF image's program headers */
    uintptr_t identity;              /* differs for another build at the same place; 0 if unknown */
    uintptr_t code, code_size;       /* the segment that was asked about */
    uintptr_t frames, frames_end;    /* .eh_frame, and a bound for it */
    uintptr_t index_base;            /* what the entries of an .eh_frame index count from */
    const int32_t *index;            /* sorted pairs: .eh_frame_hdr's, or .ARM.exidx; or .pdata's triples */
    size_t index_count;
} bt_module;

/* A step that is likely to be taken again, in a recursion. Offsets are from sp. */
typedef struct {
    uintptr_t pc, caller;
    uint32_t size, caller_at, kept_at[BT_COUNT(bt_kept)];
} bt_shortcut;

typedef struct {
    bt_frame frame;
    bt_module module;    /* the last one found */
    uintptr_t pages[8];  /* some that are known to be readable */
    uintptr_t callee_pc; /* that of the frame before */
    size_t depth;
    int signals;         /* how many signal frames were crossed */
    int careful;         /* spend system calls to survive a file that shrank */
    bt_shortcut shortcuts[8];
} bt_walk;

/* Each system supplies these. bt_find_module sets walk->module if the address is in its code. */
BT_PRIVATE int bt_probe(uintptr_t page);
BT_PRIVATE int bt_find_module(bt_walk *walk, uintptr_t address);
BT_PRIVATE int bt_is_trampoline(bt_walk *walk, uintptr_t pc);

#if !defined(__GNUC__)
#define BT_LOOSE
#elif defined(BT_ARM)
#define BT_LOOSE __attribute__((may_alias))
#else
#define BT_LOOSE __attribute__((may_alias, aligned(1)))
#endif
typedef uintptr_t BT_LOOSE bt_loose_word;
typedef uint32_t BT_LOOSE bt_loose32;
typedef uint16_t BT_LOOSE bt_loose16;

#define BT_WORD_AT(address) (*(const bt_loose_word *)(address))
#define BT_U32_AT(address) (*(const bt_loose32 *)(address))
#define BT_U16_AT(address) (*(const bt_loose16 *)(address))
#define BT_U8_AT(address) (*(const uint8_t *)(address))

/* The low bits of a value, as a signed number. */
#define BT_SIGNED(value, bits) ((uintptr_t)(intptr_t)((int32_t)((uint32_t)(value) << (32 - (bits))) >> (32 - (bits))))
