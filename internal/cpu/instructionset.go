package cpu

import (
	"fmt"
	"strings"
)

// InstructionSet is one of a CPU's encodings, with the idioms that compilers use in it.
// All that follows CallSizes may be left out.
type InstructionSet struct {
	// Alignment is what every instruction's address is a multiple of.
	Alignment uint64
	// Decode reads the instruction at the start of code. It returns it by value so that it stays off the heap.
	Decode func(code []byte, address uint64, block Block) Instruction
	// Text writes one whole instruction as an assembler reads it, or returns nothing.
	Text func(code []byte, address uint64) string
	// FP is the register that points at a frame's record.
	FP Register
	// CallSizes are the sizes that a call can have, the likeliest first.
	CallSizes []int

	// Unreadable is the set's name, if it has no decoder. Such code gets names, but no callers.
	Unreadable string
	// OpensCall is needed where one call can be read with two sizes. It accepts only one of them.
	OpensCall func(code []byte) bool
	// MayCall spares a sweep for direct calls the decoding of what cannot be one.
	MayCall func(code *Stretch, address uint64) bool
	// BlockSize is how many bytes a conditional Block can span.
	BlockSize uint64
	// JumpReach is set if a jump reaches only so far, and compilers use a call to go further.
	JumpReach uint64
	// SavesByCopy is set if only some registers can be pushed and popped, so that the others go by way of those.
	SavesByCopy bool
	// SwitchTable reads the table that a jump, or a call to a helper, has after it among the code.
	SwitchTable func(code *Stretch, jump Instruction) SwitchTable
	// PreparesFrame recognizes an effect that opens a prologue without yet moving the stack pointer.
	PreparesFrame func(e Effect) bool
	// JumpsToRegister recognizes a helper that is called only to make an indirect call.
	JumpsToRegister func(helper []byte) bool
	// GOTOffset recognizes a PLT's jump through a register that holds the GOT's address, and returns the slot's offset.
	GOTOffset func(jump Instruction) (int64, bool)
	// SkipsPadding recognizes a jump that is itself the start of long padding.
	SkipsPadding func(code []byte, in Instruction) bool
}

// Unreadable returns an instruction set that we know only by name.
func Unreadable(name string) InstructionSet {
	return InstructionSet{
		Unreadable: name, Alignment: 2, FP: None,
		Decode:  func(_ []byte, address uint64, _ Block) Instruction { return Instruction{Address: address} },
		MayCall: func(*Stretch, uint64) bool { return false },
	}
}

// Set returns the instruction set of a mode.
func (a *Arch) Set(mode Mode) *InstructionSet { return &a.Sets[min(int(mode), len(a.Sets)-1)] }

// Decode reads the instruction at the start of code.
func (a *Arch) Decode(code []byte, at Place) (Instruction, bool) {
	in := a.Set(at.Mode).Decode(code, at.Address, 0)
	return in, in.Size > 0
}

// Disassemble returns the size and the text of the instruction at the start of code. One that
// has no name here is shown as its bytes. The size is zero if there is no instruction. name,
// which may be nil, gives the label to show for the target of a call or jump, or nothing.
func (a *Arch) Disassemble(code []byte, at Place, name func(target uint64) string) (size int, text string) {
	const word = 4
	set := a.Set(at.Mode)
	if set.Alignment > 1 {
		// The decoder joins a pair of instructions that make one branch, which a listing shows apart.
		code = code[:min(len(code), word)]
	}
	in, ok := a.Decode(code, at)
	if !ok {
		return 0, ""
	}
	code = code[:in.Size]
	if text = strings.TrimSpace(set.Text(code, at.Address)); text == "" {
		return in.Size, fmt.Sprintf("(bytes % x)", code)
	}
	if in.Direct && !in.SwitchesMode(at.Mode) {
		text = text[:strings.LastIndexByte(text, ' ')+1] + targetText(in.Target.Address, name)
	}
	return in.Size, text
}

// SwitchesMode reports whether an instruction only goes on in the other instruction set, as a veneer's first does.
func (in *Instruction) SwitchesMode(from Mode) bool {
	return in.Flow == Jumps && in.Direct && in.Target.Mode != from
}

func targetText(target uint64, name func(uint64) string) string {
	if name != nil {
		if label := name(target); label != "" {
			return label
		}
	}
	return fmt.Sprintf("%#x", target)
}

// Stretch is some code, and where it is.
type Stretch struct {
	Address uint64
	Bytes   []byte
}

// From returns the bytes from an address on, or nil.
func (s *Stretch) From(address uint64) []byte {
	if address-s.Address >= uint64(len(s.Bytes)) {
		return nil
	}
	return s.Bytes[address-s.Address:]
}

// Before returns the bytes that lead up to an address, or nil.
func (s *Stretch) Before(address uint64) []byte {
	if address-s.Address > uint64(len(s.Bytes)) {
		return nil
	}
	return s.Bytes[:address-s.Address]
}

// End returns the address after the last byte.
func (s *Stretch) End() uint64 { return s.Address + uint64(len(s.Bytes)) }

// SwitchTable is a switch's table that is kept among the instructions.
type SwitchTable struct {
	// Start and End bound the data.
	Start, End uint64
	Targets    []uint64
	// Open is set if nothing says how many entries there are, so that the last may be code.
	Open bool
	// EntrySize is zero if the table is itself code.
	EntrySize uint64
}
