/* A kernel module that writes through a null pointer as it is loaded. */
#include <linux/module.h>

static volatile int sink;

static noinline volatile int *lookup(int key)
{
    return key > sink + 1000 ? &sink : NULL;
}

static noinline void store(int key)
{
#ifdef LONGER
    sink += key * sink;
    sink ^= key / sink;
#endif
    volatile int *p = lookup(key);

    *p = 1; /* @store */
    sink = 2;
}

static __always_inline void probe(int key)
{
    store(key); /* @probe */
    sink = 3;
}

static noinline void attach(int key)
{
    probe(key + 1); /* @attach */
    sink = 4;
}

static int __init start(void)
{
    attach(sink); /* @start */
    return sink;
}

module_init(start);
MODULE_LICENSE("Dual MIT/GPL");
