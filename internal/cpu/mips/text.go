package mips

import (
	"fmt"
	"strings"
)

// form is how the instructions that match a pattern are written. The mnemonic is one of several, picked by the
// bits from pickAt up. Each letter of the operands is a field: d, s and t a register, and T the t of the FPU;
// i and u a signed and an unsigned immediate; h a shift; m an offset and its base; and a dot a branch's target.
type form struct {
	mask, pattern uint32
	pickAt        uint
	mnemonics     string
	operands      string
}

var forms = []form{
	{0xffffffff, 0x00000000, 0, "nop", ""},
	{0xfc00003e, 0x0000000c, 0, "syscall break", ""},
	{0xfc1f07fb, 0x00000021, 0, "move", "ds"},
	{0xfc00003c, 0x00000000, 0, "sll  srl sra", "dth"},
	{0xfc00003c, 0x00000004, 0, "sllv  srlv srav", "dts"},
	{0xfc00003e, 0x00000008, 0, "jr jalr", "s"},
	{0xfc00003e, 0x0000000a, 0, "movz movn", "dst"},
	{0xfc00003d, 0x00000010, 1, "mfhi mflo", "d"},
	{0xfc00003c, 0x00000018, 0, "mult multu div divu", "st"},
	{0xfc000030, 0x00000020, 0, "add addu sub subu and or xor nor   slt sltu    ", "dst"},
	{0xfc000038, 0x00000030, 0, "tge tgeu tlt tltu teq  tne ", "st"},
	{0xffff0000, 0x04110000, 0, "bal", "."},
	{0xfc1c0000, 0x04000000, 16, "bltz bgez bltzl bgezl", "s."},
	{0xf8000000, 0x08000000, 26, "j jal", "."},
	{0xffff0000, 0x10000000, 0, "b", "."},
	{0xf81f0000, 0x10000000, 26, "beqz bnez", "s."},
	{0xf8000000, 0x10000000, 26, "beq bne", "st."},
	{0xf8000000, 0x18000000, 26, "blez bgtz", "s."},
	{0xffe00000, 0x24000000, 0, "li", "ti"},
	{0xffe00000, 0x34000000, 0, "li", "tu"},
	{0xfc000000, 0x3c000000, 0, "lui", "tu"},
	{0xf0000000, 0x20000000, 26, "addi addiu slti sltiu", "tsi"},
	{0xf0000000, 0x30000000, 26, "andi ori xori ", "tsu"},
	{0xffe20000, 0x45000000, 16, "bc1f bc1t", "."},
	{0xfc00003f, 0x70000002, 0, "mul", "dst"},
	{0xfc0007ff, 0x7c000420, 0, "seb", "dt"},
	{0xfc0007ff, 0x7c000620, 0, "seh", "dt"},
	{0xc0000000, 0x80000000, 26, "lb lh lwl lw lbu lhu lwr  sb sh swl sw   swr ", "tm"},
	{0xdc000000, 0xc0000000, 29, "ll sc", "tm"},
	{0xcc000000, 0xc4000000, 28, "lwc1 ldc1 swc1 sdc1", "Tm"},
}

// text writes one instruction, if it is a common one.
func (e encoding) text(code []byte, _ uint64) string {
	w := e.word(code)
	for _, f := range forms {
		if w&f.mask != f.pattern {
			continue
		}
		choices := strings.Split(f.mnemonics, " ")
		mnemonic := choices[w>>f.pickAt%uint32(len(choices))]
		if mnemonic == "" {
			break
		}
		operands := make([]string, len(f.operands))
		for i := range operands {
			operands[i] = operandText(w, f.operands[i])
		}
		return mnemonic + " " + strings.Join(operands, ", ")
	}
	return ""
}

func operandText(w uint32, kind byte) string {
	switch kind {
	case 'd':
		return registerNames[w>>11&31]
	case 't':
		return registerNames[w>>16&31]
	case 's':
		return registerNames[w>>21&31]
	case 'T':
		return fmt.Sprintf("$f%d", w>>16&31)
	case 'i':
		return fmt.Sprint(int16(w))
	case 'u':
		return fmt.Sprintf("%#x", uint16(w))
	case 'h':
		return fmt.Sprint(w >> 6 & 31)
	case 'm':
		return fmt.Sprintf("%d(%s)", int16(w), registerNames[w>>21&31])
	}
	return "."
}
