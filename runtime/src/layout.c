/* ---- The lines by which `backtrail decode` knows a MAP file for this build's ----
 *
 * A MAP file has no build ID. So each module in a stack is described by addresses that
 * a MAP file has too, and that move when the code changes. */

/* How many of a stack's frames are described. */
#define BT_DESCRIBED 12

/* Returns the path of the walk's module. It lives as long as the list. */
BT_PRIVATE const char *bt_module_name(bt_walk *walk, bt_module_list *list)
{
    for (bt_start_list(list); bt_next_module(walk, list);)
        if (list->base == walk->module.base)
            return bt_listed_name(walk, list);
    return "?";
}

/* Writes the bounds of a frame's function or, with no table to give them, the start of the one that it called. */
BT_PRIVATE void bt_put_function(bt_text *text, bt_walk *walk, uintptr_t pc, int exact)
{
    uintptr_t bias = walk->module.bias, callee = 0;
#if BT_TABLES == BT_EH_FRAME
    bt_fde fde;
    if (!bt_is_trampoline(walk, pc) && bt_find_fde(&walk->module, BT_ADDRESS(pc) - !exact, &fde)) {
        bt_put_hex(text, " function=", fde.start - bias);
        bt_put_hex(text, "-", fde.start + fde.size - bias);
        return;
    }
#endif
    if (!exact && bt_call_before(walk, pc, &callee) && callee != 0)
        bt_put_hex(text, " callee=", BT_ADDRESS(callee) - bias);
}

/* Writes a line for each module of the innermost frames. They come first, in case the log is cut off. */
BT_PRIVATE BT_NOINLINE void bt_put_layouts(bt_text *text, bt_walk *walk)
{
    const bt_frame start = walk->frame;
    const uintptr_t callee_pc = walk->callee_pc;
    const size_t depth = walk->depth;
    uintptr_t pcs[BT_DESCRIBED];
    uint32_t exact = 0;
    size_t count = 0, first, i;
    bt_module_list list;
    const char *path;
    do {
        if (count == 0 || walk->frame.pc != pcs[count - 1]) {
            exact |= (uint32_t)(walk->frame.exact != 0) << count;
            pcs[count++] = walk->frame.pc;
        }
    } while (walk->depth - depth < BT_DESCRIBED - 1 && bt_step(walk));
    for (first = 0; first < count; first++) {
        uintptr_t base = 0;
        for (i = first; i < count; i++) {
            if (pcs[i] == 0 || !bt_in_code(walk, BT_ADDRESS(pcs[i]) - !(exact >> i & 1)))
                continue;
            if (i == first && !bt_is_system_module(&walk->module, path = bt_module_name(walk, &list))) {
                base = walk->module.base;
                bt_put(text, "backtrail: layout of ");
                bt_put_name(text, path);
                bt_put(text, ":");
                bt_put_parts(text, &walk->module);
            }
            if (base == walk->module.base) {
                bt_put_function(text, walk, pcs[i], exact >> i & 1);
                pcs[i] = 0;
            }
        }
        bt_put(text, base != 0 ? "\n" : "");
    }
    walk->frame = start;
    walk->callee_pc = callee_pc;
    walk->depth = depth;
}
