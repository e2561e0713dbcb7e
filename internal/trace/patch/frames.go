package patch

import (
	"encoding/binary"

	"github.com/backtrail/backtrail/internal/cpu"
)

// The stubs' .eh_frame says the same of every instruction: that its caller is the same frame, interrupted at the
// original instruction. An unwinder goes on from there by the file's own table, and finds its handlers too.

// The parts of DWARF that it uses.
const (
	cfaAdvance, cfaAdvance2, cfaOffset, cfaRestore = 0x40, 0x03, 0x80, 0xc0
	cfaDefine, cfaDefineOffset, cfaValueExpression = 0x0c, 0x0e, 0x16
	opConstant8, opLiteral, opMinus                = 0x0e, 0x30, 0x1c
	formU32, formRelative, formFromHeader          = 0x03, 0x1b, 0x3b
)

// skew sets a stub's CFA a little above the true stack pointer, since libgcc tells frames apart by their CFAs.
const skew = 4

// commonEntry returns the CIE that all stubs share.
func commonEntry(arch *cpu.Arch) []byte {
	const version, codeAlignment, dataAlignment = 1, 1, 0x80 - skew
	sp := byte(arch.SP)
	entry := []byte{
		0, 0, 0, 0, 0, 0, 0, 0, version, 'z', 'R', 'S', 0, codeAlignment, dataAlignment, byte(arch.PC), 1, formRelative,
		cfaDefine, sp, skew, cfaValueExpression, sp, 2, opLiteral + skew, opMinus,
	}
	return closeEntry(entry, arch)
}

// closeEntry pads an entry, and fills in its length.
func closeEntry(entry []byte, arch *cpu.Arch) []byte {
	entry = append(entry, make([]byte, -len(entry)&3)...)
	putWords(entry, arch, len(entry)-4)
	return entry
}

// putWords stores numbers of 4 bytes.
func putWords(to []byte, arch *cpu.Arch, numbers ...int) {
	var word [8]byte
	for i, n := range numbers {
		copy(to[4*i:], arch.Order.AppendUint(word[:0], uint64(n), 4))
	}
}

// frameWriter writes the FDE of one stub after another.
type frameWriter struct {
	arch  *cpu.Arch
	bytes []byte
	// at is the offset in the stub of the last row, which has these registers saved.
	at    int
	saved []cpu.Register
}

func (w *frameWriter) begin() {
	const headerSize = 4*4 + 1
	w.bytes, w.at = append(w.bytes[:0], make([]byte, headerSize)...), 0
}

// end fills in the header, given the offset of the CIE in the stubs' image.
func (w *frameWriter) end(s *stub, common, codeSize int) {
	putWords(w.bytes[4:], w.arch, s.offset.frames+4-common, s.offset.code-(s.offset.frames+8), codeSize)
	w.bytes = closeEntry(w.bytes, w.arch)
}

func (w *frameWriter) advance(to int) {
	if step := to - w.at; step >= cfaAdvance {
		w.bytes = w.arch.Order.AppendUint(append(w.bytes, cfaAdvance2), uint64(step), 2)
	} else if step > 0 {
		w.bytes = append(w.bytes, cfaAdvance|byte(step))
	}
	w.at = to
}

// standsFor says which of the program's instructions is next to run, from an offset in the stub on.
func (w *frameWriter) standsFor(offset int, address uint64) {
	w.advance(offset)
	w.bytes = w.arch.Order.AppendUint(append(w.bytes, cfaValueExpression, byte(w.arch.PC), 1+8, opConstant8), address, 8)
}

// pushed says what the stub has on the stack, from an offset in it on.
func (w *frameWriter) pushed(offset, size int, saved []cpu.Register) {
	w.advance(offset)
	w.bytes = binary.AppendUvarint(append(w.bytes, cfaDefineOffset), uint64(size+skew))
	for _, register := range w.saved {
		w.bytes = append(w.bytes, cfaRestore|byte(register))
	}
	for i, register := range saved {
		w.bytes = append(w.bytes, cfaOffset|byte(register), byte((size+skew-i*w.arch.PointerSize)/skew))
	}
	w.saved = append(w.saved[:0], saved...)
}
