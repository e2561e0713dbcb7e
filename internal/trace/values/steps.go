package values

import (
	"encoding/binary"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
)

// A step is one instruction of the little machine in runtime/src/trace/patch/steps.c, which says what each does.
type step struct {
	Op    op
	Space space
	// A number is the Bits bits that start Shift bits after Offset.
	Shift, Bits  uint8
	Offset, Skip uint16
	Operand      uint64
}

type op uint8

const (
	opLoad op = iota
	opNumber
	opAddress
	opCString
	opString
	opFetch
	opSkipUnless
	opSkip
	opKeep
	opRecall
)

// space is what a step's offset counts from.
type space uint8

const (
	inGeneral space = iota
	inVectors
	onStack
	inScratch
	inOperand
)

const (
	scratchSize = 128
	vectorSize  = 16
	// maxStackOffset bounds where an argument is read, since nothing checks that the stack reaches so far.
	maxStackOffset = 4096
)

// program is the steps that make one record.
type program struct {
	// layout is zero if they make none.
	layout uint32
	steps  []step
}

// room returns the most bytes that the record can take, as an event.
func (p program) room() (size int) {
	for _, s := range p.steps {
		switch s.Op {
		case opNumber, opFetch:
			size += 1 + word
		case opCString, opString:
			size += 1 + int(s.Operand)
		}
	}
	const head = 5
	return head + binary.MaxVarintLen32 + size
}

// heading is a struct btt_program.
type heading struct {
	Layout, Room, Steps                     uint32
	UsesVectors, ReadsMemory, OnlyRegisters bool
	_                                       byte
}

func (p program) heading() heading {
	h := heading{Layout: p.layout, Room: uint32(p.room()), Steps: uint32(len(p.steps)), OnlyRegisters: true}
	for _, s := range p.steps {
		h.UsesVectors = h.UsesVectors || s.Space == inVectors
		h.ReadsMemory = h.ReadsMemory || s.Op == opCString || s.Op == opString || s.Op == opFetch
		h.OnlyRegisters = h.OnlyRegisters && s.Op == opNumber && s.Space == inGeneral
	}
	return h
}

// encode returns a struct btt_values. Only little-endian CPUs are patched.
func encode(arguments, result program) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, []heading{arguments.heading(), result.heading()})
	data, _ = binary.Append(data, binary.LittleEndian, slices.Concat(arguments.steps, result.steps))
	return data
}

// span is where the runtime finds size bytes of a value, from offset on.
type span struct {
	offset, size uint64
	space        space
	at           uint64
}

// spansOf turns pieces into spans. The runtime has the registers of the arguments in order, and then one that only results use.
func spansOf(pieces []cpu.Piece, arch *cpu.Arch) (spans []span) {
	for _, p := range pieces {
		s := span{p.Offset, min(p.Size, word), inGeneral, word * uint64(len(arch.Arguments))}
		if i := slices.Index(arch.Arguments, p.Register); i >= 0 {
			s.at = word * uint64(i)
		} else if i := slices.Index(arch.Passing.Floats, p.Register); i >= 0 {
			s = span{p.Offset, min(p.Size, vectorSize), inVectors, vectorSize * uint64(i)}
		} else if p.Register == cpu.None {
			s = span{p.Offset, min(p.Size, maxStackOffset-min(p.Stack, maxStackOffset)), onStack, p.Stack}
		}
		spans = append(spans, s)
	}
	return spans
}
