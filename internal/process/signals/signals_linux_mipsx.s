//go:build linux && (mips || mipsle)

#include "go_asm.h"
#include "textflag.h"

DATA ·inboxHandler(SB)/4, $toInbox<>(SB)
GLOBL ·inboxHandler(SB), NOPTR, $4

// void toInbox(int signal, siginfo_t *info, void *context), as the kernel calls it.
TEXT toInbox<>(SB), NOSPLIT|NOFRAME, $0
	MOVW ·inboxPipe(SB), R4
	MOVW $const_recordSize, R6
	MOVW $4004, R2 // write; R5 holds info already
	SYSCALL
	RET
