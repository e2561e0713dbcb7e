/* ---- Which hooks the loader binds a library to ----
 *
 * Most libraries get the first definition in the process, which is ours. These are the exceptions. */

#define BTT_HOOK_PREFIX "__cyg_profile_func_"

typedef void btt_hook(void *function, void *call_site);

BT_EXTERN_C btt_hook __cyg_profile_func_enter, __cyg_profile_func_exit;

/* This copy of the hook, even if the loader has given its name to another. */
static btt_hook btt_own_enter __attribute__((alias(BTT_HOOK_PREFIX "enter")));

BTT_COLD int btt_hooks_are_ours(void)
{
    btt_hook *volatile bound = __cyg_profile_func_enter;

    return bound == btt_own_enter;
}

#if defined(__GLIBC__) && !defined(__UCLIBC__)

/* Returns an entry of a dynamic section, or 0. */
BTT_COLD uintptr_t btt_dynamic(const struct link_map *image, intptr_t tag)
{
    const ElfW(Dyn) *entry = image->l_ld;

    while (entry && entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry ? entry->d_un.d_val : 0;
}

/* The loader relocates such entries in place, unless the section is read-only. */
BTT_COLD const char *btt_dynamic_table(const struct link_map *image, intptr_t tag)
{
    uintptr_t address = btt_dynamic(image, tag);

    return (const char *)(address < image->l_addr ? address + image->l_addr : address);
}

BTT_COLD int btt_is_libc(const char *path) { return strstr(path, "/libc.so.") != NULL; }

/* A library that is opened with RTLD_DEEPBIND looks in glibc first, and finds empty hooks
 * there. So their entries in glibc's symbol table are made to point at ours. */
BTT_COLD void btt_replace_libc_hooks(void)
{
    const struct link_map *libc = _r_debug.r_map;
    const ElfW(Sym) *symbol;
    const char *names;
    int memory, left = 2;

    while (libc && !btt_is_libc(libc->l_name))
        libc = libc->l_next;
    /* This file writes to read-only pages, and leaves their protection as it is. */
    if (!libc || (memory = open("/proc/self/mem", O_WRONLY | O_CLOEXEC)) < 0)
        return;
    symbol = (const ElfW(Sym) *)(const void *)btt_dynamic_table(libc, DT_SYMTAB);
    names = btt_dynamic_table(libc, DT_STRTAB);
    for (; left > 0 && (const char *)(symbol + 1) <= names; symbol++) {
        const char *name = names + symbol->st_name;
        int is_enter = strcmp(name, BTT_HOOK_PREFIX "enter") == 0;

        if (is_enter || strcmp(name, BTT_HOOK_PREFIX "exit") == 0) {
            uintptr_t value = (uintptr_t)(is_enter ? __cyg_profile_func_enter : __cyg_profile_func_exit) - libc->l_addr;

            left = pwrite64(memory, &value, sizeof value, (off64_t)(uintptr_t)&symbol->st_value) > 0 ? left - 1 : 0;
        }
    }
    close(memory);
}

/* Says that the calls in a file are missing. */
BTT_COLD void btt_define_gap(const char *path, const char *why)
{
    uint8_t *to = btt_put_bytes(btt_put_number(btt_definition, (uint64_t)getpid()), path, strnlen(path, BTT_PATH_MAX));

    if (!btt.arena)
        btt.header->version = BT_LITTLE32(BTT_VERSION_WITH_GAPS);
    btt_flag(BTT_FLAG_GAPS);
    btt_define(BTT_DEFINE_GAP, btt_put_bytes(to, why, strlen(why)));
}

/* The loader's list of libraries. From version 2 on, it leads to one for each namespace of dlmopen. */
struct btt_namespace {
    struct r_debug list;
    const struct btt_namespace *next;
};

BTT_COLD const struct btt_namespace *btt_other_namespaces(void)
{
    /* _r_debug may be the program's copy, which the loader does not keep up to date. */
    const ElfW(Dyn) *entry = _r_debug.r_map ? _r_debug.r_map->l_ld : NULL;
    const struct btt_namespace *first = NULL;

    for (; entry && entry->d_tag != DT_NULL && !first; entry++)
        first = BT_DEBUG_SLOT(entry) ? *(const struct btt_namespace *const *)BT_DEBUG_SLOT(entry) : NULL;
    return first && first->list.r_version >= 2 ? first->next : NULL;
}

/* Reports whether an image, other than the C library, calls the hooks or defines them. */
BTT_COLD int btt_names_hooks(const struct link_map *image)
{
    return !btt_is_libc(image->l_name) &&
           memmem(btt_dynamic_table(image, DT_STRTAB), btt_dynamic(image, DT_STRSZ), BTT_HOOK_PREFIX, sizeof BTT_HOOK_PREFIX - 1);
}

/* Each namespace has a C library of its own, and nothing preloaded. This needs the loader's lock and ours. */
BTT_COLD void btt_define_unreached_libraries(void)
{
    const struct btt_namespace *space;
    const struct link_map *image;

    for (space = btt_other_namespaces(); space; space = space->next) {
        for (image = space->list.r_map; image; image = image->l_next) {
            if (btt_names_hooks(image))
                btt_define_gap(image->l_name, "was loaded with dlmopen, so its calls are missing");
        }
    }
}

#else

BT_PRIVATE void btt_replace_libc_hooks(void) {}
BT_PRIVATE const void *btt_other_namespaces(void) { return NULL; }
BT_PRIVATE void btt_define_unreached_libraries(void) {}

#endif

#ifdef BTT_PRELOADED

/* Being preloaded hides any hooks that one of the program's libraries has, so ours call those too. */
BTT_COLD void btt_find_next_hooks(void)
{
    void *enter = dlsym(RTLD_NEXT, BTT_HOOK_PREFIX "enter");
    Dl_info library;

    if (enter && dladdr(enter, &library) && !strstr(library.dli_fname, "/libc.so.") && !dlsym(RTLD_NEXT, "backtrail_trace_enable")) {
        btt_next_hooks.enter = (btt_hook *)enter;
        btt_next_hooks.exit = (btt_hook *)dlsym(RTLD_NEXT, BTT_HOOK_PREFIX "exit");
    }
    dlerror();
}

#define BTT_CALL_NEXT(hook, function, call_site) \
    (btt_next_hooks.hook && !btt_self()->critical ? btt_next_hooks.hook((void *)(function), (void *)(call_site)) : (void)0)

#else

BT_PRIVATE void btt_find_next_hooks(void) {}

#define BTT_CALL_NEXT(hook, function, call_site) ((void)(call_site))

#endif
