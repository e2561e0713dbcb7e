package arm

import "github.com/backtrail/backtrail/internal/cpu"

// The numbers are those of the kernel's arch/arm/tools/syscall.tbl, for the EABI.
var tracing = cpu.Tracing{
	SetSize: 72, FirstArgumentWord: 17,
	CallInstructions: []string{cpu.Standard: "\x00\x00\x00\xef", cpu.Compact: "\x00\xdf"},
	CallArguments:    [6]cpu.Register{0, 1, 2, 3, 4, 5},
	Hooks:            hooks,
	CallNames: []string{
		0: "restart_syscall", 3: "read", 4: "write", 5: "open", 11: "execve", 26: "ptrace", 29: "pause", 54: "ioctl",
		55: "fcntl", 114: "wait4", 118: "fsync", 142: "_newselect", 143: "flock", 145: "readv", 146: "writev",
		148: "fdatasync", 162: "nanosleep", 168: "poll", 177: "rt_sigtimedwait", 179: "rt_sigsuspend", 180: "pread64",
		181: "pwrite64", 187: "sendfile", 221: "fcntl64", 239: "sendfile64", 240: "futex", 245: "io_getevents",
		252: "epoll_wait", 265: "clock_nanosleep", 276: "mq_timedsend", 277: "mq_timedreceive", 280: "waitid",
		283: "connect", 285: "accept", 289: "send", 290: "sendto", 291: "recv", 292: "recvfrom", 296: "sendmsg",
		297: "recvmsg", 298: "semop", 301: "msgsnd", 302: "msgrcv", 312: "semtimedop", 322: "openat", 335: "pselect6",
		336: "ppoll", 340: "splice", 346: "epoll_pwait", 365: "recvmmsg", 366: "accept4", 374: "sendmmsg", 384: "getrandom",
		391: "copy_file_range", 407: "clock_nanosleep_time64", 413: "pselect6_time64", 414: "ppoll_time64",
		417: "recvmmsg_time64", 420: "semtimedop_time64", 421: "rt_sigtimedwait_time64", 422: "futex_time64",
		426: "io_uring_enter", 441: "epoll_pwait2",
		// These end a process.
		37: "kill", 238: "tkill", 268: "tgkill", 248: "exit_group",
	},
	// These are the undefined instructions for which Linux sends SIGTRAP.
	Breaks: [][]string{cpu.Standard: {"\xf0\x01\xf0\xe7"}, cpu.Compact: {"\x01\xde", "\xf0\xf7\x00\xa0"}},
}
