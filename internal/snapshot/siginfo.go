package snapshot

import (
	"cmp"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

// Linux's usual signal numbers. A Fault has these, whatever its CPU and the host.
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

// The values of si_code that any signal can have, from <asm-generic/siginfo.h>.
const (
	// CodeKernel comes with no address and no reason, as from x86's general protection fault.
	CodeKernel = 0x80
	CodeTimer  = -2
	CodeIO     = -5
)

// The values of si_code for each signal. They have the kernel's names.
const (
	SegvMapErr  = 1
	SegvAccErr  = 2
	SegvBndErr  = 3
	SegvPKUErr  = 4
	SegvMTEAErr = 8
	SegvMTESErr = 9
	SegvCPErr   = 10

	BusAdrAln   = 1
	BusAdrErr   = 2
	BusObjErr   = 3
	BusMCEErrAR = 4
	BusMCEErrAO = 5

	IllIllOpN = 2
	IllIllTrp = 4
	IllPrvOpc = 5
	IllPrvReg = 6

	FPEIntDiv = 1
	FPEIntOvf = 2
	FPEFltDiv = 3
	FPEFltOvf = 4
	FPEFltUnd = 5
	FPEFltRes = 6
	FPEFltInv = 7

	TrapTrace  = 2
	TrapHWBkpt = 4
	TrapPerf   = 6

	SysSeccomp      = 1
	SysUserDispatch = 2
)

// FaultFromSiginfo decodes a siginfo_t that is laid out for a CPU's pointer size.
func FaultFromSiginfo(arch *cpu.Arch, thread int, siginfo []byte) *Fault {
	c := cursor.New(siginfo, arch.Order)
	signal, errno, code := arch.Linux.UsualSignal(int(c.Int(4))), int(c.Int(4)), int(c.Int(4))
	if arch.Linux.CodeBeforeErrno {
		code = cmp.Or(arch.Linux.Codes[errno], errno)
	}
	c.Align(arch.PointerSize)
	union := c
	sender, address := int(union.Int(4)), c.Uint(arch.PointerSize)
	if c.Err() != nil {
		return &Fault{Thread: thread, Signal: signal}
	}
	fault := FaultFromSignal(thread, signal, code, sender, arch.Untag(address))
	if signal == SIGSYS && (code == SysSeccomp || code == SysUserDispatch) {
		fault.Parameters = []uint64{c.Uint(4)}
	}
	return fault
}

// FaultFromSignal describes a signal. si_pid and si_addr share their place with each
// other and with more, so it keeps only the one that the code makes valid.
func FaultFromSignal(thread, signal, code, sender int, address uint64) *Fault {
	fault := &Fault{Thread: thread, Signal: signal, Code: code, HasCode: true}
	switch {
	case code == CodeKernel, code == CodeTimer, code == CodeIO:
	case code <= 0:
		fault.Sender = sender
	case signal == SIGSEGV && (code == SegvMTEAErr || code == SegvCPErr):
	case signal == SIGBUS && code == BusAdrAln && address == 0:
		// x86 does not say which address was misaligned.
	case IsFault(signal):
		fault.Address, fault.HasAddress = address, true
	}
	return fault
}

// IsFault reports whether a signal is one that an instruction can raise.
func IsFault(signal int) bool {
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE || signal == SIGTRAP
}

// DumpsCore reports whether a signal ends a process with a core, unless it is handled.
func DumpsCore(signal int) bool {
	switch signal {
	case SIGQUIT, SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS:
		return true
	}
	return false
}
