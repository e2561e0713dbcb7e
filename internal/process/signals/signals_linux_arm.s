#include "go_asm.h"
#include "textflag.h"

DATA ·inboxHandler(SB)/4, $toInbox<>(SB)
GLOBL ·inboxHandler(SB), NOPTR, $4

// void toInbox(int signal, siginfo_t *info, void *context), as the kernel calls it.
TEXT toInbox<>(SB), NOSPLIT|NOFRAME, $0
	MOVW ·inboxPipe(SB), R0
	MOVW $const_recordSize, R2
	MOVW $4, R7 // write; R1 holds info already
	SWI  $0
	RET
