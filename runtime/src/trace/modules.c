/* ---- The loaded images, and the definition of sites within them ---- */

#include "request.c"

#define BTT_MAX_MODULES 4096
/* Processes take the numbers of sites with no common lock, so this many are kept in hand below the limit. */
#define BTT_SPARE_SITES 65536

struct btt_module {
    uintptr_t start, size, bias;
    uint32_t id, checksum;
    int seen;
    struct btt_request *selection; /* The recorder's answer to BTT_SELECT, once it has been asked. */
};

static struct {
    struct btt_module *list;
    size_t count;
} btt_modules;

/* Returns the size of the build ID in a note segment, or 0. */
BTT_COLD size_t btt_build_id(uintptr_t note, size_t size, size_t padding, const void **id)
{
    uintptr_t end = note + size;

    while (note + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *header = (const ElfW(Nhdr) *)note;
        uintptr_t contents = (note + sizeof *header + header->n_namesz + padding) & ~padding;

        if (header->n_type == 3 && header->n_namesz == 4 && header->n_descsz <= BTT_MAX_BUILD_ID &&
            contents + header->n_descsz <= end && memcmp(header + 1, "GNU", 4) == 0) {
            *id = (const void *)contents;
            return header->n_descsz;
        }
        note = (contents + header->n_descsz + padding) & ~padding;
    }
    return 0;
}

BTT_COLD uint32_t btt_checksum(uint32_t sum, const void *bytes, size_t size)
{
    const uint8_t *byte = (const uint8_t *)bytes;

    while (size--)
        sum = (sum ^ *byte++) * 0x01000193u;
    return sum;
}

/* Fills in where an image is, and a checksum of which it is. Returns the size of its build ID. */
BTT_COLD size_t btt_measure_image(const struct dl_phdr_info *image, const char *name, struct btt_module *module, const void **id)
{
    size_t id_size = 0, i;
    uintptr_t end = 0;

    memset(module, 0, sizeof *module);
    module->start = UINTPTR_MAX;
    module->bias = image->dlpi_addr;
    *id = "";
    for (i = 0; i < image->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &image->dlpi_phdr[i];
        uintptr_t start = module->bias + segment->p_vaddr;

        if (segment->p_type == PT_LOAD) {
            module->start = start < module->start ? start : module->start;
            end = start + segment->p_memsz;
        } else if (segment->p_type == PT_NOTE && !id_size) {
            id_size = btt_build_id(start, segment->p_memsz, segment->p_align == 8 ? 7 : 3, id);
        }
    }
    module->size = end ? end - module->start : 0;
    module->checksum = btt_checksum(btt_checksum(1, name, strlen(name)), *id, id_size);
    module->seen = 1;
    return id_size;
}

typedef int btt_image_visitor(struct dl_phdr_info *image, size_t size, void *data);

#ifdef BTT_PATCHING
/* These are in patch/. The first is the C library's dl_iterate_phdr, which does not list the stubs. */
BT_PRIVATE int btt_each_image(btt_image_visitor *visit, void *data);
BT_PRIVATE void btt_release_stubs(void);
#else
#define btt_each_image dl_iterate_phdr
#define btt_release_stubs() ((void)0)
#endif

struct btt_scan {
    size_t images;
    int changed;
};

/* Takes our lock inside the loader's. The other order could deadlock with a hook
 * that runs while the loader's is held, such as one in the program's own free. */
BT_PRIVATE int btt_note_image(struct dl_phdr_info *image, size_t size, void *data)
{
    static char path[BTT_PATH_MAX];
    struct btt_scan *scan = (struct btt_scan *)data;
    int is_main = scan->images++ == 0;
    const char *name = is_main || !image->dlpi_name ? btt_start.program : image->dlpi_name;
    struct btt_module module;
    const void *id;
    size_t id_size = btt_measure_image(image, name, &module, &id), i;
    uint8_t *to;

    (void)size;
    if (is_main) {
        btt_lock();
        btt_define_unreached_libraries();
    }
    for (i = 0; i < btt_modules.count; i++) {
        if (btt_modules.list[i].start == module.start && btt_modules.list[i].checksum == module.checksum) {
            btt_modules.list[i].seen = 1;
            return 0;
        }
    }
    if (!btt_modules.list)
        btt_modules.list = (struct btt_module *)btt_allocate(BTT_MAX_MODULES * sizeof module);
    if (!module.size || !btt_modules.list || btt_modules.count == BTT_MAX_MODULES || !btt_absolute(path, name))
        return 0;
    module.id = btt_new_id();
    btt_modules.list[btt_modules.count++] = module;
    to = btt_put_number(btt_put_number(btt_put_number(btt_definition, module.id), (uint64_t)is_main), module.start + module.size - module.bias);
    btt_define(BTT_DEFINE_MODULE, btt_put_bytes(btt_put_bytes(to, id, id_size), path, strlen(path)));
    scan->changed = 1;
    return 0;
}

/* Brings the list up to date, and returns with the lock held. */
BTT_COLD void btt_scan_modules_and_lock(void)
{
    struct btt_scan scan = {0, 0};
    size_t kept = 0, i;

    btt_each_image(btt_note_image, &scan);
    if (!scan.images)
        btt_lock();
    for (i = 0; i < btt_modules.count; i++) {
        struct btt_module module = btt_modules.list[i];

        if (module.seen) {
            module.seen = 0;
            btt_modules.list[kept++] = module;
        } else {
            btt_forget_sites(module.start, module.size);
            if (module.selection)
                shmdt(module.selection);
            scan.changed = 1;
        }
    }
    btt_modules.count = kept;
    /* The recorder reads the files now, before the program can remove or replace them. */
    if (scan.changed && btt.arena && !btt.failed)
        btt_sync_with_recorder();
}

BT_PRIVATE void btt_scan_modules(void)
{
    struct btt_critical section;

    if (btt_start.state == BTT_STARTED && !btt_self()->critical) {
        btt_enter_critical(&section);
        btt_scan_modules_and_lock();
        btt_unlock();
        btt_leave_critical(&section);
    }
}

BTT_COLD struct btt_module *btt_module_at(uintptr_t address)
{
    size_t i;

    for (i = 0; i < btt_modules.count; i++) {
        if (address - btt_modules.list[i].start < btt_modules.list[i].size)
            return &btt_modules.list[i];
    }
    return NULL;
}

BTT_COLD uint8_t *btt_put_address(uint8_t *to, uintptr_t address)
{
    const struct btt_module *module = btt_module_at(address);

    address = BT_ADDRESS(address);
    return module ? btt_put_number(btt_put_number(to, module->id), address - module->bias) : btt_put_number(btt_put_number(to, 0), address);
}

/* Reports whether --only and --exclude leave a function with hooks in the trace. */
BTT_COLD int btt_is_selected(uintptr_t function)
{
    struct btt_module *module;

    if (!btt.arena || !btt.arena->selecting || !(module = btt_module_at(function)))
        return 1;
    if (!module->selection)
        module->selection = btt_ask_selection(module->id);
    return !module->selection || btt_selects(module->selection, BT_ADDRESS(function) - module->bias);
}

BTT_COLD void btt_number_site(struct btt_site *site, uintptr_t hook, uint32_t flags)
{
    uint8_t *to = btt_put_number(btt_definition, __sync_add_and_fetch(&btt.header->sites, 1));

    site->id_size = (uint32_t)(to - btt_definition);
    memcpy(&site->id, btt_definition, site->id_size);
    to = btt_put_address(btt_put_address(btt_put_address(to, site->function), site->return_address), hook);
    btt_define(BTT_DEFINE_SITE, btt_put_number(to, flags));
}

/* Puts a call's site in the table, and reports whether it could. A probe's call gives its function for its hook. */
BTT_COLD int btt_define_site(const struct btt_call *call, uint32_t flags)
{
    struct btt_critical section;
    int known, is_probed = call->hook == call->function;

    btt_enter_critical(&section);
    btt_lock();
    if (!btt_module_at(call->hook) || !btt_module_at(call->return_address)) {
        btt_unlock();
        btt_scan_modules_and_lock();
    }
    known = btt_find_site(call) != NULL;
    if (!known && (known = btt.header->sites < BTT_MAX_SITE - BTT_SPARE_SITES && btt_grow_sites()) != 0) {
        struct btt_site site;

        site.hook = call->hook;
        site.return_address = call->return_address;
        site.function = call->function;
        site.slot_offset = (uint32_t)(call->slot - call->sp);
        site.id = site.id_size = 0;
        if (is_probed || btt_is_selected(call->function))
            btt_number_site(&site, is_probed ? 0 : call->hook, flags);
        btt_insert_site(btt.sites, &site);
    }
    if (!known)
        btt_fail(BTT_FLAG_OVERRUN);
    btt_unlock();
    btt_leave_critical(&section);
    return known;
}

/* A static program has no next dlclose. But glibc's has this name too, and is linked whenever dlopen is. */
extern int btt_static_dlclose(void *handle) __asm__("__dlclose") __attribute__((weak));

/* Wrapping dlopen would change whose $ORIGIN it searches, but dlclose does not depend on its caller. */
BT_PUBLIC BT_TUNED __attribute__((weak)) int dlclose(void *handle)
{
    void *symbol = BTT_LINKED(dlsym) ? dlsym(RTLD_NEXT, "dlclose") : NULL;
    int (*next)(void *), result;

    memcpy(&next, &symbol, sizeof next);
    btt_scan_modules(); /* If the library's calls never reached us, this is the last chance to learn of it. */
    result = next ? next(handle) : btt_static_dlclose ? btt_static_dlclose(handle) : 0;
    btt_scan_modules();
    btt_release_stubs();
    return result;
}
