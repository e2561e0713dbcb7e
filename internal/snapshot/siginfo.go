package snapshot

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

// Linux signal numbers, the same on all four CPUs and whatever the host.
const (
	SIGQUIT = 3
	SIGILL  = 4
	SIGTRAP = 5
	SIGABRT = 6
	SIGBUS  = 7
	SIGFPE  = 8
	SIGSEGV = 11
	SIGXCPU = 24
	SIGXFSZ = 25
	SIGSYS  = 31
)

// CodeKernel is the si_code of a fault that has no address, such as x86's general protection fault.
const CodeKernel = 0x80

// FaultFromSiginfo decodes a siginfo_t that is laid out for a CPU's pointer size.
func FaultFromSiginfo(arch *cpu.Arch, thread int, siginfo []byte) *Fault {
	c := cursor.New(siginfo, cursor.Little)
	fault := &Fault{Thread: thread, Signal: int(c.Int(4))}
	c.Skip(4)
	fault.Code = int(c.Int(4))
	c.Align(arch.PointerSize)
	switch {
	case fault.Code <= 0:
		fault.Sender = int(c.Int(4))
	case fault.Code != CodeKernel:
		switch fault.Signal {
		case SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP:
			fault.Address = arch.Untag(c.Uint(arch.PointerSize))
			fault.HasAddress = c.Err() == nil
		}
	}
	return fault
}

// DumpsCore reports whether a signal ends a process with a core, unless it is handled.
func DumpsCore(signal int) bool {
	switch signal {
	case SIGQUIT, SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS:
		return true
	}
	return false
}
