/* ---- The table that turns a site's three addresses into a small number ----
 *
 * Hooks read it with no lock, so an entry's hook is written last, and a table
 * that has been outgrown is never unmapped.
 */

#define BTT_FIRST_SITES 1024

/* Returns the site's entry, or else the empty one where it would go. */
BT_INLINE struct btt_site *btt_probe_site(const struct btt_sites *table, uintptr_t hook, uintptr_t return_address,
                                      uintptr_t function, int *found)
{
    size_t i = (uint32_t)(hook + 8 * return_address) * 0x9e3779b1u >> 8;

    for (;; i++) {
        struct btt_site *site = &table->entries[i & table->mask];
        uintptr_t key = BTT_LOAD(site->hook);

        *found = key == hook && site->return_address == return_address && site->function == function;
        if (!BTT_RARELY(!*found) || !key)
            return site;
    }
}

/* Returns a site's entry, or NULL. */
BT_PRIVATE struct btt_site *btt_find_site(const struct btt_call *call)
{
    int found;
    struct btt_site *site = btt_probe_site(BTT_LOAD(btt.sites), call->hook, call->return_address, call->function, &found);

    return found ? site : NULL;
}

BTT_COLD void btt_insert_site(struct btt_sites *table, const struct btt_site *new_site)
{
    int found;
    struct btt_site *site = btt_probe_site(table, new_site->hook, new_site->return_address, new_site->function, &found);

    site->return_address = new_site->return_address;
    site->function = new_site->function;
    site->id = new_site->id;
    site->id_size = new_site->id_size;
    site->slot_offset = new_site->slot_offset;
    BTT_STORE(site->hook, new_site->hook);
    table->count++;
}

/* Makes room for one more site, and reports whether it could. */
BTT_COLD int btt_grow_sites(void)
{
    struct btt_sites *old = btt.sites, *table;
    size_t size = old ? 2 * (old->mask + 1) : BTT_FIRST_SITES, i;

    if (old && old->count < old->mask / 3)
        return 1;
    table = (struct btt_sites *)btt_allocate(sizeof *table + size * sizeof(struct btt_site));
    if (!table)
        return 0;
    table->mask = size - 1;
    table->entries = (struct btt_site *)(table + 1);
    for (i = 0; old && i <= old->mask; i++) {
        if (old->entries[i].function)
            btt_insert_site(table, &old->entries[i]);
    }
    BTT_STORE(btt.sites, table);
    return 1;
}

/* Forgets the sites of a library that is gone, since another may get its addresses. */
BTT_COLD void btt_forget_sites(uintptr_t start, uintptr_t size)
{
    size_t i;

    for (i = 0; i <= btt.sites->mask; i++) {
        struct btt_site *site = &btt.sites->entries[i];

        if (site->hook - start < size || site->return_address - start < size)
            site->function = 0;
    }
}
