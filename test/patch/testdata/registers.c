/* Calls a function that changes nothing, with a value in every register, and prints those that have changed.
 * The first call takes the hooks' slow way, and the second their quick one. */
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

#define FUNCTION(name, body) ".text\n.globl " name "\n.type " name ", %function\n" name ":\n.cfi_startproc\n" body ".cfi_endproc\n.size " name ", . - " name "\n"
#define EACH(list, line) ".set at, 0\n.irp r," list "\n" line "\n.set at, at + 1\n.endr\n"
#define SIXTEEN "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define THIRTY_TWO SIXTEEN ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

unsigned long before[2048] __attribute__((aligned(64))), after[2048] __attribute__((aligned(64)));
void plain(void), wide(void);

#ifdef __x86_64__

#define FLAGS 0x8d5ul
#define HAS_WIDE __builtin_cpu_supports("avx")
#define GENERAL "rax,rcx,rdx,rsi,rdi,r8,r9,r10,r11"
/* Words 0 to 8 are general registers, 9 the flags, 10 an x87 register, 11 and 12 the red zone; vectors start at 32. */
#define CHECK(name, move, vector)                                                                       \
    FUNCTION(name, EACH(SIXTEEN, move " before+256+32*at(%rip), %" vector "\\r")                        \
             "fildq before+80(%rip)\npush before+72(%rip)\npopf\n"                                      \
             "mov before+88(%rip), %rax\nmov %rax, -16(%rsp)\nmov before+96(%rip), %rax\nmov %rax, -136(%rsp)\n" \
             EACH(GENERAL, "mov before+8*at(%rip), %\\r") "call idle\n" EACH(GENERAL, "mov %\\r, after+8*at(%rip)") \
             "mov -16(%rsp), %rax\nmov %rax, after+88(%rip)\nmov -136(%rsp), %rax\nmov %rax, after+96(%rip)\n" \
             "pushf\npop after+72(%rip)\nfistpq after+80(%rip)\n"                                       \
             EACH(SIXTEEN, move " %" vector "\\r, after+256+32*at(%rip)") "ret\n")

__asm__(FUNCTION("idle", "nopl 1(%rax, %rax)\nret\n") CHECK("plain", "movups", "xmm") CHECK("wide", "vmovups", "ymm"));
#define FLAGS_AT 9

#else

#define FLAGS 0xf0000000ul
#define HAS_WIDE (getauxval(AT_HWCAP) >> 22 & 1)
#define GENERAL SIXTEEN ",16,17,18"
#define ADDRESS(of) "adrp x19, " of "\nadd x19, x19, :lo12:" of "\n"
/* Words 0 to 18 are general registers, and 19 the flags; vectors start at 32. */
#define CHECK(name, vectors)                                                                            \
    FUNCTION(name, "stp x19, x30, [sp, -80]!\nstp d8, d9, [sp, 16]\nstp d10, d11, [sp, 32]\nstp d12, d13, [sp, 48]\nstp d14, d15, [sp, 64]\n" \
             ADDRESS("before") "add x0, x19, 256\n" vectors("ldr") "ldr x0, [x19, 152]\nmsr nzcv, x0\n" \
             EACH(GENERAL, "ldr x\\r, [x19, 8 * at]") "bl idle\n" ADDRESS("after") EACH(GENERAL, "str x\\r, [x19, 8 * at]") \
             "mrs x0, nzcv\nstr x0, [x19, 152]\nadd x0, x19, 256\n" vectors("str")                      \
             "ldp d8, d9, [sp, 16]\nldp d10, d11, [sp, 32]\nldp d12, d13, [sp, 48]\nldp d14, d15, [sp, 64]\nldp x19, x30, [sp], 80\nret\n")
#define NEON(move) EACH(THIRTY_TWO, move " q\\r, [x0, 16 * at]")
#define SVE(move) EACH(THIRTY_TWO, move " z\\r, [x0, at, mul vl]") EACH(SIXTEEN, move " p\\r, [x0, -1 - at, mul vl]")
#define FAR_SVE(move) "add x0, x0, 512\n" SVE(move)

__asm__(".arch armv8.2-a+sve\n" FUNCTION("idle", "ret\n") CHECK("plain", NEON) CHECK("wide", FAR_SVE));
#define FLAGS_AT 19

#endif

int main(void)
{
    unsigned round, i;

    for (round = 0; round < 8; round++) {
        for (i = 0; i < sizeof before / sizeof *before; i++)
            before[i] = (i + round + 1) * 0x0123456789abcdeful >> 1;
        before[FLAGS_AT] = round & 1 ? FLAGS : 0;
        /* What is not stored stays alike, and what is lost does not. */
        memcpy(after, before, sizeof after);
        (round >= 4 && HAS_WIDE ? wide : plain)();
        after[FLAGS_AT] &= FLAGS;
        for (i = 0; i < sizeof before / sizeof *before; i++) {
            if (before[i] != after[i])
                printf("round %u: word %u is %#lx, not %#lx\n", round, i, after[i], before[i]);
        }
    }
    puts("done");
    return 0;
}
