/* ---- backtrail_capture and backtrail_print ---- */

/* A stack prints as at most this many frames and then its last few. */
#define BT_MAX_PRINTED 512
#define BT_LAST_PRINTED 32
/* A crash shows this many frames that repeat a recent one; after that, they are only counted. */
#define BT_MAX_REPEATS 40
/* A new frame allows a few more. */
#define BT_FEW_REPEATS 8
#define BT_MAX_DEPTH 4000000

BT_PRIVATE void bt_put_frame(bt_text *text, bt_walk *walk, size_t number, uintptr_t pc, int exact)
{
    bt_module_list list;
    const uint8_t *id = NULL;
    size_t size = 0, i;
    bt_put_decimal(text, "#", number);
    bt_put_hex(text, " ", pc);
    if (bt_in_code(walk, pc - !exact)) {
        bt_put(text, " ");
        bt_put_name(text, bt_module_name(walk, &list));
        bt_put_hex(text, "+", pc - walk->module.bias);
        id = bt_module_id(walk, &size);
    }
    bt_put(text, exact ? " exact" : "");
    bt_put(text, size > 0 ? " id=" : "");
    for (i = 0; i < size; i++)
        bt_put_digits(text, id[i], 2);
    bt_put(text, "\n");
}

BT_PRIVATE void bt_put_gap(bt_text *text, size_t count, const char *why)
{
    if (count > 0) {
        bt_put_decimal(text, "... ", count);
        bt_put(text, count == 1 ? " more frame" : " more frames");
        bt_put(text, why);
    }
}

/* Prints the walk's frame and its callers, with at most `repeats` that repeat a recent one. */
BT_PRIVATE void bt_put_stack(bt_text *text, bt_walk *walk, size_t repeats)
{
    uintptr_t recent[BT_LAST_PRINTED] = {0};
    uint32_t exact = 0;
    size_t number = 0, next = 0, printed = 0, i;
    bt_put_layouts(text, walk);
    do {
        uintptr_t pc = BT_ADDRESS(walk->frame.pc);
        for (i = 0; i < BT_LAST_PRINTED && recent[i] != pc;)
            i++;
        if (printed < BT_MAX_PRINTED && (i == BT_LAST_PRINTED || repeats > 0)) {
            bt_put_gap(text, number - next, " of the same recursion\n");
            bt_put_frame(text, walk, number, pc, walk->frame.exact);
            repeats = i < BT_LAST_PRINTED ? repeats - 1 : repeats > BT_FEW_REPEATS ? repeats : BT_FEW_REPEATS;
            next = number + 1;
            printed++;
        }
        i = number++ % BT_LAST_PRINTED;
        recent[i] = pc;
        exact = (exact & ~BT_BIT(i)) | (uint32_t)(walk->frame.exact != 0) << i;
    } while (number < BT_MAX_DEPTH && bt_step(walk));
    if (printed < BT_MAX_PRINTED) {
        bt_put_gap(text, number - next, " of the same recursion\n");
        return;
    }
    i = number - next > BT_LAST_PRINTED ? number - BT_LAST_PRINTED : next;
    for (bt_put_gap(text, i - next, "\n"); i < number; i++)
        bt_put_frame(text, walk, i, recent[i % BT_LAST_PRINTED], exact >> i % BT_LAST_PRINTED & 1);
}

BT_INLINE int bt_list_callers(bt_walk *walk, void **pcs, int max)
{
    int count = 0;
    do
        pcs[count++] = (void *)BT_ADDRESS(walk->frame.pc);
    while (count < max && bt_step(walk));
    return count;
}

BT_PUBLIC BT_NOINLINE int backtrail_capture(void **pcs, int max)
{
    int count, saved = errno;
    bt_walk walk;
    if (pcs == NULL || max <= 0)
        return 0;
    bt_start_walk(&walk, 0);
    BT_START_AT_CALLER(&walk);
    count = bt_list_callers(&walk, pcs, max);
#ifdef BT_STARTS_BY_FRAME_POINTER /* glibc's lazy binding counts its frame from another register. */
    if (walk.lacks_base && walk.signals > 0) {
        bt_start_walk(&walk, 1);
        BT_START_AT_CALLER(&walk);
        count = bt_list_callers(&walk, pcs, max);
    }
#endif
    errno = saved;
    return count;
}

BT_PUBLIC BT_NOINLINE void backtrail_print(int fd)
{
    int saved = errno;
    bt_walk walk;
    bt_text text;
    bt_start_walk(&walk, 1);
    BT_START_AT_CALLER(&walk);
    bt_start_text(&text, BT_DESCRIPTOR(fd));
    bt_put(&text, "backtrail: stack of ");
    bt_put_program(&text);
    bt_put_thread(&text, bt_thread_id());
    bt_put_stack(&text, &walk, BT_MAX_PRINTED);
    errno = saved;
}
