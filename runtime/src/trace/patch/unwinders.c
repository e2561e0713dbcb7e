/* ---- Showing the stubs to the program's own unwinders ----
 *
 * A signal may arrive in a stub, and its handler call backtrace(), throw, or cancel the thread.
 * Unwinders find tables through these two functions of the C library, so both are wrapped. */

/* The start of a stubs' image: see internal/format/stubs. */
struct btt_stubs {
    char mark[16];
    uint64_t index, frames, size;
    void (*hooks[8])(void);
};

/* An image that the recorder has been asked about. Entries do not move, so that they can be read with no lock. */
static struct btt_patched {
    struct btt_module module; /* Its size is 0 if the entry is free. */
    char *stubs;              /* NULL unless it is patched. */
    ElfW(Phdr) segments[2];
    /* One of its doors. If that has gone, the file has been loaded anew. */
    const uint8_t *door;
    uint32_t door_bytes;
} btt_patched[BTT_MAX_MODULES];

static size_t btt_patched_count;

BTT_COLD void btt_show_stubs(struct btt_patched *patched, char *memory)
{
    const struct btt_stubs *stubs = (const struct btt_stubs *)(void *)memory;
    ElfW(Phdr) *code = &patched->segments[0], *index = &patched->segments[1];

    code->p_type = PT_LOAD;
    code->p_flags = PF_R | PF_X;
    code->p_filesz = code->p_memsz = stubs->size;
    code->p_align = BTT_SMALLEST_PAGE;
    index->p_type = PT_GNU_EH_FRAME;
    index->p_flags = PF_R;
    index->p_offset = index->p_vaddr = stubs->index;
    index->p_filesz = index->p_memsz = stubs->frames - stubs->index;
    BTT_STORE(patched->stubs, memory);
}

/* glibc's struct dl_find_object starts so. It came with version 2.35. */
struct btt_found_object {
    uint64_t flags;
    void *start, *end, *link_map, *index;
};

static struct {
    int (*each_image)(btt_image_visitor *, void *);
    int (*find_object)(void *, struct btt_found_object *);
} btt_libc;

BTT_COLD void btt_find_libc_functions(void)
{
    /* In this order, since a search that fails calls malloc, which may unwind. */
    *(void **)&btt_libc.each_image = dlsym(RTLD_NEXT, "dl_iterate_phdr");
    *(void **)&btt_libc.find_object = dlsym(RTLD_NEXT, "_dl_find_object");
    dlerror();
}

BT_PRIVATE int btt_each_image(btt_image_visitor *visit, void *data)
{
    if (!btt_libc.each_image)
        btt_find_libc_functions();
    return btt_libc.each_image(visit, data);
}

struct btt_tour {
    btt_image_visitor *visit;
    void *data;
    struct dl_phdr_info last;
};

BT_PRIVATE int btt_visit_image(struct dl_phdr_info *image, size_t size, void *data)
{
    struct btt_tour *tour = (struct btt_tour *)data;

    tour->last.dlpi_adds = image->dlpi_adds;
    tour->last.dlpi_subs = image->dlpi_subs;
    return tour->visit(image, size, tour->data);
}

BT_PUBLIC int dl_iterate_phdr(btt_image_visitor *visit, void *data)
{
    struct btt_tour tour = {visit, data, {0}};
    int result = btt_each_image(btt_visit_image, &tour);
    size_t i;

    for (i = 0; i < BTT_LOAD(btt_patched_count) && !result; i++) {
        if ((tour.last.dlpi_addr = (uintptr_t)BTT_LOAD(btt_patched[i].stubs)) != 0) {
            tour.last.dlpi_name = "[backtrail]";
            tour.last.dlpi_phdr = btt_patched[i].segments;
            tour.last.dlpi_phnum = BT_COUNT(btt_patched[i].segments);
            result = visit(&tour.last, sizeof tour.last, data);
        }
    }
    return result;
}

BT_PUBLIC int btt_find_object(void *address, struct btt_found_object *found) __asm__("_dl_find_object");

BT_PUBLIC int btt_find_object(void *address, struct btt_found_object *found)
{
    size_t i;

    if (!btt_libc.each_image)
        btt_find_libc_functions();
    if (!btt_libc.find_object)
        return -1;
    if (btt_libc.find_object(address, found) == 0)
        return 0;
    for (i = 0; i < BTT_LOAD(btt_patched_count); i++) {
        const struct btt_patched *patched = &btt_patched[i];
        char *stubs = BTT_LOAD(patched->stubs);

        if (stubs && (uintptr_t)address - (uintptr_t)stubs < patched->segments[0].p_memsz &&
            btt_libc.find_object((void *)patched->module.start, found) == 0) {
            found->start = stubs;
            found->end = stubs + patched->segments[0].p_memsz;
            found->index = stubs + patched->segments[1].p_vaddr;
            return 0;
        }
    }
    return -1;
}
