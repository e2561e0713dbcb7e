package arm

import "github.com/backtrail/backtrail/internal/cpu"

// The numbers are those of the kernel's arch/arm/tools/syscall.tbl, for the EABI.
var tracing = cpu.Tracing{
	SetSize: 72, FirstArgumentWord: 17,
	CallInstructions: []string{cpu.Standard: "\x00\x00\x00\xef", cpu.Compact: "\x00\xdf"},
	CallArguments:    [6]cpu.Register{0, 1, 2, 3, 4, 5},
	CallNames: []string{
		3: "read", 4: "write", 11: "execve", 26: "ptrace", 54: "ioctl", 145: "readv", 146: "writev",
		177: "rt_sigtimedwait", 187: "sendfile", 239: "sendfile64", 245: "io_getevents", 252: "epoll_wait",
		283: "connect", 285: "accept", 289: "send", 290: "sendto", 291: "recv", 292: "recvfrom", 296: "sendmsg",
		297: "recvmsg", 298: "semop", 312: "semtimedop", 340: "splice", 346: "epoll_pwait", 365: "recvmmsg",
		366: "accept4", 374: "sendmmsg", 384: "getrandom", 391: "copy_file_range", 417: "recvmmsg_time64",
		420: "semtimedop_time64", 421: "rt_sigtimedwait_time64", 426: "io_uring_enter", 441: "epoll_pwait2",
	},
	// These are the undefined instructions for which Linux sends SIGTRAP.
	Breaks: [][]string{cpu.Standard: {"\xf0\x01\xf0\xe7"}, cpu.Compact: {"\x01\xde", "\xf0\xf7\x00\xa0"}},
}
