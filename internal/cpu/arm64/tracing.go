package arm64

import "github.com/backtrail/backtrail/internal/cpu"

// The numbers are those of the kernel's include/uapi/asm-generic/unistd.h.
var tracing = cpu.Tracing{
	SetSize: 272, NumberNote: 0x404, // NT_ARM_SYSTEM_CALL
	CallInstructions: []string{"\x01\x00\x00\xd4"},
	CallArguments:    [6]cpu.Register{0, 1, 2, 3, 4, 5},
	Hooks:            hooks,
	Patching:         patching,
	CallNames: []string{
		4: "io_getevents", 22: "epoll_pwait", 25: "fcntl", 29: "ioctl", 32: "flock", 56: "openat", 63: "read", 64: "write",
		65: "readv", 66: "writev", 67: "pread64", 68: "pwrite64", 71: "sendfile", 72: "pselect6", 73: "ppoll", 76: "splice",
		82: "fsync", 83: "fdatasync", 95: "waitid", 98: "futex", 101: "nanosleep", 115: "clock_nanosleep", 117: "ptrace",
		128: "restart_syscall", 133: "rt_sigsuspend", 137: "rt_sigtimedwait", 182: "mq_timedsend", 183: "mq_timedreceive",
		188: "msgrcv", 189: "msgsnd", 192: "semtimedop", 193: "semop", 202: "accept", 203: "connect", 206: "sendto",
		207: "recvfrom", 211: "sendmsg", 212: "recvmsg", 221: "execve", 242: "accept4", 243: "recvmmsg", 260: "wait4",
		269: "sendmmsg", 278: "getrandom", 285: "copy_file_range", 426: "io_uring_enter", 441: "epoll_pwait2",
		// These end a process.
		129: "kill", 130: "tkill", 131: "tgkill", 94: "exit_group",
	},
	// These are brk #0, and the brk #0xf000 of __builtin_debugtrap.
	Breaks: [][]string{{"\x00\x00\x20\xd4", "\x00\x00\x3e\xd4"}},
}
