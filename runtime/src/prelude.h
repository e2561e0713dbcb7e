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

#ifdef _WIN32
#include <windows.h>

#include <io.h>
#include <signal.h>
#include <time.h>
#else
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#if defined(__UCLIBC__) && !defined(__UCLIBC_HAS_THREADS__)
#define BT_THREADS 0
#else
#define BT_THREADS 1
#include <pthread.h>
#endif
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

#ifdef __GNUC__
#define BT_NOINLINE __attribute__((noinline))
#define BT_INLINE static BT_PLAIN __inline__ __attribute__((always_inline, unused))
#else
#define BT_NOINLINE __declspec(noinline)
#define BT_INLINE static __forceinline
#endif

#include "cpu/contract.h"

/* Unless the CPU asks for small code, a debug build keeps its speed. */
#if defined(__clang__) && defined(BT_COMPACT)
#define BT_TUNED __attribute__((minsize)) BT_COMPACT_ATTRIBUTES
#elif defined(__clang__) || !defined(__GNUC__) || __GNUC__ < 6
#define BT_TUNED
#elif defined(BT_COMPACT)
/* Without these passes, GCC 12's code is 4% smaller still. */
#define BT_TUNED \
    __attribute__((optimize("Os", "no-move-loop-invariants", "no-expensive-optimizations", "no-jump-tables", "no-shrink-wrap", \
                            "no-guess-branch-probability"))) BT_COMPACT_ATTRIBUTES
#elif !defined(__OPTIMIZE__)
#define BT_TUNED __attribute__((optimize("O2")))
#else
#define BT_TUNED
#endif

#define BT_PRIVATE static BT_PLAIN BT_TUNED
#if defined(__GNUC__) && !defined(_WIN32)
#define BT_PUBLIC BT_EXTERN_C BT_PLAIN __attribute__((visibility("default")))
#else
#define BT_PUBLIC BT_EXTERN_C BT_PLAIN
#endif

/* Turns a number into little-endian order, which traces have on every CPU, or back. */
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#define BT_BIG_ENDIAN 1
#define BT_LITTLE32(number) __builtin_bswap32(number)
#define BT_LITTLE16(number) ((uint16_t)((number) << 8 | (number) >> 8))
#else
#define BT_BIG_ENDIAN 0
#define BT_LITTLE32(number) (number)
#define BT_LITTLE16(number) (number)
#endif

#define BT_COUNT(array) (sizeof(array) / sizeof((array)[0]))
