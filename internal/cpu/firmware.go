package cpu

import "github.com/backtrail/backtrail/internal/format/elf"

// Firmware is what a CPU adds when it runs with no operating system: the traps that it
// takes, and what their handlers print. What follows Contexts may be left out.
type Firmware struct {
	// Accepts reports whether a program or a core of the CPU's ELF machine is of this kind.
	Accepts func(*elf.File) bool
	// Label returns the usual name of the register that a log calls by a word in lower case, or nothing.
	Label func(word string) string
	// Clues are texts, one of which is on some line of every dump.
	Clues []string
	// Explain says why the CPU trapped.
	Explain func(*Printout) Trap
	// Contexts returns the registers of the code that trapped, in each way that a printout can be read.
	// Handlers do not agree on what they call the stack pointer, and some leave it out.
	Contexts func(*Printout) []Registers

	// Phrase returns the name of what a line in lower case says of a fault in words, or nothing.
	Phrase func(line string) string
	// CompactOnly is set if the CPU has no Standard instruction set.
	CompactOnly bool
	// Strayed reports whether a jump was refused, so that nothing at the pc has run.
	Strayed func(*Registers) bool
	// Handling returns the fault whose handler is running. It has no Name if there is none.
	Handling func(*Registers) Trap
	// IsExceptionReturn reports whether a return address stands for a frame that the CPU pushed.
	IsExceptionReturn func(stored uint64) bool
	// Interrupted takes that frame off the stack. banked holds the stack pointers that are not in use.
	// It returns the registers that were interrupted, and the slot that held their pc.
	Interrupted func(stored uint64, handler, banked *Registers, word func(uint64) (uint64, bool)) (Registers, uint64, FrameError)
	// FindBanked adds the stack pointer that a core lacks to the registers of a handler, if memory shows it.
	FindBanked func(handler *Registers, memory []Stretch)
	// LeavesTrap recognizes the instruction that ends a handler, where no return address leads out of one.
	LeavesTrap func(code []byte) bool
	// Vector returns the handler of an exception, if some bytes are a table of those, or else zero.
	Vector func(table []byte, number int) uint64
	// Exception returns the number of the one that is being handled, which is zero in a thread.
	Exception func(*Registers) (number int, known bool)
}

// ResetVector is the number of the exception that starts the CPU.
const ResetVector = 1

// FrameError says why the frame of an exception could not be read.
type FrameError uint8

// The errors. Zero is none.
const (
	// FrameMissing means that its words are not at hand, or that it is on a stack whose pointer is not.
	FrameMissing FrameError = iota + 1
	FrameDamaged
)

// Printout is what a fault handler printed.
type Printout struct {
	// Values are in the log's order. A phrase is one with no number.
	Values []Labelled
	// Memory is sorted by address.
	Memory []Stretch
}

// Labelled is a number under a name that Firmware.Label or Firmware.Phrase gave.
type Labelled struct {
	Name  string
	Value uint64
}

// All returns the values that have a name.
func (p *Printout) All(name string) (values []uint64) {
	for _, v := range p.Values {
		if v.Name == name {
			values = append(values, v.Value)
		}
	}
	return values
}

// First returns the first value that has a name.
func (p *Printout) First(name string) (uint64, bool) {
	if all := p.All(name); len(all) > 0 {
		return all[0], true
	}
	return 0, false
}

// Registers returns the first value of each general register.
func (p *Printout) Registers(arch *Arch) (registers Registers) {
	for register, name := range arch.RegisterNames {
		if value, ok := p.First(name); ok {
			registers.Put(Register(register), value)
		}
	}
	return registers
}

// Trap is why a CPU left the code that it was running.
type Trap struct {
	// Name is the CPU's own, as in "BusFault", or empty if nothing is known. Called is how a sentence has it, as in "a bus fault".
	Name, Called string
	Cause        Cause
	// Address is the one that was refused.
	Address    uint64
	HasAddress bool
	// Reads and Writes are set where the CPU tells which it was.
	Reads, Writes bool
	// Basis names the flags that say so.
	Basis string
	// FrameLost means that the CPU could not save the registers, so that what was printed as those is not.
	FrameLost bool
}

// Cause is a kind of trap.
type Cause uint8

// The causes.
const (
	Unexplained Cause = iota
	RefusedAccess
	// LateAccess is reported some instructions after the one that made it.
	LateAccess
	MisalignedAccess
	RefusedFetch
	// WrongSet is a jump into an instruction set that the CPU does not have.
	WrongSet
	UndefinedInstruction
	DisabledUnit
	DivisionByZero
	BadExceptionReturn
	FailedStacking
	FailedUnstacking
	FailedLazyStacking
	StackLimit
	FailedVector
	BadCrossing
	Breakpoint
	SystemCall
)
