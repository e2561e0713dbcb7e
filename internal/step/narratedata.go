package step

import (
	"cmp"
	"fmt"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/x86"
	"github.com/backtrail/backtrail/report"
)

// widestValue is where a value in a sentence is cut.
const widestValue = 40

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
	case strings.HasPrefix(name, "MOV") && args[1] != nil:
		return n.tellMove()
	case strings.HasPrefix(name, "CMOV"):
		return "copies " + n.operand(1) + " to " + n.operand(0) + " if the condition is true" + n.outcome()
	case strings.HasPrefix(name, "SET"):
		return "sets " + n.operand(0) + " to 1 if the condition is true, or else to 0" + n.outcome()
	case strings.HasPrefix(name, "CVT"):
		return "converts " + n.described(1) + " to another kind of number, in " + n.operand(0)
	case op == x86asm.CDQ, op == x86asm.CDQE, op == x86asm.CQO, op == x86asm.CWDE:
		return "widens the number in the accumulator, with its sign"
	case op == x86asm.DIV, op == x86asm.IDIV:
		return "divides by " + n.described(0) + ": the quotient goes to eax, and the remainder to edx"
	case (op == x86asm.MUL || op == x86asm.IMUL) && args[1] == nil:
		return "multiplies the accumulator by " + n.described(0)
	case op == x86asm.IMUL && args[2] != nil:
		return "multiplies " + n.described(1) + " by " + n.described(2) + " into " + n.operand(0) + n.outcome()
	}
	return n.tellOperation(name)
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
		return "stores a value in " + n.memory(true)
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
	source, _ := n.register(1)
	switch slot := n.written(); {
	case fromMemory && (from.Segment == x86asm.FS && from.Disp == 0x28 || from.Segment == x86asm.GS && from.Disp == 0x14):
		return "fetches the stack protector's secret"
	case slot != nil && slot.Role == report.RoleCanary:
		return "places the canary, which an overflow would have to cross"
	case slot != nil && slot.Role == report.RoleArgument && slot.Callee && n.passed[source] == slot.Name:
		return "copies the argument " + slot.Name + " from " + n.operand(1) + " into the frame"
	case toMemory && slot != nil && slot.Name != "" && slot.Size <= 8 && n.value(0, n.after) != "":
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
	register, _ := n.register(0)
	address := n.after.registers.Value(register)
	if slot := n.after.state.slotAt(address); slot != nil && slot.Name != "" && uint64(slot.Address) == address {
		return "puts the address of " + slot.Name + " in " + n.operand(0)
	}
	return "computes " + n.value(0, n.after) + " into " + n.operand(0) + ", without reading memory"
}

// register returns the general register that an operand is, or is a part of.
func (n *narrator) register(operand int) (cpu.Register, bool) {
	register, _, _, ok := n.registerPart(operand)
	return register, ok
}

func (n *narrator) registerPart(operand int) (register cpu.Register, size, shift int, ok bool) {
	r, _ := n.before.decoded.Args[operand].(x86asm.Reg)
	switch {
	case r >= x86asm.AL && r <= x86asm.BL:
		r, size = r-x86asm.AL, 1
	case r >= x86asm.AH && r <= x86asm.BH:
		r, size, shift = r-x86asm.AH, 1, 8
	case r >= x86asm.SPB && r <= x86asm.R15B:
		r, size = r-x86asm.AH, 1
	case r >= x86asm.AX && r <= x86asm.R15:
		r, size = (r-x86asm.AX)%16, 2<<((r-x86asm.AX)/16)
	default:
		return cpu.None, 0, 0, false
	}
	return x86.Numbered(n.arch, byte(r)), size, shift, true
}

func (n *narrator) written() *Slot { return n.slotUsed(n.after, true) }

func (n *narrator) read() *Slot { return n.slotUsed(n.before, false) }

// slotUsed returns the slot that the step writes or reads, as it is at a moment, or nil.
func (n *narrator) slotUsed(at *moment, write bool) *Slot {
	if address, ok := n.before.used(write); ok {
		return at.state.slotAt(address)
	}
	return nil
}

// writesOperand reports whether the memory operand is the one written, and not the stack under a push.
func (n *narrator) writesOperand() bool {
	_, reads := n.before.used(false)
	return !reads
}

// operand names an operand: a variable, where it is one.
func (n *narrator) operand(i int) string {
	switch arg := n.before.decoded.Args[i].(type) {
	case x86asm.Mem:
		return n.memory(n.writesOperand())
	case x86asm.Imm:
		return n.value(i, n.before)
	case x86asm.Reg:
		// x86asm has names of its own for some registers; the text has the usual ones.
		return strings.TrimPrefix(x86asm.IntelSyntax(x86asm.Inst{Op: x86asm.NOT, Args: x86asm.Args{arg}}, 0, nil), "not ")
	}
	return ""
}

func (n *narrator) memory(write bool) string {
	address, known := n.before.used(write)
	slot := cmp.Or(n.after.state.slotAt(address), n.before.state.slotAt(address))
	switch {
	case !known:
		return "memory"
	case slot == nil:
		return cmp.Or(n.before.global, fmt.Sprintf("the memory at %#x", address))
	case slot.Role == report.RoleSavedRegister:
		return "the saved " + slot.Name
	case slot.Role == report.RoleCanary, slot.Role == report.RoleReturnAddress:
		return "the " + strings.ReplaceAll(slot.Role, "-", " ")
	case slot.Name == "" && uint64(slot.Address) != address:
		return fmt.Sprintf("the stack at %#x", address)
	case slot.Name == "":
		return "the slot at " + slot.Offset
	case uint64(n.before.decoded.MemBytes) < slot.Size:
		return "a part of " + slot.Name
	}
	return slot.Name
}

// value returns what an operand holds at a moment, or nothing if that is not known.
func (n *narrator) value(i int, at *moment) string {
	switch arg := n.before.decoded.Args[i].(type) {
	case x86asm.Imm:
		return formatNumber(uint64(arg), n.before.decoded.DataSize/8)
	case x86asm.Mem:
		if slot := n.slotUsed(at, n.writesOperand()); slot != nil && slot.Size == uint64(n.before.decoded.MemBytes) {
			return shorten(slot.Value, widestValue)
		}
	case x86asm.Reg:
		if register, size, shift, ok := n.registerPart(i); ok {
			return formatNumber(at.registers.Value(register)>>shift, size)
		}
	}
	return ""
}

// described names an operand, with what it held before the step.
func (n *narrator) described(i int) string {
	name, value := n.operand(i), n.value(i, n.before)
	if value == "" || value == name {
		return name
	}
	return name + " (" + value + ")"
}

// formatNumber writes the low bytes of a word: in decimal if it is small, and in hex if it is more like an address.
func formatNumber(word uint64, size int) string {
	const small = 1 << 20
	unused := 64 - 8*min(max(size, 1), 8)
	if signed := int64(word<<unused) >> unused; signed > -4096 && signed < small {
		return fmt.Sprint(signed)
	}
	return fmt.Sprintf("%#x", word<<unused>>unused)
}

func shorten(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:width-3]) + "..."
	}
	return text
}
