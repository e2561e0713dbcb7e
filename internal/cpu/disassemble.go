package cpu

import (
	"encoding/binary"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/arch/arm/armasm"
	"golang.org/x/arch/arm64/arm64asm"
	"golang.org/x/arch/x86/x86asm"
)

// Disassemble returns the size and the text of the instruction at the start of
// code, in Intel syntax on x86. One that has no name here is shown as its bytes.
// The size is zero if there is no instruction. name, which may be nil, gives the
// label to show for the target of a call or jump, or nothing.
func (a *Arch) Disassemble(code []byte, address uint64, thumb bool, name func(target uint64) string) (size int, text string) {
	if a.LR != None {
		code = code[:min(len(code), 4)]
	}
	in, ok := a.Decode(code, address, thumb)
	if !ok {
		return 0, ""
	}
	code = code[:in.Size]
	switch {
	case a.LR == None:
		text = x86Text(code, address, 8*a.PointerSize)
	case a == ARM64:
		text = arm64Text(code)
	case thumb:
		text = thumbText(code)
	default:
		if decoded, err := decodeForText(code, func(code []byte) (armasm.Inst, error) { return armasm.Decode(code, armasm.ModeARM) }); err == nil {
			text = armasm.GNUSyntax(decoded)
		}
	}
	if text = strings.TrimSpace(text); text == "" {
		return in.Size, fmt.Sprintf("(bytes % x)", code)
	}
	if in.direct && text != "bx pc" {
		text = text[:strings.LastIndexByte(text, ' ')+1] + targetText(in.target.address, name)
	}
	return in.Size, text
}

func targetText(target uint64, name func(uint64) string) string {
	if name != nil {
		if label := name(target); label != "" {
			return label
		}
	}
	return fmt.Sprintf("%#x", target)
}

// arm64Hints names the instructions that guard branches, which arm64asm is too old to know.
var arm64Hints = map[uint32]string{
	0xd503233f: "paciasp", 0xd503237f: "pacibsp", 0xd50323bf: "autiasp", 0xd50323ff: "autibsp", 0xd65f0bff: "retaa", 0xd65f0fff: "retab",
	0xd503245f: "bti c", 0xd503249f: "bti j", 0xd50324df: "bti jc", 0xd50320ff: "xpaclri",
}

func arm64Text(code []byte) string {
	text := arm64Hints[binary.LittleEndian.Uint32(code)]
	if decoded, err := decodeForText(code, arm64asm.Decode); err == nil && text == "" {
		return arm64asm.GNUSyntax(decoded)
	}
	return text
}

func x86Text(code []byte, address uint64, mode int) string {
	switch string(code) {
	case "\xf3\x0f\x1e\xfa":
		return "endbr64"
	case "\xf3\x0f\x1e\xfb":
		return "endbr32"
	}
	// x86asm misreads most VEX and EVEX instructions without an error.
	if code[0] == 0xc4 || code[0] == 0xc5 || code[0] == 0x62 {
		return ""
	}
	decoded, err := x86asm.Decode(code, mode)
	if err != nil || decoded.Len != len(code) || decoded.Op == 0 {
		return ""
	}
	// It writes "ptr" even where there is no size before it, as for lea, and nothing for address zero.
	text := strings.Replace(x86asm.IntelSyntax(decoded, address, nil), ", ptr [", ", [", 1)
	text = strings.Replace(text, "[]", "[0x0]", 1)
	if mnemonic, operands, _ := strings.Cut(text, " "); strings.HasPrefix(operands, "ptr [") {
		return mnemonic + operands[len("ptr"):]
	}
	return text
}

// armDecoders guards x/arch's ARM and AArch64 decoders, which note in a global table each form that they meet.
var armDecoders sync.Mutex

func decodeForText[Inst any](code []byte, decode func([]byte) (Inst, error)) (Inst, error) {
	armDecoders.Lock()
	defer armDecoders.Unlock()
	return decode(code)
}
