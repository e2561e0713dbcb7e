@ Only the first function has an unwind entry. The linker cannot tell that it ends.
        .syntax unified
        .text
        .global _start, __aeabi_unwind_cpp_pr0
        .type   first, %function
first:  .fnstart
        push    {r4, lr}
        .save   {r4, lr}
        bl      second
        pop     {r4, pc}
        .fnend
        .size   first, . - first

        .type   second, %function
second: push    {r4, r5, r6, lr}
        bl      third
        pop     {r4, r5, r6, pc}
        .size   second, . - second

        .type   third, %function
third:  push    {lr}
        blx     r0
        pop     {pc}
        .size   third, . - third

_start: bl      first
__aeabi_unwind_cpp_pr0 = 0
