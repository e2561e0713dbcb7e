// Each argument is a way to come by a bad pointer. With a second one, it is done in another thread, and so in another arena.
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define OPAQUE __attribute__((noinline))

struct node {
    struct node *next;
    int *count;
    char name[16];
    int *total;
    void (*done)(void);
};

static void *volatile kept;
static volatile int sink;

OPAQUE void *make(size_t size) {
    void *block = calloc(1, size);
    kept = malloc(size); // so that the block is not at the top
    return block;
}
OPAQUE void release(void *block) { free(block); }
OPAQUE int through(int *pointer) { return *pointer; }
OPAQUE int count(struct node *n) { return *n->count; }
OPAQUE int total(struct node *n) { return *n->total; }
OPAQUE int finish(struct node *n) { n->done(); return sink; }

OPAQUE void destroy(struct node *n) {
    for (; n; n = n->next) release(n), sink = n->name[0];
}

// Frees a block once the thread's cache has no room for it, and some more after it.
OPAQUE struct node *overflow(size_t size) {
    void *blocks[12];
    for (int i = 0; i < 12; i++) blocks[i] = make(size);
    for (int i = 0; i < 12; i++) release(blocks[i]);
    return blocks[9];
}

static void *fail(void *way) {
    struct node *n = make(sizeof *n);
    if (!strcmp(way, "tcache")) release(n), sink = total(n);
    if (!strcmp(way, "key")) release(n), sink = count(n);
    if (!strcmp(way, "passed")) release(n), sink = through(n->count) + n->name[0];
    if (!strcmp(way, "list")) destroy(n);
    if (!strcmp(way, "member")) release(n), n = n->next, sink = through((int *)n->name) + (int)(intptr_t)n;
    if (!strcmp(way, "call")) release(n), finish(n);
    if (!strcmp(way, "fast")) sink = total(overflow(sizeof *n));
    if (!strcmp(way, "small")) sink = total(overflow(400));
    if (!strcmp(way, "large")) n = make(5000), release(n), sink = total(n + 20);
    if (!strcmp(way, "live")) overflow(sizeof *n), sink = total(n);
    if (!strcmp(way, "reused")) release(n), sink = total(malloc(sizeof *n));
    if (!strcmp(way, "text")) memcpy(kept = n->name, "a name that is far too long", 28), sink = total(n);
    if (!strcmp(way, "fill")) memset(n, 0xdd, sizeof *n), sink = total(n);
    if (!strcmp(way, "wild")) n->total = (int *)(uintptr_t)0x11c0ffe0, sink = total(n);
    if (!strcmp(way, "past")) {
        char *pages = mmap(NULL, 3 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        munmap(pages + (1 << 16), 1 << 16);
        for (int *at = (int *)pages;; at++) sink = through(at);
    }
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t thread;
    if (argc == 2) return fail(argv[1]) != NULL;
    pthread_create(&thread, NULL, fail, argv[1]);
    return pthread_join(thread, NULL);
}
