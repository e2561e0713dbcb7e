package x86

import "github.com/backtrail/backtrail/internal/cpu"

// The numbers are those of the kernel's arch/x86/entry/syscalls.
var longTracing = cpu.Tracing{
	SetSize: 216, NumberWord: 15,
	CallInstructions: []string{"\x0f\x05"},
	CallArguments:    [6]cpu.Register{rdi, rsi, rdx, r10, r8, r9},
	Hooks:            longHooks,
	Patching:         longPatching,
	CallNames: []string{
		0: "read", 1: "write", 2: "open", 7: "poll", 16: "ioctl", 17: "pread64", 18: "pwrite64", 19: "readv", 20: "writev",
		23: "select", 34: "pause", 35: "nanosleep", 40: "sendfile", 42: "connect", 43: "accept", 44: "sendto",
		45: "recvfrom", 46: "sendmsg", 47: "recvmsg", 59: "execve", 61: "wait4", 65: "semop", 69: "msgsnd", 70: "msgrcv",
		72: "fcntl", 73: "flock", 74: "fsync", 75: "fdatasync", 101: "ptrace", 128: "rt_sigtimedwait", 130: "rt_sigsuspend",
		202: "futex", 208: "io_getevents", 219: "restart_syscall", 220: "semtimedop", 230: "clock_nanosleep",
		232: "epoll_wait", 242: "mq_timedsend", 243: "mq_timedreceive", 247: "waitid", 257: "openat", 270: "pselect6",
		271: "ppoll", 275: "splice", 281: "epoll_pwait", 288: "accept4", 299: "recvmmsg", 307: "sendmmsg", 318: "getrandom",
		326: "copy_file_range", 426: "io_uring_enter", 441: "epoll_pwait2",
		// These end a process.
		62: "kill", 200: "tkill", 234: "tgkill", 231: "exit_group",
	},
	Breakpoint:  int3,
	ContextSize: 1232, ContextFlags: 0x10000b, ReturnsZero: returnsZero, WOW64: I386,
}

var legacyTracing = cpu.Tracing{
	SetSize: 68, NumberWord: 11,
	// After sysenter or syscall in the vdso, the kernel returns as if from this one.
	CallInstructions: []string{"\xcd\x80"},
	CallArguments:    [6]cpu.Register{ebx, ecx, edx, esi, edi, ebp},
	Hooks:            legacyHooks,
	CallNames: []string{
		0: "restart_syscall", 3: "read", 4: "write", 5: "open", 7: "waitpid", 11: "execve", 26: "ptrace", 29: "pause",
		54: "ioctl", 55: "fcntl", 102: "socketcall", 114: "wait4", 117: "ipc", 118: "fsync", 142: "_newselect", 143: "flock",
		145: "readv", 146: "writev", 148: "fdatasync", 162: "nanosleep", 168: "poll", 177: "rt_sigtimedwait",
		179: "rt_sigsuspend", 180: "pread64", 181: "pwrite64", 187: "sendfile", 221: "fcntl64", 239: "sendfile64",
		240: "futex", 247: "io_getevents", 256: "epoll_wait", 267: "clock_nanosleep", 279: "mq_timedsend",
		280: "mq_timedreceive", 284: "waitid", 295: "openat", 308: "pselect6", 309: "ppoll", 313: "splice",
		319: "epoll_pwait", 337: "recvmmsg", 345: "sendmmsg", 355: "getrandom", 362: "connect", 364: "accept4",
		369: "sendto", 370: "sendmsg", 371: "recvfrom", 372: "recvmsg", 377: "copy_file_range", 400: "msgsnd", 401: "msgrcv",
		407: "clock_nanosleep_time64", 413: "pselect6_time64", 414: "ppoll_time64", 417: "recvmmsg_time64",
		420: "semtimedop_time64", 421: "rt_sigtimedwait_time64", 422: "futex_time64", 426: "io_uring_enter",
		441: "epoll_pwait2",
		// These end a process.
		37: "kill", 238: "tkill", 270: "tgkill", 252: "exit_group",
	},
	Breakpoint:  int3,
	ContextSize: 716, ContextFlags: 0x10023, ReturnsZero: returnsZero,
}

const (
	int3        = 0xcc
	returnsZero = "\x31\xc0\xc3" // xor eax, eax; ret
)
