/* ---- Writing a dump's bytes ---- */

/* This is static since a crashed thread's stack may be small. Only one thread reports at a time. */
static struct {
    intptr_t fd;
    int failed;
    uint32_t size, used; /* of the dump so far, and of the buffer */
    uint8_t buffer[2048];
} bt_file;

BT_PRIVATE void bt_flush(void)
{
    bt_file.failed |= !bt_write(bt_file.fd, bt_file.buffer, bt_file.used);
    bt_file.used = 0;
}

/* Writes a number as a field of 32 bits, or of the size if that is less, and then zeros up to the size.
 * As in Breakpad's dumps, the byte order is the CPU's. */
BT_PRIVATE void bt_emit(uintptr_t value, size_t size)
{
#if BT_BIG_ENDIAN
    value = size >= 4 ? BT_LITTLE32(value) : size == 2 ? BT_LITTLE16(value) : value;
#endif
    for (; size > 0; size--, value >>= 8) {
        if (bt_file.used == sizeof bt_file.buffer)
            bt_flush();
        bt_file.buffer[bt_file.used++] = (uint8_t)value;
        bt_file.size++;
    }
}

/* BT_EMIT64 is bt_emit for a field of 64 bits, and BT_HALVES joins two fields of 16. */
#if BT_BIG_ENDIAN
#define BT_EMIT64(value, size) (bt_emit32(0), bt_emit(value, (size) - 4))
#define BT_HALVES(first, second) ((first) << 16 | (second))
#else
#define BT_EMIT64 bt_emit
#define BT_HALVES(first, second) ((first) | (second) << 16)
#endif

BT_PRIVATE void bt_emit32(uintptr_t value)
{
    bt_emit(value, 4);
}

BT_PRIVATE void bt_emit_memory(uintptr_t address, size_t size)
{
    for (; size > 0; size--)
        bt_emit(BT_U8_AT(address++), 1);
}

/* Writes words of a sigcontext, whose indexes are the bytes of a string. */
#define BT_EMIT_WORDS(context, indexes) \
    do { \
        const char *next = indexes, *end = next + sizeof indexes - 1; \
        while (next < end) \
            bt_emit(BT_CONTEXT_WORD(context, (size_t)*next++), BT_WORD); \
    } while (0)

/* Pads to where a new record may start, and returns that offset. */
BT_PRIVATE uint32_t bt_align(void)
{
    bt_emit(0, (0 - bt_file.size) % 4);
    return bt_file.size;
}

/* Writes UTF-8 as a MINIDUMP_STRING, and returns its offset. The first pass only measures it. */
BT_PRIVATE uint32_t bt_emit_string(const char *string)
{
    uint32_t offset = bt_align(), size = 0;
    int pass;
    for (pass = 0; pass < 2; pass++) {
        const uint8_t *at = (const uint8_t *)string;
        bt_emit(size, 4 * (size_t)pass);
        while (*at != 0) {
            uint32_t c = *at++, more = c >= 0xf0 ? 3 : c >= 0xe0 ? 2 : c >= 0xc0;
            for (c &= more > 0 ? 0x3f >> more : 0xff; more > 0 && *at >> 6 == 2; more--)
                c = c << 6 | (*at++ & 0x3f);
            if (c > 0xffff) /* a surrogate pair */
                c = BT_HALVES(0xd7c0 + (c >> 10), 0xdc00 + (c & 0x3ff));
            size += c > 0xffff ? 4 : 2;
            bt_emit(c, pass == 0 ? 0 : c > 0xffff ? 4 : 2);
        }
    }
    bt_emit(0, 2);
    return offset;
}
