package logs

import (
	"encoding/hex"
	"strings"

	"github.com/backtrail/backtrail/internal/logs/facts"
)

// Linux's own frames, with the function's size: ? parse+0x1d/0x40 [module]
func asKernel(m *mention, _ *block) bool {
	if !m.Size.Known || m.Address.Known && m.Digits != 8 && m.Digits != 16 {
		return false
	}
	if m.Module != "" && !m.ModuleGuessed && !facts.IsPath(m.Module) {
		m.Module += ".ko"
	}
	if m.Number = facts.Unnumbered; m.role == unsure {
		m.role = returned
	}
	m.certain = true
	return true
}

// readKernelCode reads the bytes at a program's faulting instruction, which prove or refute a binary.
//
//	Code: 48 8b 05 a3 2e 00 00 <c7> 00 01 00 00 00 90
func readKernelCode(line string, into *block) bool {
	pc := into.faultingPC
	if pc == nil || pc.mapping == nil || pc.code != nil {
		return false
	}
	_, text, _ := strings.Cut(line, "Code: ")
	_, text, found := strings.Cut(text, "<")
	text, _, _ = strings.Cut(text, `"`)
	code, err := hex.DecodeString(strings.Join(strings.Fields(strings.Replace(text, ">", "", 1)), ""))
	if !found || err != nil {
		return false
	}
	pc.code = code
	return true
}
