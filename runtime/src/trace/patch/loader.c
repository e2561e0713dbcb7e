/* ---- Patching each image before any of its code runs ---- */

/* The arena's `patching`. */
enum { BTT_PATCH_NOTHING, BTT_PATCH_PROGRAM, BTT_PATCH_LIBRARIES };

/* A request's flags: it is about the program itself; about an image that came after the start; some image has hooks. */
enum { BTT_ABOUT_PROGRAM = 1, BTT_ABOUT_LATECOMER = 2, BTT_AMONG_HOOKS = 4 };

/* The `count` of BTT_FAILED. */
enum { BTT_NO_ROOM = 1, BTT_CODE_DIFFERS, BTT_CODE_LOCKED };

/* Stubs stay clear of where a null pointer with an offset leads. Places for them are tried this far apart. */
#define BTT_LOWEST_STUBS (4u << 20)
#define BTT_STUBS_STEP (1u << 20)

struct btt_door {
    uint8_t *address;
    uint8_t size, before[7], after[8];
};

static struct {
    int has_begun;
    uint32_t what;
} btt_patching;

/* A pass over the loaded images. */
struct btt_round {
    struct btt_arena *arena;
    uint32_t flags;
    size_t images;
};

/* Stubs end with a page that cannot be read, so that their mapping is never merged with the next. */
BTT_COLD size_t btt_stubs_span(size_t size) { return size + 2 * (size_t)getpagesize(); }

BTT_COLD char *btt_try_stubs_at(uintptr_t wish, const struct btt_request *plan, size_t span)
{
    char *memory = (char *)mmap((void *)(wish & ~(uintptr_t)0xffff), span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        return NULL;
    if ((uintptr_t)memory >= plan->low && (uintptr_t)memory <= plan->high)
        return memory;
    munmap(memory, span);
    return NULL;
}

/* Looks below the image first. Above it the heap may grow, so there the furthest place is the best. */
BTT_COLD char *btt_place_stubs(const struct btt_module *module, const struct btt_request *plan, size_t span)
{
    char *memory = NULL;
    uintptr_t at;

    for (at = module->start; !memory && at >= plan->low + span && at >= BTT_LOWEST_STUBS + span; at -= BTT_STUBS_STEP)
        memory = btt_try_stubs_at(at - span, plan, span);
    for (at = plan->high; !memory && at > module->start; at -= BTT_STUBS_STEP)
        memory = btt_try_stubs_at(at, plan, span);
    return memory;
}

/* The code stays executable all along, since it may be the C library's. */
BTT_COLD int btt_protect_code(const struct dl_phdr_info *image, int more)
{
    size_t i;

    for (i = 0; i < image->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &image->dlpi_phdr[i];
        uintptr_t start = image->dlpi_addr + segment->p_vaddr, into = start % (uintptr_t)getpagesize();
        int protection = PROT_READ | PROT_EXEC | (segment->p_flags & PF_W ? PROT_WRITE : 0) | more | btt_extra_protection(image);

        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && mprotect((void *)(start - into), into + segment->p_memsz, protection) != 0)
            return 0;
    }
    return 1;
}

/* Writes all the doors or none, and returns why not. */
BTT_COLD uint32_t btt_open_doors(const struct dl_phdr_info *image, const struct btt_door *doors, size_t count)
{
    const struct btt_door *door;
    int is_writable;
    size_t i;

    for (door = doors; door < doors + count; door++) {
        if (memcmp(door->address, door->before, door->size) != 0)
            return BTT_CODE_DIFFERS;
    }
    is_writable = btt_protect_code(image, PROT_WRITE);
    for (door = doors; is_writable && door < doors + count; door++) {
        for (i = 0; i < door->size; i++) /* memcpy itself may be among them. */
            ((volatile uint8_t *)door->address)[i] = door->after[i];
    }
    for (door = doors; is_writable && door < doors + count; door++)
        __builtin___clear_cache((char *)door->address, (char *)door->address + door->size);
    btt_protect_code(image, 0);
    return is_writable ? 0 : BTT_CODE_LOCKED;
}

BTT_COLD uint32_t btt_install(const struct dl_phdr_info *image, struct btt_patched *patched, const struct btt_request *linked, size_t size)
{
    static void (*const hooks[])(void) = {btt_enter_entry, btt_arguments_entry, btt_returned_entry, btt_resume_entry,
                                          btt_exit_entry, btt_tail_entry, btt_enter_values_entry, btt_exit_values_entry};
    char *memory = (char *)linked->base;
    const struct btt_door *doors = (const struct btt_door *)(const void *)((const char *)(linked + 1) + size);
    uint32_t failure;

    if (mprotect(memory, size, PROT_READ | PROT_WRITE) != 0)
        return BTT_NO_ROOM;
    memcpy(memory, linked + 1, size);
    memcpy(memory + offsetof(struct btt_stubs, hooks), hooks, sizeof hooks);
    __builtin___clear_cache(memory, memory + size);
    if (mprotect(memory, size, PROT_READ | PROT_EXEC) != 0)
        return BTT_CODE_LOCKED;
    if ((failure = btt_open_doors(image, doors, linked->count)) != 0)
        return failure;
    patched->door = doors->address;
    memcpy(&patched->door_bytes, patched->door, sizeof patched->door_bytes);
    btt_show_stubs(patched, memory);
    return 0;
}

/* Starts recording now: the first probe may be inside the program's own malloc. */
BTT_COLD int btt_prepare_probes(void)
{
    Dl_info clock;

    if (!btt_started() || !btt_prepare_aside())
        return 0;
    btt_clock_is_plain = BTT_HAS_COUNTER || (dladdr((void *)clock_gettime, &clock) && btt_is_libc(clock.dli_fname));
    btt_each_image(btt_note_constants, NULL);
    btt_root.self = NULL; /* A core's reader would take these calls for those of hooks. */
    return 1;
}

/* Carries out a plan, and returns why it could not. */
BTT_COLD uint32_t btt_apply(const struct dl_phdr_info *image, struct btt_patched *patched, struct btt_arena *arena, const struct btt_request *plan)
{
    size_t size = plan->size - plan->count * sizeof(struct btt_door), span = btt_stubs_span(size);
    char *memory = btt_prepare_probes() ? btt_place_stubs(&patched->module, plan, span) : NULL;
    struct btt_request *linked = memory ? btt_new_request(plan) : NULL;
    uint32_t failure = BTT_NO_ROOM;

    if (linked) {
        linked->base = (uintptr_t)memory;
        if (btt_ask(arena, linked, BTT_LINK) && linked->count == plan->count && linked->size == plan->size)
            failure = btt_install(image, patched, linked, size);
        shmdt(linked);
    }
    if (memory && failure)
        munmap(memory, span);
    return failure;
}

BTT_COLD void btt_patch_image(const struct dl_phdr_info *image, struct btt_patched *patched, const struct btt_round *round, const void *id, size_t id_size)
{
    struct btt_request *plan = btt_new_request(NULL);
    int is_program = round->images == 1;

    if (!plan)
        return;
    plan->flags = round->flags | (is_program ? BTT_ABOUT_PROGRAM : 0);
    plan->bias = patched->module.bias;
    plan->end = patched->module.start + patched->module.size - patched->module.bias;
    plan->id_size = (uint32_t)id_size;
    memcpy(plan->id, id, id_size);
    if ((is_program ? readlink("/proc/self/exe", plan->path, sizeof plan->path - 1) > 0 : btt_absolute(plan->path, image->dlpi_name)) &&
        btt_ask(round->arena, plan, BTT_PLAN) && plan->count && (plan->count = btt_apply(image, patched, round->arena, plan)) != 0)
        btt_ask(round->arena, plan, BTT_FAILED);
    shmdt(plan);
}

BTT_COLD void btt_drop_patched(struct btt_patched *patched)
{
    char *stubs = patched->stubs;

    BTT_STORE(patched->stubs, NULL);
    if (stubs)
        munmap(stubs, btt_stubs_span(patched->segments[0].p_memsz));
    patched->module.size = 0;
}

/* The loader's lock, which is held here, guards btt_patched. */
BT_PRIVATE int btt_consider_image(struct dl_phdr_info *image, size_t size, void *data)
{
    struct btt_round *round = (struct btt_round *)data;
    struct btt_patched *patched, *unused = NULL;
    struct btt_module module;
    const void *id;
    size_t id_size = btt_measure_image(image, image->dlpi_name, &module, &id);

    (void)size;
    if (round->images++ > 0 && btt_patching.what != BTT_PATCH_LIBRARIES)
        return 1;
    for (patched = btt_patched; patched < btt_patched + btt_patched_count; patched++) {
        if (patched->module.size && patched->module.start == module.start) {
            if (patched->module.checksum == module.checksum &&
                (!patched->stubs || memcmp(patched->door, &patched->door_bytes, sizeof patched->door_bytes) == 0))
                return 0;
            btt_drop_patched(patched);
        }
        if (!patched->module.size)
            unused = patched;
    }
    if (!unused && btt_patched_count < BTT_MAX_MODULES)
        unused = &btt_patched[btt_patched_count++];
    if (unused && module.size && (uintptr_t)btt_patched - module.start >= module.size) {
        unused->module = module;
        btt_patch_image(image, unused, round, id, id_size);
    }
    return 0;
}

BT_PRIVATE int btt_holds_address(struct dl_phdr_info *image, size_t size, void *address)
{
    size_t i;

    (void)size;
    for (i = 0; i < image->dlpi_phnum; i++) {
        if (image->dlpi_phdr[i].p_type == PT_LOAD)
            return image->dlpi_addr + image->dlpi_phdr[i].p_vaddr == *(uintptr_t *)address;
    }
    return 0;
}

/* It is called for the first image only, to hold the loader's lock. That lets a thread take it again. */
BT_PRIVATE int btt_drop_unloaded(struct dl_phdr_info *image, size_t size, void *data)
{
    struct btt_patched *patched;

    (void)image, (void)size, (void)data;
    for (patched = btt_patched; patched < btt_patched + btt_patched_count; patched++) {
        if (patched->module.size && !btt_each_image(btt_holds_address, &patched->module.start))
            btt_drop_patched(patched);
    }
    return 1;
}

BT_PRIVATE void btt_release_stubs(void)
{
    struct btt_critical section;

    if (btt_patching.what == BTT_PATCH_LIBRARIES && !btt_self()->critical) {
        btt_enter_critical(&section);
        btt_each_image(btt_drop_unloaded, NULL);
        btt_leave_critical(&section);
    }
}

BTT_COLD int btt_any_image_has_hooks(void)
{
    const struct link_map *image;

    for (image = _r_debug.r_map; image; image = image->l_next) {
        if (image->l_ld != _DYNAMIC && btt_names_hooks(image))
            return 1;
    }
    return 0;
}

BTT_COLD void btt_patch_new_images(void)
{
    struct btt_round round = {NULL, 0, 0};

    if (btt_start.state == BTT_UNREAD)
        btt_read_environment();
    round.flags = btt_patching.has_begun ? BTT_ABOUT_LATECOMER : 0;
    btt_patching.has_begun = 1;
    if (btt_start.state == BTT_UNWANTED || btt_start.path || !btt_hooks_are_ours())
        return;
    /* The recorder waits for those who have its arena, so one who patches nothing must not keep it. */
    if (!(round.arena = btt.arena ? btt.arena : btt_attach_arena(btt_start.arena_id)))
        return;
    if ((btt_patching.what = round.arena->patching) != BTT_PATCH_NOTHING) {
        if (!round.flags && btt_any_image_has_hooks())
            round.flags = BTT_AMONG_HOOKS;
        btt_each_image(btt_consider_image, &round);
    }
    if (round.arena != btt.arena)
        shmdt(round.arena);
}

BT_PRIVATE void btt_before_constructors(void)
{
    struct btt_critical section;

    if (!environ || (btt_patching.has_begun && btt_patching.what != BTT_PATCH_LIBRARIES) || btt_self()->critical)
        return;
    btt_enter_critical(&section);
    if (!btt_libc.each_image)
        btt_find_libc_functions();
    btt_patch_new_images();
    btt_leave_critical(&section);
}

/* The start-up code that the linker gives every image calls this, for the sake of gprof, before the image's
 * constructors. So it runs before any of the program's code does, and inside each dlopen. */
BT_PUBLIC void __gmon_start__(void) { btt_before_constructors(); }

/* A program that is built for gprof has a function of that name itself. */
__attribute__((constructor)) BT_PRIVATE void btt_patch_at_last(void)
{
    if (!btt_patching.has_begun)
        btt_before_constructors();
}
