/* Assembly for x86-64 that a careless patch would break. */
#include <stdio.h>

#define FUNCTION(name, body) \
    ".text\n.globl " name "\n.type " name ", @function\n" name ":\n.cfi_startproc\n" body ".cfi_endproc\n.size " name ", . - " name "\n"

int tiny(int), entered(int), enters(int), holds_data(int), skips_prefix(int *), counts_down(int), by_offset(int), cramped(int), no_table(int);

__asm__(
    FUNCTION("tiny", "mov %edi, %eax\nret\n")
    /* The next jumps to the second instruction of this one. */
    FUNCTION("entered", "inc %edi\n.Lsecond: lea 100(%rdi), %eax\nadd $1000, %eax\nret\n")
    FUNCTION("enters", "add $1000, %edi\njmp .Lsecond\n")
    FUNCTION("holds_data", "mov .Ldata(%rip), %eax\nadd %edi, %eax\nret\n.Ldata: .long 0xc3c3c3c3\n")
    FUNCTION("skips_prefix", "cmpl $0, (%rdi)\nje 1f\nlock\n1: incl (%rdi)\nmov (%rdi), %eax\nret\n")
    FUNCTION("counts_down", "1: dec %edi\njg 1b\nlea 7(%rdi), %eax\nret\n")
    FUNCTION("by_offset", "lea 1f(%rip), %rax\nmov %edi, %edi\nadd %rdi, %rax\njmp *%rax\n1: inc %edi\ninc %edi\nmov %edi, %eax\nret\n")
    /* It returns straight after a call, with no padding after. */
    FUNCTION("cramped", "add $1000, %edi\ncall counts_down\nret\n")
    ".globl no_table\n.type no_table, @function\nno_table: lea 1000(%rdi), %eax\nret\n.size no_table, . - no_table\n");

int after_cramped(int a) { return a + 1; }

int main(void)
{
    int zero = 0, one = 1;

    printf("%d ", tiny(1));
    printf("%d ", entered(2));
    printf("%d %d ", enters(3), holds_data(4));
    printf("%d %d %d ", skips_prefix(&zero), skips_prefix(&one), counts_down(50));
    printf("%d %d %d %d ", by_offset(0), by_offset(2), by_offset(4), no_table(1));
    printf("%d\n", after_cramped(cramped(5)));
    return 0;
}
