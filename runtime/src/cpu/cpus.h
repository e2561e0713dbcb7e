/* ---- The CPUs: a file and a row for each. contract.h says what the file holds. ---- */

#if (defined(__x86_64__) && !defined(__ILP32__)) || defined(_M_X64) || defined(__i386__) || defined(_M_IX86)
#include "x86.c"
#elif defined(__ARMEL__) && defined(__ARM_EABI__)
#include "arm.c"
#elif defined(__AARCH64EL__) && !defined(_WIN32)
#include "arm64.c"
#elif defined(__riscv) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#include "riscv.c"
#elif defined(__mips__) && defined(_ABIO32) && _MIPS_SIM == _ABIO32 && !(defined(__mips_isa_rev) && __mips_isa_rev >= 6)
#include "mips.c"
#else
#error "backtrail supports x86, x86-64, little-endian ARM EABI, AArch64 and RISC-V, and MIPS o32 before Release 6"
#endif
