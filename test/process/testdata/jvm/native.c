/* The native methods of Crash.java. */
#include <stdint.h>
#include <stdlib.h>

void Java_Crash_store(void *env, void *class, int64_t address) {
    *(volatile int *)(intptr_t)address = 1; /* @Java_Crash_store */
}

void Java_Crash_giveUp(void *env, void *class) {
    abort(); /* @Java_Crash_giveUp */
}
