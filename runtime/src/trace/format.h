/* ---- The trace file: see docs/internals/trace-format.md ---- */

#define BTT_MAGIC "\211BTRACE\n"
/* A file has the first version until a gap is defined in it. */
#define BTT_VERSION 1
#define BTT_VERSION_WITH_GAPS 2
#define BTT_BLOCK 256
#define BTT_MAX_SITE (1u << 24)

enum { BTT_FLAG_WRITE_FAILED = 2, BTT_FLAG_OVERRUN = 4, BTT_FLAG_GAPS = 64 };

/* The words that a reader sees, here and in a chunk, go through BT_LITTLE32. */
struct btt_header {
    char magic[8];
    uint32_t version, flags;
    uint32_t blocks;
    uint32_t lost_low, lost_high; /* ARMv5 has no 64-bit atomics. */
    uint32_t last;
    uint32_t sites, ids; /* The highest numbers handed out. */
    uint32_t token;      /* Tells this run's file from an earlier one. */
};

enum { BTT_EVENTS = 1, BTT_DEFINITIONS = 2 };

/* A chunk is this header, then its bytes. */
struct btt_chunk {
    uint32_t kind, size;
    uint32_t used;
    uint32_t sealed; /* 1 + the final value of used, which an interrupted hook may yet raise. */
    uint32_t stream, sequence, process, thread;
    char name[16];
};

#define BTT_BYTES(chunk) ((uint8_t *)((chunk) + 1))

enum { BTT_DEFINE_PROCESS = 1, BTT_DEFINE_CLOCK, BTT_DEFINE_MODULE, BTT_DEFINE_SITE, BTT_DEFINE_GAP = 7 };

/* The flags in a site's last number. */
enum { BTT_SITE_INLINED = 1, BTT_SITE_INEXACT = 2, BTT_SITE_IMPORTED = 4 };

/* In the place of a site's number: this, + twice the size of the values that follow, + 1 for a result. It takes 4 bytes. */
#define BTT_RECORD (1u << 27)

#define BTT_MAX_NUMBER 10
#define BTT_MAX_EVENT (2 * BTT_MAX_NUMBER)

#ifdef BT_COMPACT /* A function that is called once takes less room inlined. */
#define BTT_COLD BT_PRIVATE __attribute__((cold))
#else
#define BTT_COLD BT_PRIVATE BT_NOINLINE __attribute__((cold))
#endif
#define BTT_RARELY(condition) __builtin_expect(!!(condition), 0)

/* Adds to a little-endian word that other processes add to, and returns what it held. */
BTT_COLD uint32_t btt_add_to_word(uint32_t *word, uint32_t number)
{
    uint32_t old;

    do
        old = *(volatile uint32_t *)word;
    while (!__sync_bool_compare_and_swap(word, old, BT_LITTLE32(BT_LITTLE32(old) + number)));
    return BT_LITTLE32(old);
}

BTT_COLD uint8_t *btt_put_number(uint8_t *to, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *to++ = (uint8_t)(number | 0x80);
    *to++ = (uint8_t)number;
    return to;
}

/* Fewer ticks than this fit btt_put_short_number, with an event's one more bit. */
#define BTT_SHORT_TIME 8192

/* As btt_put_number, with no branch between one byte and two, which no CPU could predict. */
BT_INLINE uint8_t *btt_put_short_number(uint8_t *to, uint32_t number)
{
    uint32_t high = number & 0x3f80;
    uint16_t both = (uint16_t)(number + high + (high ? 0x80 : 0));

    both = BT_LITTLE16(both);
    __builtin_memcpy(to, &both, sizeof both);
    return to + 1 + (high != 0);
}

BTT_COLD uint8_t *btt_put_bytes(uint8_t *to, const void *bytes, size_t size)
{
    to = btt_put_number(to, size);
    memcpy(to, bytes, size);
    return to + size;
}
