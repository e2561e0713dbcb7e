#include "go_asm.h"
#include "textflag.h"

DATA ·inboxHandler(SB)/8, $toInbox<>(SB)
GLOBL ·inboxHandler(SB), NOPTR, $8

// void toInbox(int signal, siginfo_t *info, void *context), as the kernel calls it.
TEXT toInbox<>(SB), NOSPLIT|NOFRAME, $0
	MOVW ·inboxPipe(SB), A0
	MOV  $const_recordSize, A2
	MOV  $64, A7 // write; A1 holds info already
	ECALL
	RET
