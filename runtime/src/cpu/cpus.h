/* ---- The CPUs: a file and a row for each. contract.h says what the file holds. ---- */

#if (defined(__x86_64__) && !defined(__ILP32__)) || defined(_M_X64) || defined(__i386__) || defined(_M_IX86)
#include "x86.c"
#elif defined(__ARMEL__) && defined(__ARM_EABI__)
#include "arm.c"
#elif defined(__AARCH64EL__) && !defined(_WIN32)
#include "arm64.c"
#else
#error "backtrail supports little-endian x86, x86-64, ARM EABI and AArch64"
#endif
