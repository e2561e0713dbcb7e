package cpu

// FlaggedCalls describes system calls that tell failure by a flag, and then return a positive errno.
// The flag takes the place of the fourth argument, and the result that of the call's number.
type FlaggedCalls struct {
	Flag Register
	// The kernel keeps the number of a call that failed, and the fourth argument of any, as if they were in these
	// registers. The second is in no register set: only PTRACE_PEEKUSER reaches it.
	FailedNumber, FourthArgument Register
}

// ReadWord returns the word of memory at an address, if that can be read.
type ReadWord func(address uint64) (uint64, bool)

// SystemCallResult returns that of the call which a thread has just made: a count, or an errno negated.
func (a *Arch) SystemCallResult(registers *Registers) int64 {
	unused := 64 - 8*a.PointerSize
	result := int64(registers.Value(a.Linux.CallResult)) << unused >> unused
	if flagged := a.Tracing.Flagged; flagged != nil && registers.Value(flagged.Flag) != 0 {
		return -result
	}
	return result
}

// SystemCallArguments returns those that a thread's registers and stack hold.
func (a *Arch) SystemCallArguments(registers *Registers, read ReadWord) (arguments [6]uint64) {
	for i, register := range a.Tracing.CallArguments {
		if arguments[i] = registers.Value(register); register == None {
			arguments[i], _ = read(a.StackArgument(registers, i))
		}
	}
	return arguments
}

// StackArgument returns the address of a system call's argument that has no register. The others have room there too.
func (a *Arch) StackArgument(registers *Registers, index int) uint64 {
	return registers.Value(a.SP) + uint64(index*a.PointerSize)
}

// FlaggedCallNumber returns the number of the flagged call that a thread has just made, or zero. The ABI has the
// instruction before the call load that number, so that the kernel could repeat the two.
func (a *Arch) FlaggedCallNumber(registers *Registers, read ReadWord) uint64 {
	at := registers.Value(a.PC) - 2*uint64(a.PointerSize)
	word, _ := read(at)
	in, _ := a.Decode(a.Order.AppendUint(nil, word, a.PointerSize), Place{Address: at})
	source, ok := in.Source(a.Linux.CallNumber)
	base, known := registers.Get(source.Base)
	if !ok || source.Index != None || !known && source.Base != None {
		return registers.Value(a.Tracing.Flagged.FailedNumber)
	}
	number := a.Wrap(base + uint64(source.Displacement))
	if source.Loads {
		number, _ = read(number)
	}
	return number
}

// GenericCallNames has the numbers that newer CPUs share, from the kernel's include/uapi/asm-generic/unistd.h.
var GenericCallNames = []string{
	4: "io_getevents", 22: "epoll_pwait", 25: "fcntl", 29: "ioctl", 32: "flock", 56: "openat", 63: "read", 64: "write",
	65: "readv", 66: "writev", 67: "pread64", 68: "pwrite64", 71: "sendfile", 72: "pselect6", 73: "ppoll", 76: "splice",
	82: "fsync", 83: "fdatasync", 95: "waitid", 98: "futex", 101: "nanosleep", 115: "clock_nanosleep", 117: "ptrace",
	128: "restart_syscall", 133: "rt_sigsuspend", 137: "rt_sigtimedwait", 182: "mq_timedsend", 183: "mq_timedreceive",
	188: "msgrcv", 189: "msgsnd", 192: "semtimedop", 193: "semop", 202: "accept", 203: "connect", 206: "sendto",
	207: "recvfrom", 211: "sendmsg", 212: "recvmsg", 221: "execve", 242: "accept4", 243: "recvmmsg", 260: "wait4",
	269: "sendmmsg", 278: "getrandom", 285: "copy_file_range", 426: "io_uring_enter", 441: "epoll_pwait2",
	// Only 32-bit CPUs have these.
	407: "clock_nanosleep_time64", 413: "pselect6_time64", 414: "ppoll_time64", 417: "recvmmsg_time64",
	420: "semtimedop_time64", 421: "rt_sigtimedwait_time64", 422: "futex_time64",
	// These end a process.
	129: "kill", 130: "tkill", 131: "tgkill", 94: "exit_group",
}

// GenericHookCalls are from the same table.
var GenericHookCalls = HookCalls{Map: 222, SignalMask: 135, ProcessID: 172, ThreadID: 178, KillThread: 131}

// FollowsSystemCall reports whether the code just before a place, which read returns, makes a system call.
func (a *Arch) FollowsSystemCall(at Place, read func(address uint64) []byte) bool {
	for _, size := range []uint64{2, 4} {
		if in, _ := a.Decode(read(at.Address-size), at.At(at.Address-size)); in.Flow == Syscall && in.End() == at.Address {
			return true
		}
	}
	return false
}
