package x86

import "github.com/backtrail/backtrail/internal/cpu"

// The numbers are those of the kernel's arch/x86/entry/syscalls.
var longTracing = cpu.Tracing{
	SetSize: 216, NumberWord: 15,
	CallInstructions: []string{"\x0f\x05"},
	CallArguments:    [6]cpu.Register{rdi, rsi, rdx, r10, r8, r9},
	CallNames: []string{
		0: "read", 1: "write", 16: "ioctl", 19: "readv", 20: "writev", 40: "sendfile", 42: "connect", 43: "accept",
		44: "sendto", 45: "recvfrom", 46: "sendmsg", 47: "recvmsg", 59: "execve", 65: "semop", 101: "ptrace",
		128: "rt_sigtimedwait", 208: "io_getevents", 220: "semtimedop", 232: "epoll_wait", 275: "splice",
		281: "epoll_pwait", 288: "accept4", 299: "recvmmsg", 307: "sendmmsg", 318: "getrandom", 326: "copy_file_range",
		426: "io_uring_enter", 441: "epoll_pwait2",
	},
	Breakpoint:  int3,
	ContextSize: 1232, ContextFlags: 0x10000b, ReturnsZero: returnsZero, WOW64: I386,
}

var legacyTracing = cpu.Tracing{
	SetSize: 68, NumberWord: 11,
	// After sysenter or syscall in the vdso, the kernel returns as if from this one.
	CallInstructions: []string{"\xcd\x80"},
	CallArguments:    [6]cpu.Register{ebx, ecx, edx, esi, edi, ebp},
	CallNames: []string{
		3: "read", 4: "write", 11: "execve", 26: "ptrace", 54: "ioctl", 102: "socketcall", 117: "ipc", 145: "readv",
		146: "writev", 177: "rt_sigtimedwait", 187: "sendfile", 239: "sendfile64", 247: "io_getevents",
		256: "epoll_wait", 313: "splice", 319: "epoll_pwait", 337: "recvmmsg", 345: "sendmmsg", 355: "getrandom",
		362: "connect", 364: "accept4", 369: "sendto", 370: "sendmsg", 371: "recvfrom", 372: "recvmsg",
		377: "copy_file_range", 417: "recvmmsg_time64", 420: "semtimedop_time64", 421: "rt_sigtimedwait_time64",
		426: "io_uring_enter", 441: "epoll_pwait2",
	},
	Breakpoint:  int3,
	ContextSize: 716, ContextFlags: 0x10023, ReturnsZero: returnsZero,
}

const (
	int3        = 0xcc
	returnsZero = "\x31\xc0\xc3" // xor eax, eax; ret
)
