package x86

import (
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

// text writes an instruction in Intel's syntax.
func (w *width) text(code []byte, address uint64) string {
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
	decoded, err := x86asm.Decode(code, 8*w.word)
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
