/* ---- Writing text without stdio, which is not safe in a signal handler ---- */

/* A line goes out in one write if it fits, so that threads do not mix theirs. With
 * no descriptor, the text stays in the buffer. */
typedef struct {
    intptr_t fd; /* on Windows, a HANDLE */
    size_t used;
    char data[512];
} bt_text;

/* Each system supplies this. It reports whether everything was written. */
BT_PRIVATE int bt_write(intptr_t fd, const void *data, size_t size);

BT_PRIVATE void bt_start_text(bt_text *text, intptr_t fd)
{
    text->fd = fd;
    text->used = 0;
}

BT_PRIVATE void bt_put_char(bt_text *text, char c)
{
    text->data[text->used++] = c;
    if (text->fd < 0) {
        text->used -= text->used == sizeof text->data;
        text->data[text->used] = 0;
    } else if (c == '\n' || text->used == sizeof text->data) {
        bt_write(text->fd, text->data, text->used);
        text->used = 0;
    }
}

BT_PRIVATE void bt_put(bt_text *text, const char *string)
{
    while (*string != 0)
        bt_put_char(text, *string++);
}

/* Writes a name that must not start a line of its own, or steer a terminal. */
BT_PRIVATE void bt_put_name(bt_text *text, const char *name)
{
    for (; *name != 0; name++) {
        int is_c1 = (unsigned char)name[0] == 0xc2 && ((unsigned char)name[1] & 0xe0) == 0x80;
        name += is_c1;
        bt_put_char(text, is_c1 || (unsigned char)*name < ' ' || *name == 0x7f ? '?' : *name);
    }
}

BT_PRIVATE void bt_put_digits(bt_text *text, uintptr_t value, int count)
{
    while (count-- > 0)
        bt_put_char(text, "0123456789abcdef"[value >> 4 * count & 15]);
}

BT_PRIVATE void bt_put_hex(bt_text *text, const char *before, uintptr_t value)
{
    int count = 1;
    while (count < (int)(2 * sizeof value) && value >> 4 * count != 0)
        count++;
    bt_put(text, before);
    bt_put(text, "0x");
    bt_put_digits(text, value, count);
}

BT_PRIVATE void bt_put_decimal(bt_text *text, const char *before, uintptr_t value)
{
    char digits[24], *first = &digits[sizeof digits - 1];
    *first = 0;
    do
        *--first = (char)('0' + value % 10);
    while ((value /= 10) != 0);
    bt_put(text, before);
    bt_put(text, first);
}

/* Copies a string, and returns the end of the copy. */
BT_PRIVATE char *bt_append(char *to, const char *string)
{
    while ((*to = *string++) != 0)
        to++;
    return to;
}

/* Writes a register, a few to a line. */
BT_PRIVATE void bt_put_register(bt_text *text, const char **names, uintptr_t value, size_t index, size_t count)
{
    bt_put(text, "  ");
    for (; **names != ' '; ++*names)
        bt_put_char(text, **names);
    ++*names;
    bt_put_hex(text, " ", value);
    if (index % 4 == 3 || index + 1 == count)
        bt_put(text, "\n");
}
