#include "go_asm.h"
#include "textflag.h"

DATA ·inboxHandler(SB)/8, $toInbox<>(SB)
GLOBL ·inboxHandler(SB), NOPTR, $8

// void toInbox(int signal, siginfo_t *info, void *context), as the kernel calls it.
TEXT toInbox<>(SB), NOSPLIT|NOFRAME, $0
	MOVL ·inboxPipe(SB), DI
	MOVL $const_recordSize, DX
	MOVL $1, AX // write; SI holds info already
	SYSCALL
	RET
