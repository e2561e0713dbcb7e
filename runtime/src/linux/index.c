/* ---- The unwind tables of an ELF image ---- */

typedef ElfW(Ehdr) bt_elf_header;
typedef ElfW(Phdr) bt_segment;

#define BT_SEGMENTS(module) ((const bt_segment *)(module)->segments)
#define BT_SEGMENTS_END(module) (BT_SEGMENTS(module) + ((const bt_elf_header *)(module)->base)->e_phnum)

/* Returns the loaded segment that holds an address, or NULL. */
BT_PRIVATE const bt_segment *bt_segment_at(const bt_module *module, uintptr_t address)
{
    const bt_segment *segment = BT_SEGMENTS(module), *end = BT_SEGMENTS_END(module);
    for (; segment < end; segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_R && address - module->bias - segment->p_vaddr < segment->p_memsz)
            return segment;
    return NULL;
}

#if BT_TABLES == BT_EXIDX

#define BT_TABLE_SEGMENT 0x70000001 /* PT_ARM_EXIDX */

BT_PRIVATE void bt_use_table(bt_module *module, const bt_segment *table)
{
    module->index = (const int32_t *)(module->bias + table->p_vaddr);
    module->index_count = table->p_memsz / 8;
}

#else

#define BT_TABLE_SEGMENT PT_GNU_EH_FRAME

BT_PRIVATE void bt_use_table(bt_module *module, const bt_segment *table)
{
    const uint32_t usual_encodings = BT_LITTLE32(0x3b031b01);
    uintptr_t header = module->bias + table->p_vaddr;
    const bt_segment *holder;
    if (table->p_memsz < 8 || BT_U16_AT(header) != BT_LITTLE16(0x1b01))
        return;
    module->frames = header + 4 + BT_SIGNED(BT_U32_AT(header + 4), 32);
    holder = bt_segment_at(module, module->frames);
    module->frames_end = holder != NULL ? module->bias + holder->p_vaddr + holder->p_memsz : 0;
    if (table->p_memsz >= 12 && BT_U32_AT(header) == usual_encodings && BT_U32_AT(header + 8) <= (table->p_memsz - 12) / 8) {
        module->index_base = header;
        module->index = (const int32_t *)(header + 12);
        module->index_count = BT_U32_AT(header + 8);
    }
}

/* Counts the FDEs, if the module's frames really are a whole .eh_frame, and lists them if asked. */
BT_PRIVATE size_t bt_list_frames(const bt_module *module, int32_t *index)
{
    uintptr_t at = module->frames, next;
    size_t count = 0;
    bt_fde fde;
    for (; (next = bt_record(module, at).end) >= at + 8; at = next) {
        if (BT_U32_AT(at + 4) == 0)
            continue;
        if (!bt_parse_fde(module, at, &fde))
            return 0;
        if (index != NULL && fde.size > 0) {
            index[2 * count] = (int32_t)(fde.start - module->base);
            index[2 * count + 1] = (int32_t)(at - module->base);
        }
        count += fde.size > 0;
    }
    return count;
}

/* Shell's sort: qsort may call malloc. */
BT_PRIVATE void bt_sort_index(int32_t *index, size_t count)
{
    size_t gap = count, i, k;
    while (gap > 1) {
        gap = gap * 5 / 11 | 1;
        for (i = gap; i < count; i++) {
            int32_t start = index[2 * i], fde = index[2 * i + 1];
            for (k = i; k >= gap && index[2 * (k - gap)] > start; k -= gap) {
                index[2 * k] = index[2 * (k - gap)];
                index[2 * k + 1] = index[2 * (k - gap) + 1];
            }
            index[2 * k] = start;
            index[2 * k + 1] = fde;
        }
    }
}

/* Nothing in memory points to the .eh_frame of a program that GCC linked statically,
 * so look for its first CIE. It follows the constants, which might imitate it. */
BT_PRIVATE size_t bt_search_frames(bt_module *module)
{
    const bt_segment *segment = BT_SEGMENTS(module), *end = BT_SEGMENTS_END(module);
    bt_module trial = *module;
    size_t found = 0, count;
    for (; segment < end; segment++) {
        if (segment->p_type != PT_LOAD || (segment->p_flags & (PF_R | PF_W)) != PF_R)
            continue;
        trial.frames = (module->bias + segment->p_vaddr + 3) & ~(uintptr_t)3;
        trial.frames_end = module->bias + segment->p_vaddr + segment->p_filesz;
        for (; trial.frames + 12 <= trial.frames_end; trial.frames += 4) {
            /* The version is 1 or 3, and the augmentation starts with z. */
            if ((BT_U16_AT(trial.frames + 8) | BT_LITTLE16(2)) != BT_LITTLE16('z' << 8 | 3) || (count = bt_list_frames(&trial, NULL)) == 0)
                continue;
            *module = trial;
            found = count;
            while (bt_record(&trial, trial.frames).end != 0)
                trial.frames = bt_record(&trial, trial.frames).end;
        }
    }
    return found;
}

/* Gives the program the index that its linker left out. The first caller makes it;
 * any that comes meanwhile, perhaps a handler that interrupted the first, does without. */
BT_PRIVATE void bt_index_program(bt_module *module)
{
    static bt_module indexed;
    static int claimed, ready;
    if (!BT_IS_SET(ready)) {
        size_t count = bt_search_frames(module);
        int32_t *index;
        if (!__sync_bool_compare_and_swap(&claimed, 0, 1))
            return;
        indexed = *module;
        if (count > 0 && (indexed.index = index = (int32_t *)bt_map(8 * count)) != NULL)
            bt_sort_index(index, indexed.index_count = bt_list_frames(module, index));
        __sync_fetch_and_add(&ready, 1);
    }
    module->frames = indexed.frames;
    module->frames_end = indexed.frames_end;
    module->index_base = module->base;
    module->index = indexed.index;
    module->index_count = indexed.index_count;
}

#endif
