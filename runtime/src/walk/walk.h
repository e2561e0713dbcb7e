/* ---- Frames, and what the walker needs of a CPU and a system ---- */

static const uint8_t bt_kept[] = {BT_KEPT};

/* Starts a small function that runs for every frame. */
#ifdef BT_COMPACT
#define BT_HOT BT_PRIVATE
#else
#define BT_HOT BT_INLINE
#endif

#define BT_WORD sizeof(uintptr_t)
#define BT_PAGE 4096u
#define BT_BIT(n) ((uint32_t)1 << (n))
#define BT_KNOWS(frame, n) ((frame)->known >> (n) & 1)

typedef struct {
    uintptr_t pc; /* its lowest bit may choose an instruction set: see BT_ADDRESS */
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
    int careful;         /* use no cache, and spend system calls to survive a file that shrank */
    int lacks_base;      /* a table asked for a register that the cache does not keep */
    bt_shortcut shortcuts[8];
} bt_walk;

/* Each system supplies these. bt_find_module sets walk->module if the address is in its code. */
BT_PRIVATE int bt_probe(uintptr_t page);
BT_PRIVATE int bt_find_module(bt_walk *walk, uintptr_t address);
BT_PRIVATE int bt_is_trampoline(bt_walk *walk, uintptr_t pc);

#ifdef __GNUC__
#define BT_LOOSE __attribute__((may_alias)) BT_UNALIGNED
#define BT_PACKED __attribute__((may_alias, aligned(1)))
#else
#define BT_LOOSE
#define BT_PACKED
#endif
typedef uintptr_t BT_LOOSE bt_loose_word;
typedef uint32_t BT_LOOSE bt_loose32;
typedef uint16_t BT_LOOSE bt_loose16;
/* These may be anywhere, on every CPU. */
typedef uintptr_t BT_PACKED bt_packed_word;
typedef uint32_t BT_PACKED bt_packed32;
typedef uint16_t BT_PACKED bt_packed16;

#define BT_WORD_AT(address) (*(const bt_loose_word *)(address))
#define BT_U32_AT(address) (*(const bt_loose32 *)(address))
#define BT_U16_AT(address) (*(const bt_loose16 *)(address))
#define BT_U8_AT(address) (*(const uint8_t *)(address))

/* The low bits of a value, as a signed number. */
#define BT_SIGNED(value, bits) ((uintptr_t)(intptr_t)((int32_t)((uint32_t)(value) << (32 - (bits))) >> (32 - (bits))))

/* A word of the kernel's sigcontext. The C libraries name its fields differently. */
#define BT_CONTEXT_WORD(context, index) BT_WORD_AT((context) + (index) * BT_WORD)
/* Where a signal's frame has a siginfo_t, the sigcontext is this far after that. */
#define BT_AFTER_SIGINFO (128 + BT_CONTEXT_AT)
