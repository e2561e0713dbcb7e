package x86

import "encoding/binary"

// Two instructions in three are moves and sums that can run anywhere. Patching reads every instruction
// of a file, so it finds the sizes of those from this table, in a fifth of the time that decoding takes.

// plainShapes has a character for each opcode of one byte: how many bytes of immediate follow it, as a digit, or as a
// letter from a on if a ModRM byte comes first. A dot leaves the opcode to outline.
const plainShapes = "aaaa14..aaaa14.." + "aaaa14..aaaa14.." + "aaaa14..aaaa14.." + "aaaa14..aaaa14.." +
	"................" + "0000000000000000" + "...a.....e1b...." + "................" +
	"be.baaaaaaaa.a.." + "........00......" + "........14......" + "11111111........" +
	"bb.......0......" + "aaaa............" + "................" + "................"

// plainSize implements cpu.Patching.PlainSize.
func plainSize(code []byte) int {
	if len(code) < 4 {
		return 0
	}
	bytes, size := binary.LittleEndian.Uint32(code), 1
	if bytes&0xf0 == 0x40 { // REX
		bytes, size = bytes>>8, 2
	}
	switch shape := plainShapes[byte(bytes)]; {
	case shape >= 'a':
		modRM, sib := byte(bytes>>8), byte(bytes>>16)
		if modRM&0xc7 == 5 || modRM&0xc7 == 4 && sib&7 == 5 { // An address, with no base.
			return 0
		}
		// Each string goes by the mode.
		size += int(shape-'a') + int("\x01\x02\x05\x01"[modRM>>6])
		if modRM&7 == 4 {
			size += int("\x01\x01\x01\x00"[modRM>>6])
		}
	case shape >= '0':
		size += int(shape - '0')
	default:
		return 0
	}
	if size > len(code) {
		return 0
	}
	return size
}

// commonBranch returns the size of a direct call or jump that has no prefix, or else 0. Those are most of the others.
func commonBranch(code []byte) (size uint8, conditional bool) {
	switch {
	case len(code) < 6:
	case code[0]&0xf0 == 0x70, code[0] == 0xeb:
		return 2, code[0] != 0xeb
	case code[0] == opcodeCall, code[0] == opcodeJump:
		return jumpSize, false
	case code[0] == 0x0f && code[1]&0xf0 == 0x80:
		return 6, true
	}
	return 0, false
}
