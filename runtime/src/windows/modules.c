/* ---- Finding the loaded images, from the loader's list and without its lock ---- */

#define BT_MAX_MODULES 4096

typedef struct {
    uintptr_t head, link; /* the list's, and the current LDR_DATA_TABLE_ENTRY */
    uintptr_t base;
    size_t count;
    char name[3 * MAX_PATH];
} bt_module_list;

#define BT_HEADERS(base) ((const IMAGE_NT_HEADERS *)((base) + (uintptr_t)((const IMAGE_DOS_HEADER *)(base))->e_lfanew))

BT_PRIVATE void bt_start_list(bt_module_list *list)
{
    uintptr_t loader = BT_WORD_AT(bt_teb(BT_TEB_PEB) + 3 * BT_WORD);
    list->head = list->link = loader + 8 + BT_WORD;
    list->count = 0;
}

/* Moves to the next module. The program is the first. */
BT_PRIVATE int bt_next_module(bt_walk *walk, bt_module_list *list)
{
    return ++list->count < BT_MAX_MODULES && bt_fetch(walk, list->link, &list->link) && list->link != list->head &&
           bt_fetch(walk, list->link + 6 * BT_WORD, &list->base);
}

BT_PRIVATE const char *bt_listed_name(bt_walk *walk, bt_module_list *list)
{
    uintptr_t size, text;
    int length;
    if (!bt_fetch(walk, list->link + 9 * BT_WORD, &size) || !bt_fetch(walk, list->link + 10 * BT_WORD, &text))
        return "?";
    /* Of a long path, the end says most. */
    if ((size &= 0xfffe) >= 2 * MAX_PATH) {
        text += size - 2 * (MAX_PATH - 1);
        size = 2 * (MAX_PATH - 1);
    }
    if (!bt_readable(walk, text, size))
        return "?";
    length = WideCharToMultiByte(CP_UTF8, 0, (const WCHAR *)text, (int)size / 2, list->name, sizeof list->name - 1, NULL, NULL);
    list->name[length] = 0;
    return list->name;
}

/* Returns the program's path. It lives as long as the list. */
BT_PRIVATE const char *bt_program_name(bt_module_list *list)
{
    bt_walk walk;
    bt_start_walk(&walk, 1);
    bt_start_list(list);
    return bt_next_module(&walk, list) ? bt_listed_name(&walk, list) : "program";
}

BT_PRIVATE void bt_put_program(bt_text *text)
{
    bt_module_list list;
    bt_put_name(text, bt_program_name(&list));
}

/* Sets a module's base and bias, and returns the end of its image: 0 if there is no PE header. */
BT_PRIVATE uintptr_t bt_open_module(bt_walk *walk, uintptr_t base, bt_module *module)
{
    const IMAGE_NT_HEADERS *headers;
    if (base % BT_PAGE != 0 || !bt_page_readable(walk, base) || BT_U16_AT(base) != IMAGE_DOS_SIGNATURE ||
        (uintptr_t)(headers = BT_HEADERS(base)) - base > BT_PAGE - sizeof *headers || headers->Signature != IMAGE_NT_SIGNATURE ||
        headers->OptionalHeader.Magic != IMAGE_NT_OPTIONAL_HDR_MAGIC)
        return 0;
    memset(module, 0, sizeof *module);
    module->base = module->bias = base;
    return base + headers->OptionalHeader.SizeOfImage;
}

BT_PRIVATE int bt_find_module(bt_walk *walk, uintptr_t address)
{
    const IMAGE_SECTION_HEADER *section, *end;
    const IMAGE_DATA_DIRECTORY *functions;
    MEMORY_BASIC_INFORMATION info;
    bt_module module;
    if (VirtualQuery((void *)address, &info, sizeof info) == 0 || info.Type != MEM_IMAGE ||
        bt_open_module(walk, (uintptr_t)info.AllocationBase, &module) == 0)
        return 0;
    section = IMAGE_FIRST_SECTION(BT_HEADERS(module.base));
    for (end = section + BT_HEADERS(module.base)->FileHeader.NumberOfSections; section < end; section++) {
        uintptr_t start = module.base + section->VirtualAddress, size = section->Misc.VirtualSize;
        if (!(section->Characteristics & IMAGE_SCN_MEM_READ))
            continue;
        if (section->Characteristics & IMAGE_SCN_MEM_EXECUTE && address - start < size) {
            module.code = start;
            module.code_size = size;
        }
        /* MinGW's .eh_frame has too long a name for the header, so know it by its first CIE. */
        if (BT_TABLES == BT_EH_FRAME && (section->Name[0] == '/' || section->Name[1] == 'e') && size > 16 && bt_readable(walk, start, 16) &&
            BT_U32_AT(start + 4) == 0 && BT_U16_AT(start + 8) == ('z' << 8 | 1)) {
            module.frames = start;
            module.frames_end = start + size;
        }
    }
    if (module.code_size == 0)
        return 0;
    functions = &BT_HEADERS(module.base)->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_EXCEPTION];
    module.index = (const int32_t *)(module.base + functions->VirtualAddress);
    module.index_count = BT_TABLES == BT_PDATA ? functions->Size / 12 : 0;
    walk->module = module;
    return 1;
}

/* Returns the address of the RSDS record of the walk's module, or 0. */
BT_PRIVATE uintptr_t bt_codeview(bt_walk *walk, size_t *size)
{
    const uint32_t rsds = 0x53445352, least_size = 24;
    uintptr_t base = walk->module.base;
    const IMAGE_DATA_DIRECTORY *directory = &BT_HEADERS(base)->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_DEBUG];
    const IMAGE_DEBUG_DIRECTORY *entry = (const IMAGE_DEBUG_DIRECTORY *)(base + directory->VirtualAddress);
    size_t left = directory->Size / sizeof *entry;
    for (; left > 0 && bt_readable(walk, (uintptr_t)entry, sizeof *entry); left--, entry++) {
        uintptr_t record = base + entry->AddressOfRawData;
        *size = entry->SizeOfData;
        if (entry->Type == IMAGE_DEBUG_TYPE_CODEVIEW && *size >= least_size && *size <= BT_PAGE && bt_readable(walk, record, *size) &&
            BT_U32_AT(record) == rsds)
            return record;
    }
    *size = 0;
    return 0;
}

/* Returns the GUID and age of the walk's module. */
BT_PRIVATE const uint8_t *bt_module_id(bt_walk *walk, size_t *size)
{
    uintptr_t record = bt_codeview(walk, size);
    *size = record != 0 ? 20 : 0;
    return (const uint8_t *)(record + 4);
}

/* Reports whether a module is one of which nobody has a MAP file. */
BT_PRIVATE int bt_is_system_module(const bt_module *module, const char *path)
{
    (void)module;
    return strstr(path, "ystem32\\") != NULL || strstr(path, "SYSTEM32\\") != NULL;
}

/* Writes a module's time stamp, and where its code ends. */
BT_PRIVATE void bt_put_parts(bt_text *text, const bt_module *module)
{
    bt_put_hex(text, " stamp=", BT_HEADERS(module->base)->FileHeader.TimeDateStamp);
    bt_put_hex(text, " end=", module->code + module->code_size - module->base);
}
