/* ---- Finding the loaded images ----
 *
 * dl_iterate_phdr takes a lock, and the crash may be inside the loader. So it is
 * called once, at start-up; after that we read the loader's list for debuggers, and
 * check each pointer in it. All that is remembered of a library is where its header
 * was, so one that takes another's place is never mistaken for it. */

#ifdef __UCLIBC__
extern const char *__progname __attribute__((weak));
#else
#include <sys/auxv.h>
#endif

#define BT_MAX_MODULES 4096
#define BT_MAX_PATH 4096

static struct {
    uintptr_t program, vdso; /* the addresses of their headers */
    uintptr_t segments;      /* the program's */
    uintptr_t debug;         /* where the loader puts the address of its r_debug */
    uintptr_t environment;   /* it lies just above the first thread's frames */
    char path[BT_MAX_PATH];
} bt_process;

/* The program and the C library are never unloaded, so they are looked at only once. */
static struct {
    uintptr_t inside; /* an address in its code */
    int claimed, ready;
    bt_module module;
} bt_lasting[2];

/* Guesses, which threads may overwrite as they like. */
static volatile struct {
    uintptr_t code, size, base;
} bt_hints[64];
static volatile unsigned bt_hint_count;

typedef struct {
    uintptr_t debug, link; /* an r_debug, and the next link_map in it */
    uintptr_t current;     /* the current module's link_map */
    uintptr_t base, name;
    size_t count;
} bt_module_list;

BT_PRIVATE int bt_note_program(struct dl_phdr_info *info, size_t size, void *unused)
{
    const bt_segment *segment = info->dlpi_phdr + info->dlpi_phnum;
    const ElfW(Dyn) *entry;
    uintptr_t base = 0;
    (void)size, (void)unused;
    while (segment-- > info->dlpi_phdr) {
        if (segment->p_type == PT_LOAD)
            base = info->dlpi_addr + segment->p_vaddr - segment->p_offset;
        for (entry = (const ElfW(Dyn) *)(info->dlpi_addr + segment->p_vaddr); segment->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
            if (BT_DEBUG_SLOT(entry) != 0)
                bt_process.debug = BT_DEBUG_SLOT(entry);
    }
    bt_lasting[0].inside = info->dlpi_addr + ((const bt_elf_header *)base)->e_entry;
    bt_lasting[1].inside = BT_STRIP((uintptr_t)__builtin_return_address(0));
    bt_process.segments = (uintptr_t)info->dlpi_phdr;
    bt_process.program = base;
    return 1;
}

BT_PRIVATE void bt_find_program(void)
{
    const char *name = "program";
    size_t i;
    if (bt_process.program != 0)
        return;
#ifdef __UCLIBC__
    name = &__progname != NULL && __progname != NULL ? __progname : name;
#else
    bt_process.vdso = getauxval(AT_SYSINFO_EHDR);
    name = getauxval(AT_EXECFN) != 0 ? (const char *)getauxval(AT_EXECFN) : name;
#endif
    if (readlink("/proc/self/exe", bt_process.path, sizeof bt_process.path - 1) <= 0)
        for (i = 0; name[i] != 0 && i < sizeof bt_process.path - 1; i++)
            bt_process.path[i] = name[i];
    dl_iterate_phdr(bt_note_program, NULL);
}

BT_PRIVATE void bt_start_list(bt_module_list *list)
{
    list->debug = list->link = list->current = list->count = 0;
}

/* Moves to the next module: the program, the vdso, and then the libraries. */
BT_PRIVATE int bt_next_module(bt_walk *walk, bt_module_list *list)
{
    uintptr_t version;
    bt_find_program();
    if (list->count < 2) {
        list->base = list->count++ == 0 ? bt_process.program : bt_process.vdso;
        list->name = (uintptr_t)(list->count == 1 ? bt_process.path : "[vdso]");
        if (bt_fetch(walk, bt_process.debug, &list->debug))
            bt_fetch(walk, list->debug + BT_WORD, &list->link);
        return 1;
    }
    while (++list->count < BT_MAX_MODULES) {
        list->current = list->link;
        if (bt_fetch(walk, list->link, &list->base) && bt_fetch(walk, list->link + BT_WORD, &list->name) &&
            bt_fetch(walk, list->link + 3 * BT_WORD, &list->link)) {
            if (list->base != bt_process.program && list->base != bt_process.vdso)
                return 1;
        } else if (!bt_fetch(walk, list->debug, &version) || (uint32_t)version < 2 || /* glibc lists dlmopen's namespaces too */
                   !bt_fetch(walk, list->debug + 5 * BT_WORD, &list->debug) || !bt_fetch(walk, list->debug + BT_WORD, &list->link)) {
            break;
        }
    }
    return 0;
}

/* Finds program headers that are not in a module's first page, as after BOLT or patchelf. Each C library keeps
 * their address somewhere in its link_map. They are known by the dynamic section, which has a fixed place there. */
BT_PRIVATE uintptr_t bt_find_segments(bt_walk *walk, uintptr_t base, size_t count)
{
    const size_t link_map_words = 256; /* glibc's has about 150 */
    uintptr_t dynamic, candidate = base + ((const bt_elf_header *)base)->e_phoff;
    bt_module_list list;
    size_t word, i;
    if (base == bt_process.program)
        return bt_process.segments;
    for (bt_start_list(&list); bt_next_module(walk, &list) && list.base != base;)
        continue;
    if (list.base != base || count * sizeof(bt_segment) > BT_PAGE || !bt_fetch(walk, list.current + 2 * BT_WORD, &dynamic))
        return 0;
    /* The first candidate, their offset in the file, is right for BOLT. */
    for (word = 0; word < link_map_words; bt_fetch(walk, list.current + word++ * BT_WORD, &candidate)) {
        const bt_segment *segments = (const bt_segment *)candidate;
        for (i = 0; i < count && candidate % 4 == 0 && bt_readable(walk, candidate, count * sizeof *segments); i++)
            if (segments[i].p_type == PT_DYNAMIC && base + segments[i].p_vaddr == dynamic)
                return candidate;
    }
    return 0;
}

/* Sets a module's base, bias and segments, and returns the end of its image: 0 if there is no ELF header. */
BT_PRIVATE uintptr_t bt_open_module(bt_walk *walk, uintptr_t base, bt_module *module)
{
    const bt_elf_header *header = (const bt_elf_header *)base;
    const bt_segment *segment, *last;
    uintptr_t end = 0, segments;
    if (base == 0 || base % BT_PAGE != 0 || !bt_page_readable(walk, base) || BT_U32_AT(base) != BT_LITTLE32(0x464c457f))
        return 0;
    segments = base + header->e_phoff;
    if ((header->e_phoff > BT_PAGE || header->e_phoff + header->e_phnum * sizeof *segment > BT_PAGE) &&
        (segments = bt_find_segments(walk, base, header->e_phnum)) == 0)
        return 0;
    memset(module, 0, sizeof *module);
    module->base = base;
    module->segments = segments;
    for (segment = BT_SEGMENTS(module), last = BT_SEGMENTS_END(module); segment < last; segment++) {
        if (segment->p_type == PT_LOAD && end == 0)
            module->bias = base + segment->p_offset - segment->p_vaddr;
        if (segment->p_type == PT_LOAD)
            end = module->bias + segment->p_vaddr + segment->p_memsz;
    }
    return end;
}

/* Returns the GNU build ID of the walk's module. */
BT_PRIVATE const uint8_t *bt_module_id(bt_walk *walk, size_t *size)
{
    const uint32_t build_id = 3, gnu = BT_LITTLE32(0x00554e47), longest = 64;
    const bt_segment *segment = BT_SEGMENTS(&walk->module), *last = BT_SEGMENTS_END(&walk->module);
    for (; segment < last; segment++) {
        uintptr_t at = walk->module.bias + segment->p_vaddr, end = at + segment->p_filesz, round = segment->p_align == 8 ? 7 : 3;
        while (segment->p_type == PT_NOTE && at + 16 <= end && at % 4 == 0 && bt_readable(walk, at, 16)) {
            uintptr_t data = (at + 12 + (uint16_t)BT_U32_AT(at) + round) & ~round;
            *size = (uint16_t)BT_U32_AT(at + 4);
            if (BT_U32_AT(at + 8) == build_id && BT_U32_AT(at + 12) == gnu && *size <= longest && bt_readable(walk, data, *size))
                return (const uint8_t *)data;
            at = (data + *size + round) & ~round;
        }
    }
    *size = 0;
    return NULL;
}

/* Only the cache of rows needs this. */
BT_PRIVATE void bt_identify(bt_walk *walk)
{
#ifdef BT_COMPACT
    (void)walk;
#else
    size_t size;
    const uint8_t *id = bt_module_id(walk, &size);
    if (size >= BT_WORD)
        walk->module.identity = BT_WORD_AT(id) + walk->module.base;
#endif
}

/* Makes an image the walk's module, if an address is in its code. */
BT_PRIVATE int bt_try_module(bt_walk *walk, uintptr_t base, uintptr_t address)
{
    const bt_segment *segment, *table = NULL, *last;
    bt_module module;
    if (address < base || address >= bt_open_module(walk, base, &module) || (segment = bt_segment_at(&module, address)) == NULL ||
        !(segment->p_flags & PF_X))
        return 0;
    module.code = module.bias + segment->p_vaddr;
    module.code_size = segment->p_filesz;
    for (segment = BT_SEGMENTS(&module), last = BT_SEGMENTS_END(&module); segment < last; segment++) {
        if (segment->p_type == BT_TABLE_SEGMENT)
            table = segment;
        /* A library that was overwritten in place may have lost its end. */
        if (walk->careful && segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R && segment->p_filesz > 0 &&
            !bt_page_readable(walk, module.bias + segment->p_vaddr + segment->p_filesz - 1))
            return 0;
    }
    if (table != NULL && bt_segment_at(&module, module.bias + table->p_vaddr) != NULL)
        bt_use_table(&module, table);
#if BT_TABLES == BT_EH_FRAME
    else if (base == bt_process.program)
        bt_index_program(&module);
#endif
    walk->module = module;
    bt_identify(walk);
    return address - module.code < module.code_size;
}

BT_PRIVATE int bt_search_modules(bt_walk *walk, uintptr_t address)
{
    bt_module_list list;
    size_t i, count = bt_hint_count;
    for (i = 0; i < count && i < BT_COUNT(bt_hints); i++)
        if (address - bt_hints[i].code < bt_hints[i].size && bt_try_module(walk, bt_hints[i].base, address))
            return 1;
    for (bt_start_list(&list); bt_next_module(walk, &list);) {
        if (bt_try_module(walk, list.base, address)) {
            i = count % BT_COUNT(bt_hints);
            bt_hints[i].code = walk->module.code;
            bt_hints[i].size = walk->module.code_size;
            bt_hints[i].base = list.base;
            bt_hint_count = (unsigned)count + 1;
            return 1;
        }
    }
    return 0;
}

BT_PRIVATE int bt_find_module(bt_walk *walk, uintptr_t address)
{
    bt_module *module = &walk->module;
    size_t i;
    for (i = 0; i < BT_COUNT(bt_lasting) && !walk->careful; i++) {
        if (BT_IS_SET(bt_lasting[i].ready) && address - bt_lasting[i].module.code < bt_lasting[i].module.code_size) {
            *module = bt_lasting[i].module;
            return 1;
        }
    }
    if (!bt_search_modules(walk, address))
        return 0;
    for (i = 0; i < BT_COUNT(bt_lasting); i++) {
        if (bt_lasting[i].inside - module->code < module->code_size && __sync_bool_compare_and_swap(&bt_lasting[i].claimed, 0, 1)) {
            module->identity = 1;
            bt_lasting[i].module = *module;
            __sync_fetch_and_add(&bt_lasting[i].ready, 1);
        }
    }
    return 1;
}

BT_PRIVATE const char *bt_listed_name(bt_walk *walk, bt_module_list *list)
{
    uintptr_t name = list->name, at;
    for (at = name; at - name < BT_PAGE && bt_page_readable(walk, at); at++)
        if (BT_U8_AT(at) == 0)
            return (const char *)name;
    return "?";
}

BT_PRIVATE void bt_put_program(bt_text *text)
{
    bt_put_name(text, bt_process.path);
}

/* Reports whether a module is one of which nobody has a MAP file. */
BT_PRIVATE int bt_is_system_module(const bt_module *module, const char *path)
{
    (void)path;
    return module->base != bt_process.program && (module->base == bt_process.vdso || bt_lasting[1].inside - module->code < module->code_size);
}

/* Writes where a module's code and zeroed data end, and where its unwind table starts. */
BT_PRIVATE void bt_put_parts(bt_text *text, const bt_module *module)
{
    const bt_segment *segment = BT_SEGMENTS(module), *end = BT_SEGMENTS_END(module);
    for (; segment < end; segment++) {
        if (segment->p_type == BT_TABLE_SEGMENT)
            bt_put_hex(text, " start=", segment->p_vaddr);
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X || segment->p_memsz > segment->p_filesz))
            bt_put_hex(text, " end=", segment->p_vaddr + segment->p_memsz);
    }
}
