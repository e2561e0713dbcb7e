/* ---- What every part needs ---- */

#ifndef _GNU_SOURCE
#define _GNU_SOURCE 1
#endif
/* The checked wrappers would add calls that are not async-signal-safe. */
#undef _FORTIFY_SOURCE

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifndef _WIN32
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#endif

#include "backtrail.h"

/* BT_PRIVATE starts every function of ours, and BT_PUBLIC every one that is
 * exported. The program's own flags must not instrument them: the hooks would
 * recurse, and a sanitizer would object to reading other functions' frames. */
#if defined(__clang__)
#define BT_PLAIN __attribute__((no_instrument_function, no_sanitize("address", "thread", "memory", "undefined")))
#elif defined(__GNUC__) && __GNUC__ >= 5
#define BT_PLAIN __attribute__((no_instrument_function, no_sanitize_address, no_sanitize_thread, no_sanitize_undefined))
#elif defined(__GNUC__)
#define BT_PLAIN __attribute__((no_instrument_function))
#else
#define BT_PLAIN
#endif

#ifdef __cplusplus
#define BT_EXTERN_C extern "C"
#else
#define BT_EXTERN_C
#endif

#define BT_PRIVATE static BT_PLAIN
#if defined(__GNUC__) && !defined(_WIN32)
#define BT_PUBLIC BT_EXTERN_C BT_PLAIN __attribute__((visibility("default")))
#else
#define BT_PUBLIC BT_EXTERN_C BT_PLAIN
#endif

#ifdef __GNUC__
#define BT_NOINLINE __attribute__((noinline))
#else
#define BT_NOINLINE __declspec(noinline)
#endif

#define BT_COUNT(array) (sizeof(array) / sizeof((array)[0]))
