package cpu

import (
	"bytes"
	"math"
	"slices"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// Linux is how the kernel and its C libraries treat a CPU.
type Linux struct {
	// General lists the words of the NT_PRSTATUS register set, as ptrace gives it and cores hold it.
	General []Register
	// SignalContext lists the first words of struct sigcontext.
	// FaultWord is the index there of the thread's last fault address, or NoFaultWord.
	SignalContext []Register
	FaultWord     int
	Trampolines   []Trampoline
	Threads       Threads
	// CallNumber is the register that selects a system call, and CallResult the one that it returns in.
	CallNumber, CallResult Register
	// FinalCalls are the system calls that do not come back: exit, exit_group and the returns from a signal.
	FinalCalls []int64
	// Signals and Codes, where the CPU has its own numbers, turn those and values of si_code into the usual ones.
	// CodeBeforeErrno is set if its siginfo_t has those two the other way round.
	Signals         []int
	Codes           map[int]int
	CodeBeforeErrno bool
	// StartsContext recognizes, by two instructions, the code that makecontext and Boost.Context plant as a
	// coroutine's return address. mayBeEntry is false if the first is known to be inside a function.
	StartsContext func(first, second Instruction, mayBeEntry bool) bool
	// Compilers are the usual commands that build for the CPU on a host that is another, but runs its programs.
	Compilers [][]string
}

// NoFaultWord says that a signal's context has no fault address.
const NoFaultWord = math.MinInt

// UsualSignal returns the number that a signal has on most CPUs.
func (l *Linux) UsualSignal(signal int) int {
	if uint(signal) < uint(len(l.Signals)) && l.Signals[signal] != 0 {
		return l.Signals[signal]
	}
	return signal
}

// OwnSignal is the reverse of UsualSignal.
func (l *Linux) OwnSignal(usual int) int {
	if own := slices.Index(l.Signals, usual); own > 0 {
		return own
	}
	return usual
}

// Trampoline is the code that a signal handler returns to. The kernel's ABI fixes its
// bytes, and it is known by them, since musl's has no unwind table and others' leave out the flags.
type Trampoline struct {
	Code string
	// Context is the offset of the struct sigcontext from the stack pointer.
	Context int64
	// Pops is what its first instruction takes off the stack.
	Pops int64
}

// MaxTrampolineSize is the most bytes that SignalReturn looks at.
const MaxTrampolineSize = 9

// SignalReturn reports whether code starts with a signal trampoline that is longer than
// the bytes of it that have run, and how far above the stack pointer the struct sigcontext then is.
func (l *Linux) SignalReturn(code []byte, run uint64) (context int64, ok bool) {
	for _, t := range l.Trampolines {
		if run >= uint64(len(t.Code)) || !bytes.HasPrefix(code, []byte(t.Code)) {
			continue
		}
		if run > 0 {
			return t.Context - t.Pops, true
		}
		return t.Context, true
	}
	return 0, false
}

// LinuxRegisters decodes an NT_PRSTATUS register set.
func (a *Arch) LinuxRegisters(regset []byte) (Registers, error) {
	c := cursor.New(regset, a.Order)
	return a.readRegisters(&c, a.Linux.General), c.Err()
}

func (a *Arch) readRegisters(c *cursor.Cursor, layout []Register) (registers Registers) {
	for _, register := range layout {
		registers.Put(register, c.Uint(a.PointerSize))
	}
	return registers
}
