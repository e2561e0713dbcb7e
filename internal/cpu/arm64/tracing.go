package arm64

import "github.com/backtrail/backtrail/internal/cpu"

// The numbers are those of the kernel's include/uapi/asm-generic/unistd.h.
var tracing = cpu.Tracing{
	SetSize: 272, NumberNote: 0x404, // NT_ARM_SYSTEM_CALL
	CallInstructions: []string{"\x01\x00\x00\xd4"},
	CallArguments:    [6]cpu.Register{0, 1, 2, 3, 4, 5},
	CallNames: []string{
		4: "io_getevents", 22: "epoll_pwait", 29: "ioctl", 63: "read", 64: "write", 65: "readv", 66: "writev",
		71: "sendfile", 76: "splice", 117: "ptrace", 137: "rt_sigtimedwait", 192: "semtimedop", 193: "semop",
		202: "accept", 203: "connect", 206: "sendto", 207: "recvfrom", 211: "sendmsg", 212: "recvmsg", 221: "execve",
		242: "accept4", 243: "recvmmsg", 269: "sendmmsg", 278: "getrandom", 285: "copy_file_range",
		426: "io_uring_enter", 441: "epoll_pwait2",
	},
	// These are brk #0, and the brk #0xf000 of __builtin_debugtrap.
	Breaks: [][]string{{"\x00\x00\x20\xd4", "\x00\x00\x3e\xd4"}},
}
