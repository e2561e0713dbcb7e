package step

import (
	"cmp"
	"fmt"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/backtrail/backtrail/report"
)

// operations says what an instruction does with its first operand, %[1]s, and its last, %[2]s.
var operations = map[string]string{
	"ADD": "adds %[2]s to %[1]s", "ADC": "adds %[2]s and the carry to %[1]s",
	"SUB": "subtracts %[2]s from %[1]s", "SBB": "subtracts %[2]s and the borrow from %[1]s",
	"IMUL": "multiplies %[1]s by %[2]s", "MUL": "multiplies %[1]s by %[2]s", "DIV": "divides %[1]s by %[2]s",
	"AND": "keeps the bits of %[1]s that %[2]s has", "OR": "sets in %[1]s the bits of %[2]s", "XOR": "flips in %[1]s the bits of %[2]s",
	"SHL": "shifts %[1]s left by %[2]s", "SHR": "shifts %[1]s right by %[2]s", "SAR": "shifts %[1]s right by %[2]s, with its sign",
	"ROL": "rotates %[1]s left by %[2]s", "ROR": "rotates %[1]s right by %[2]s", "XCHG": "swaps %[1]s and %[2]s",
	"INC": "adds 1 to %[1]s", "DEC": "subtracts 1 from %[1]s", "NEG": "negates %[1]s", "NOT": "flips every bit of %[1]s",
}

// widenings says what each instruction that extends the accumulator's sign reads and writes.
var widenings = map[x86asm.Op]string{
	x86asm.CBW: "al to ax", x86asm.CWDE: "ax to eax", x86asm.CDQE: "eax to rax",
	x86asm.CWD: "ax to dx:ax", x86asm.CDQ: "eax to edx:eax", x86asm.CQO: "rax to rdx:rax",
}

// tellData tells of an instruction that neither changes the flow nor builds a frame.
func (n *narrator) tellData() string {
	op := n.before.decoded.Op
	name := op.String()
	switch args := n.before.decoded.Args; {
	case strings.HasPrefix(n.before.text, "endbr"):
		return "marks a place that may be called through a pointer; it changes nothing"
	case op == x86asm.NOP:
		return "does nothing"
	case n.before.repeats():
		return "copies, fills or searches a block of memory"
	case op == x86asm.CMP, strings.Contains(name, "COMIS"):
		return "compares " + n.described(0) + " with " + n.described(1)
	case op == x86asm.TEST && args[0] == args[1]:
		return "tests whether " + n.described(0) + " is zero or negative"
	case op == x86asm.TEST:
		return "tests the bits that " + n.described(0) + " and " + n.described(1) + " share"
	case strings.HasSuffix(strings.TrimRight(name, "PSD"), "XOR") && args[0] == args[1]:
		return "sets " + n.operand(0) + " to 0"
	case op == x86asm.LEA:
		return n.tellAddress()
	case n.before.moves():
		return n.tellMove()
	case strings.HasPrefix(name, "CMOV"):
		return "copies " + n.operand(1) + " to " + n.operand(0) + " if the condition is true" + n.outcome()
	case strings.HasPrefix(name, "SET"):
		return "sets " + n.operand(0) + " to 1 if the condition is true, or else to 0" + n.outcome()
	case strings.HasPrefix(name, "CVT"):
		return "converts " + n.described(1) + " to another kind of number, in " + n.operand(0) + n.outcome()
	case widenings[op] != "":
		return "widens " + widenings[op] + ", with its sign"
	case op == x86asm.DIV, op == x86asm.IDIV:
		return n.tellDivision()
	case (op == x86asm.MUL || op == x86asm.IMUL) && args[1] == nil:
		low, high := accumulatorPair(n.width())
		return "multiplies " + n.describedRegister(low, n.before) + " by " + n.described(0) + ": the product's low half goes to " + nameOf(low) + ", and its high half to " + nameOf(high)
	case op == x86asm.IMUL && args[2] != nil:
		return "multiplies " + n.described(1) + " by " + n.described(2) + " into " + n.operand(0) + n.outcome()
	}
	return n.tellOperation(name)
}

func (n *narrator) tellDivision() string {
	size := n.width()
	low, high := accumulatorPair(size)
	// As a rule the high half only extends the low one.
	extension := uint64(0)
	if n.before.decoded.Op == x86asm.IDIV {
		extension = uint64(signed(n.bitsOf(low, n.before), size) >> 63)
	}
	dividend := nameOf(high) + ":" + nameOf(low)
	if signed(n.bitsOf(high, n.before), size) == int64(extension) {
		dividend = n.describedRegister(low, n.before)
	}
	return fmt.Sprintf("divides %s by %s: the quotient, %s, goes to %s, and the remainder, %s, to %s",
		dividend, n.described(0), n.registerValue(low, n.after), nameOf(low), n.registerValue(high, n.after), nameOf(high))
}

func (n *narrator) tellOperation(name string) string {
	// ADDSD and the like are the same operations on floating-point numbers.
	if len(name) == 5 && (strings.HasSuffix(name, "SD") || strings.HasSuffix(name, "SS")) {
		name = name[:3]
	}
	if format, ok := operations[name]; ok {
		return fmt.Sprintf(format, n.operand(0), n.described(1)) + n.outcome()
	}
	_, writes := n.before.used(true)
	switch {
	case writes:
		return "stores a value in " + n.memory()
	case strings.HasPrefix(name, "F"):
		return "computes in the floating-point unit"
	case n.before.decoded.Args[0] != nil:
		return "computes a new value for " + n.operand(0) + n.outcome()
	}
	return "computes in registers"
}

func (n *narrator) outcome() string {
	if value := n.value(0, n.after); value != "" {
		return ", giving " + value
	}
	return ""
}

func (n *narrator) tellMove() string {
	args := n.before.decoded.Args
	_, toMemory := args[0].(x86asm.Mem)
	from, fromMemory := args[1].(x86asm.Mem)
	_, isConstant := args[1].(x86asm.Imm)
	switch slot := n.written(); {
	case fromMemory && (from.Segment == x86asm.FS && from.Disp == 0x28 || from.Segment == x86asm.GS && from.Disp == 0x14):
		return "fetches the stack protector's secret"
	case slot != nil && slot.Role == report.RoleCanary:
		return "places the canary, which an overflow would have to cross"
	case n.tellCopy() != "":
		return n.tellCopy()
	case toMemory && n.value(0, n.after) != "":
		return "stores " + n.value(0, n.after) + " in " + n.operand(0)
	case toMemory:
		return "stores " + cmp.Or(n.value(1, n.before), n.operand(1)) + " in " + n.operand(0)
	case isConstant:
		return "sets " + n.operand(0) + " to " + n.value(0, n.after)
	case fromMemory && n.value(1, n.before) == "" && n.value(0, n.after) != "":
		return "loads " + n.operand(1) + " (" + n.value(0, n.after) + ") into " + n.operand(0)
	case fromMemory:
		return "loads " + n.described(1) + " into " + n.operand(0)
	}
	return "copies " + n.described(1) + " to " + n.operand(0)
}

func (n *narrator) tellAddress() string {
	if o := n.before.operand; o != nil && (o.name != "" || n.after.slotAt(o.address) != nil && n.width() == n.arch.PointerSize) {
		return "puts the address of " + n.memory() + " in " + n.operand(0)
	}
	return "computes " + n.value(0, n.after) + " into " + n.operand(0) + ", without reading memory"
}
