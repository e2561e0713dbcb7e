/* A null write, four calls deep. `make demo` builds it and explains its crash. */
#include <stddef.h>
#include <stdio.h>
#include <string.h>

struct entry {
    const char *key;
    int hits;
};

static struct entry table[] = {{"/", 0}, {"/about", 0}};

static struct entry *find(const char *key)
{
    for (size_t i = 0; i < sizeof table / sizeof *table; i++)
        if (strcmp(table[i].key, key) == 0)
            return &table[i];
    return NULL;
}

static void store(struct entry *entry, int hits)
{
    entry->hits = hits;
}

static void record(const char *path, int hits)
{
    store(find(path), hits);
}

static void handle(int request, const char *path)
{
    printf("request %d: %s\n", request, path);
    record(path, request);
}

int main(void)
{
    handle(1, "/about");
    handle(2, "/missing");
    return 0;
}
