/* Each case faults through one pointer. The comment after its name is what the cause must call it. */
#include <stdlib.h>
#include <string.h>

#define CASE __attribute__((noinline)) int

struct node { long key; struct node *next; int (*visit)(int); int cells[8]; };

struct node *volatile hidden;
struct node *global;
volatile int two = 2;

CASE argument(char *other, char *p) // p
{
    *p = 'd';
    return other != 0;
}

CASE member(struct node *list) // list->next
{
    return list->next->key;
}

CASE indexed(struct node *table, int i) // table
{
    return table->cells[i];
}

CASE callback(struct node *node) // node->visit
{
    return node->visit(1) + 1;
}

CASE wild(long *where) // where
{
    return *where;
}

CASE nameless(char *innocent) //
{
    *(volatile long *)(size_t)(two * 4) = 1;
    return innocent != 0;
}

int main(int argc, char **argv)
{
    struct node *null = hidden, *node = calloc(1, sizeof *node);
    const char *name = argv[argc - 1];
    hidden = node;
    node = hidden;
    int result = !strcmp(name, "argument") ? argument((char *)null, (char *)global)
        : !strcmp(name, "member") ? member(node)
        : !strcmp(name, "indexed") ? indexed(null, two)
        : !strcmp(name, "callback") ? callback(node)
        : !strcmp(name, "wild") ? wild((long *)((char *)null + 0x10203040))
        : nameless((char *)null);
    return result + 1;
}
