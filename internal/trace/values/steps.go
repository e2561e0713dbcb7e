package values

import (
	"encoding/binary"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/tracefile"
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
	// recordHead is how many bytes come before a record in its event.
	recordHead = 5
)

// program is the steps that make one record.
type program []step

// room returns the most bytes that the record can take, as an event.
func (p program) room() (size int) {
	for _, s := range p {
		switch s.Op {
		case opNumber, opFetch:
			size += 1 + word
		case opCString, opString:
			size += 1 + int(s.Operand)
		}
	}
	return recordHead + binary.MaxVarintLen32 + size
}

// isSimple reports whether the runtime can run the program without its interpreter.
func (p program) isSimple() bool {
	const mostSteps = 6
	return len(p) <= mostSteps &&
		!slices.ContainsFunc(p, func(s step) bool {
			return s.Op != opNumber || s.Space != inGeneral || s.Shift != 0 || s.Offset%word != 0
		})
}

// A heading is a struct btt_program. These are its size, and the offsets of two of its fields.
const headingSize, headSizeOffset, headOffset = 24, 14, 16

// appendHeading appends one that has no layout.
func (p program) appendHeading(data []byte) []byte {
	var usesVectors, readsMemory, headSize byte
	for _, s := range p {
		if s.Space == inVectors {
			usesVectors = 1
		}
		if s.Op == opCString || s.Op == opString || s.Op == opFetch {
			readsMemory = 1
		}
	}
	if p.isSimple() {
		headSize = recordHead
	}
	data = append(cursor.AppendU32s(data, 0, p.room(), len(p)), usesVectors, readsMemory, headSize, 0)
	return append(data, make([]byte, headingSize-headOffset)...)
}

func setLayout(heading []byte, layout uint32) {
	binary.LittleEndian.PutUint32(heading, layout)
	head := tracefile.AppendRecord(nil, tracefile.Arguments, binary.AppendUvarint(nil, uint64(layout)))
	if heading[headSizeOffset] == 0 || len(head) > headingSize-headOffset {
		head = nil
	}
	heading[headSizeOffset] = byte(copy(heading[headOffset:], head))
}

// appendSteps appends each as a struct btt_step.
func (p program) appendSteps(data []byte) []byte {
	isSimple := p.isSimple()
	for _, s := range p {
		if isSimple {
			s.Operand = 1<<s.Bits - 1
		}
		data = append(data, byte(s.Op), byte(s.Space), s.Shift, s.Bits)
		data = binary.LittleEndian.AppendUint64(cursor.AppendU32s(data, uint32(s.Offset)|uint32(s.Skip)<<16), s.Operand)
	}
	return data
}

// appendPrograms appends a struct btt_values. Only little-endian CPUs are patched.
func appendPrograms(data []byte, arguments, result program) []byte {
	return result.appendSteps(arguments.appendSteps(result.appendHeading(arguments.appendHeading(data))))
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
