package mips

import "github.com/backtrail/backtrail/internal/cpu"

// callNames has the numbers of the kernel's arch/mips/kernel/syscalls/syscall_o32.tbl, which count from 4000.
var callNames = []string{
	3: "read", 4: "write", 5: "open", 7: "waitpid", 11: "execve", 26: "ptrace", 29: "pause", 54: "ioctl", 55: "fcntl",
	102: "socketcall", 114: "wait4", 117: "ipc", 118: "fsync", 142: "_newselect", 143: "flock", 145: "readv", 146: "writev",
	152: "fdatasync", 166: "nanosleep", 168: "accept", 170: "connect", 175: "recv", 176: "recvfrom", 177: "recvmsg",
	178: "send", 179: "sendmsg", 180: "sendto", 188: "poll", 197: "rt_sigtimedwait", 199: "rt_sigsuspend", 200: "pread64",
	201: "pwrite64", 207: "sendfile", 220: "fcntl64", 237: "sendfile64", 238: "futex", 243: "io_getevents", 250: "epoll_wait",
	253: "restart_syscall", 265: "clock_nanosleep", 273: "mq_timedsend", 274: "mq_timedreceive", 278: "waitid",
	288: "openat", 301: "pselect6", 302: "ppoll", 304: "splice", 313: "epoll_pwait", 334: "accept4", 335: "recvmmsg",
	343: "sendmmsg", 353: "getrandom", 360: "copy_file_range", 400: "msgsnd", 401: "msgrcv", 407: "clock_nanosleep_time64",
	413: "pselect6_time64", 414: "ppoll_time64", 417: "recvmmsg_time64", 420: "semtimedop_time64",
	421: "rt_sigtimedwait_time64", 422: "futex_time64", 426: "io_uring_enter", 441: "epoll_pwait2",
	// These end a process.
	37: "kill", 236: "tkill", 266: "tgkill", 246: "exit_group",
}

func (e encoding) tracing() cpu.Tracing {
	const breakpoint = 0x0000000d
	return cpu.Tracing{
		SetSize: 180, FirstCall: 4000, CallNames: callNames,
		CallInstructions: []string{e.bytes(syscall)},
		CallArguments:    [6]cpu.Register{a0, a0 + 1, a0 + 2, a3, none, none},
		Flagged:          &cpu.FlaggedCalls{Flag: a3, FailedNumber: 0, FourthArgument: k0},
		Breaks:           [][]string{{e.bytes(breakpoint)}},
		Hooks:            e.hooks(),
	}
}

// Only PTRACE_GET_THREAD_AREA tells the thread pointer.
var threads = cpu.Threads{Request: 25, Offset: 0x7000, VectorWord: -2, MuslVectorWord: -1, MuslBlockOffset: 0x8000}
