#include "go_asm.h"
#include "textflag.h"

DATA ·inboxHandler(SB)/4, $toInbox<>(SB)
GLOBL ·inboxHandler(SB), NOPTR, $4

// void toInbox(int signal, siginfo_t *info, void *context), as the kernel calls it.
TEXT toInbox<>(SB), NOSPLIT|NOFRAME, $0
	MOVL ·inboxPipe(SB), BX
	MOVL 8(SP), CX
	MOVL $const_recordSize, DX
	MOVL $4, AX // write
	INT  $0x80
	RET
