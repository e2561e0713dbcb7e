package breakpad

import (
	"strings"

	"github.com/backtrail/backtrail/internal/format/postfix"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// The types of STACK WIN record that are in use.
const (
	frameFPO      = 0
	frameStandard = 3
	frameData     = 4
)

// maxRegisters bounds the names in one STACK CFI table.
const maxRegisters = 128

func readFrame(line fields) (postfix.Frame, bool) {
	number := func() uint32 { return uint32(line.hex()) }
	kind, frame := number(), postfix.Frame{Start: number(), Size: number(), Prologue: number()}
	number() // the epilogue's size
	frame.Arguments, frame.SavedRegisters, frame.Locals = number(), number(), number()
	number() // the most that it pushes
	if hasProgram := number() != 0; hasProgram {
		frame.Program = string(line.rest)
	} else {
		frame.ReusesEBP, frame.FramePointer = number() != 0, kind == frameStandard
	}
	return frame, !line.failed && (kind == frameFPO || kind == frameStandard || kind == frameData)
}

// Unwind is a file's STACK records, as a rule.Table.
type Unwind struct {
	file      *File
	registers postfix.Registers
	pc        rule.Register
}

// Unwind returns the unwind table, given the names of the CPU's registers and which is its pc.
func (f *File) Unwind(registers postfix.Registers, pc rule.Register) *Unwind {
	return &Unwind{f, registers, pc}
}

// Rule implements rule.Table.
func (u *Unwind) Rule(address uint64) (rule.Rule, bool) {
	table := covering(u.file.cfi, address)
	if table == nil {
		return u.file.frames.Rule(address)
	}
	expressions := map[string]string{}
	for text := table.text; len(text) > 0; {
		var line fields
		line, text = nextLine(text)
		line.take("STACK CFI ")
		first := line.take("INIT ")
		if line.hex() > address || line.failed {
			break
		}
		if first {
			line.hex()
		}
		if readExpressions(string(line.rest), expressions); len(expressions) > maxRegisters {
			return rule.Rule{}, false
		}
	}
	return postfix.CFI(expressions, u.registers, u.pc)
}

// readExpressions reads text such as ".cfa: $rsp 16 + $rbp: .cfa -16 + ^".
func readExpressions(text string, into map[string]string) {
	for name, rest, found := strings.Cut(text, ":"); found; {
		var expression, next string
		if expression, rest, found = strings.Cut(rest, ":"); found {
			space := strings.LastIndexByte(expression, ' ')
			expression, next = expression[:max(space, 0)], expression[space+1:]
		}
		into[strings.TrimPrefix(name, "$")], name = strings.TrimSpace(expression), next
	}
}

// Extent implements rule.Table.
func (u *Unwind) Extent(address uint64) (start, end uint64, ok bool) {
	if function := covering(u.file.functions, address); function != nil {
		return function.start, function.start + function.size, true
	}
	if table := covering(u.file.cfi, address); table != nil && u.file.OS != "windows" {
		return table.start, table.start + table.size, true
	}
	return 0, 0, false
}
