/* ---- Finding a function's entry in .eh_frame (Linux Standard Base, "Exception Frames") ---- */

/* Reading past the end gives zeros, and sets `at` beyond it. */
typedef struct {
    uintptr_t at, end;
} bt_bytes;

typedef struct {
    uintptr_t start, size;
    uintptr_t code_align, data_align, return_column;
    bt_bytes initial, program;
} bt_fde;

BT_HOT unsigned bt_byte(bt_bytes *bytes)
{
    return bytes->at++ < bytes->end ? BT_U8_AT(bytes->at - 1) : 0;
}

BT_PRIVATE uintptr_t bt_fixed(bt_bytes *bytes, unsigned size)
{
    uintptr_t at = bytes->at;
    if ((bytes->at += size) > bytes->end)
        return 0;
    return size == 4 ? *(const bt_packed32 *)at : size == 2 ? *(const bt_packed16 *)at : size == 1 ? BT_U8_AT(at) : *(const bt_packed_word *)at;
}

BT_PRIVATE uintptr_t bt_leb(bt_bytes *bytes, int is_signed)
{
    uintptr_t value = 0;
    unsigned shift = 0, byte;
    do {
        byte = bt_byte(bytes);
        if (shift < 8 * BT_WORD)
            value |= (uintptr_t)(byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && byte & 0x40 && shift < 8 * BT_WORD ? value | ~(uintptr_t)0 << shift : value;
}

/* Takes the block that a length introduces. */
BT_PRIVATE bt_bytes bt_block(bt_bytes *bytes, uintptr_t size)
{
    bt_bytes block = {0, 0};
    if (bytes->at > bytes->end || size > bytes->end - bytes->at) {
        bytes->at = bytes->end + 1;
        return block;
    }
    block.at = bytes->at;
    block.end = bytes->at += size;
    return block;
}

/* Reads a pointer in one of the DW_EH_PE encodings that linkers write. */
BT_PRIVATE uintptr_t bt_encoded(bt_bytes *bytes, unsigned encoding)
{
    uintptr_t base = (encoding & 0x70) == 0x10 ? bytes->at : 0;
    switch (encoding & 0x0f) {
    case 0x0b: return base + BT_SIGNED(bt_fixed(bytes, 4), 32);
    case 0x03: return base + bt_fixed(bytes, 4);
    case 0x00: return base + bt_fixed(bytes, BT_WORD);
    case 0x04: case 0x0c: return base + bt_fixed(bytes, 8);
    }
    bytes->at = bytes->end + 1;
    return 0;
}

/* Returns the body of the record at an address: one that ends at 0 if there is none. */
BT_PRIVATE bt_bytes bt_record(const bt_module *module, uintptr_t at)
{
    bt_bytes bytes = {at, module->frames_end}, none = {0, 0};
    uintptr_t size = at < module->frames || at > bytes.end ? 0 : bt_fixed(&bytes, 4);
    return size == 0 ? none : bt_block(&bytes, size);
}

/* Reads the CIE's part of an entry, and returns how its FDEs encode addresses, or -1. */
BT_PRIVATE int bt_parse_cie(bt_bytes cie, bt_fde *fde, int *augmented)
{
    uintptr_t letter;
    unsigned version, encoding = 0;
    if (bt_fixed(&cie, 4) != 0 || ((version = bt_byte(&cie)) != 1 && version != 3))
        return -1;
    for (letter = cie.at; bt_byte(&cie) != 0;)
        continue;
    fde->code_align = bt_leb(&cie, 0);
    fde->data_align = bt_leb(&cie, 1);
    fde->return_column = bt_leb(&cie, 0);
    if (cie.at > cie.end)
        return -1;
    if ((*augmented = BT_U8_AT(letter) == 'z') != 0) {
        bt_bytes data = bt_block(&cie, bt_leb(&cie, 0));
        while (BT_U8_AT(++letter) != 0) {
            if (BT_U8_AT(letter) == 'R')
                encoding = bt_byte(&data);
            else if (BT_U8_AT(letter) == 'P')
                bt_encoded(&data, bt_byte(&data));
            else if (BT_U8_AT(letter) == 'L')
                bt_byte(&data);
        }
    }
    fde->initial = cie;
    return (int)encoding;
}

BT_PRIVATE int bt_parse_fde(const bt_module *module, uintptr_t at, bt_fde *fde)
{
    bt_bytes body = bt_record(module, at);
    uintptr_t distance = bt_fixed(&body, 4);
    int augmented = 0, encoding = distance == 0 ? -1 : bt_parse_cie(bt_record(module, at + 4 - distance), fde, &augmented);
    if (encoding < 0)
        return 0;
    fde->start = bt_encoded(&body, (unsigned)encoding);
    fde->size = bt_encoded(&body, (unsigned)encoding & 0x0f);
    if (augmented)
        bt_block(&body, bt_leb(&body, 0));
    fde->program = body;
    return body.at <= body.end;
}

BT_PRIVATE int bt_find_fde(const bt_module *module, uintptr_t address, bt_fde *fde)
{
    const int32_t *entry = module->index;
    size_t count = module->index_count;
    intptr_t wanted = (intptr_t)(address - module->index_base);
    uintptr_t at;
    if (count == 0) {
        for (at = module->frames; at != 0; at = bt_record(module, at).end)
            if (bt_parse_fde(module, at, fde) && address - fde->start < fde->size)
                return 1;
        return 0;
    }
    for (; count > 1; count -= count / 2)
        if (entry[count / 2 * 2] <= wanted)
            entry += count / 2 * 2;
    return bt_parse_fde(module, module->index_base + (uintptr_t)(intptr_t)entry[1], fde) && address - fde->start < fde->size;
}
