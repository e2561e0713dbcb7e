#include "go_asm.h"
#include "textflag.h"

DATA ·inboxHandler(SB)/8, $toInbox<>(SB)
GLOBL ·inboxHandler(SB), NOPTR, $8

// void toInbox(int signal, siginfo_t *info, void *context), as the kernel calls it.
TEXT toInbox<>(SB), NOSPLIT|NOFRAME, $0
	MOVW ·inboxPipe(SB), R0
	MOVD $const_recordSize, R2
	MOVD $64, R8 // write; R1 holds info already
	SVC
	RET
