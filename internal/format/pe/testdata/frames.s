# Each `expect` names the CFA, and where rbx is, before the next instruction runs.
    .intel_syntax noprefix
    .macro expect register, offset, rbx=0
    .globl expect\@.\register\().\offset\().\rbx
expect\@.\register\().\offset\().\rbx:
    .endm
    .text

    .globl main
    .seh_proc main
main:
    expect rsp, 8
    push rbx
    .seh_pushreg rbx
    expect rsp, 16, 16
    push r12
    .seh_pushreg r12
    sub rsp, 0x1008
    .seh_stackalloc 0x1008
    .seh_endprologue
    expect rsp, 4128, 16
    jmp 1f
1:  expect rsp, 4128, 16
    jmp rax
    expect rsp, 4128, 16
    add rsp, 0x1008
    expect rsp, 24, 16
    pop r12
    expect rsp, 16, 16
    pop rbx
    expect rsp, 8
    ret
    .seh_endproc

    .seh_proc with_frame
with_frame:
    push rbp
    .seh_pushreg rbp
    sub rsp, 64
    .seh_stackalloc 64
    expect rsp, 80
    lea rbp, [rsp + 32]
    .seh_setframe rbp, 32
    mov [rsp + 48], rbx
    .seh_savereg rbx, 48
    movaps [rsp], xmm6
    .seh_savexmm xmm6, 0
    .seh_endprologue
    sub rsp, rcx
    expect rbp, 48, 32
    mov rbx, [rbp + 16]
    expect rbp, 48
    lea rsp, [rbp + 32]
    expect rsp, 16
    pop rbp
    expect rsp, 8
    jmp main
    .seh_endproc

    .globl chained, huge
    .seh_proc chained
chained:
    sub rsp, 40
    .seh_stackalloc 40
    .seh_endprologue
    expect rsp, 48
    nop
    .seh_startchained
    expect rsp, 48
    mov [rsp + 48], rbx
    .seh_savereg rbx, 48
    .seh_endprologue
    expect rsp, 48, at_cfa
    nop
    .seh_endchained
    .seh_endproc

    .seh_proc huge
huge:
    sub rsp, 0x100008
    .seh_stackalloc 0x100008
    .seh_endprologue
    expect rsp, 1048592
    nop
    add rsp, 0x100008
    expect rsp, 8
    rex64 jmp [rax]
    .seh_endproc

    .globl interrupted
    .seh_proc interrupted
interrupted:
    .seh_pushframe @code
    .seh_endprologue
    nop
    nop
    .seh_endproc
