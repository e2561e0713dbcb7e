package step

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/report"
)

// widestValue is where a value in a sentence is cut.
const widestValue = 40

func shorten(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:width-3]) + "..."
	}
	return text
}

func (n *narrator) written() *report.Slot { return n.slotUsed(n.after, true) }

func (n *narrator) read() *report.Slot { return n.slotUsed(n.before, false) }

// slotUsed returns the slot that the step writes or reads, as it is at a moment, or nil.
func (n *narrator) slotUsed(at *moment, write bool) *report.Slot {
	if address, ok := n.before.used(write); ok {
		return at.slotAt(address)
	}
	return nil
}

// operand names an operand: a variable, where it is one.
func (n *narrator) operand(i int) string {
	switch arg := n.before.decoded.Args[i].(type) {
	case x86asm.Mem:
		return n.memory()
	case x86asm.Imm:
		return n.value(i, n.before)
	case x86asm.Reg:
		return nameOf(arg)
	}
	return ""
}

func (n *narrator) memory() string {
	o := n.before.operand
	if o == nil {
		return "memory"
	}
	switch slot := cmp.Or(n.after.slotAt(o.address), n.before.slotAt(o.address)); {
	case o.name != "":
		return o.String()
	case slot == nil:
		return fmt.Sprintf("the memory at %#x", o.address)
	case slot.Role == report.RoleSavedRegister:
		return "the saved " + slot.Name
	case slot.Role == report.RoleCanary, slot.Role == report.RoleReturnAddress:
		return "the " + slotTitle(slot)
	case slot.Name != "" && o.size == slot.Size, slot.Name != "" && o.size == 0 && o.address == uint64(slot.Address):
		return slot.Name
	case slot.Name != "" && o.size < slot.Size:
		return "a part of " + slot.Name
	}
	return "the slot at " + n.after.offsetOf(&report.Slot{Address: report.Address(o.address)})
}

// described names an operand, with what it held before the step.
func (n *narrator) described(i int) string {
	name, value := n.operand(i), n.value(i, n.before)
	if value == "" || value == name {
		return name
	}
	return name + " (" + value + ")"
}

func (n *narrator) describedRegister(r x86asm.Reg, at *moment) string {
	return nameOf(r) + " (" + n.registerValue(r, at) + ")"
}

// width is the size of the first operand.
func (n *narrator) width() int {
	return cmp.Or(n.before.registerPart(0).size, n.before.decoded.MemBytes)
}

// value returns what an operand holds before or after the step, or nothing if that is not known.
func (n *narrator) value(i int, at *moment) string {
	switch arg := n.before.decoded.Args[i].(type) {
	case x86asm.Imm:
		return n.number(uint64(arg), cmp.Or(n.width(), n.arch.PointerSize), n.isUnsigned())
	case x86asm.Mem:
		return n.memoryValue(i, at)
	case x86asm.Reg:
		if arg >= x86asm.X0 && arg <= x86asm.X15 {
			return n.float(at.vectors[arg-x86asm.X0], i)
		}
		return n.registerValue(arg, at)
	}
	return ""
}

func (n *narrator) memoryValue(i int, at *moment) string {
	o := n.before.operand
	if o == nil {
		return ""
	}
	held := o.after
	if at == n.before {
		held = o.before
	}
	if held.text != "" || !held.known {
		return shorten(held.text, widestValue)
	}
	return cmp.Or(n.float(held.word, i), n.number(held.word, int(o.size), false))
}

func (n *narrator) bitsOf(r x86asm.Reg, at *moment) uint64 {
	p := at.partNamed(r)
	return at.registers.Value(p.register) >> p.shift
}

func (n *narrator) registerValue(r x86asm.Reg, at *moment) string {
	p := at.partNamed(r)
	if p.size == 0 {
		return ""
	}
	if h := at.held.in(p.register); h != nil && h.text != "" && h.Size == uint64(p.size) && p.shift == 0 {
		return h.text
	}
	return n.number(n.bitsOf(r, at), p.size, n.isUnsigned())
}

// isUnsigned reports whether the instruction, or the type of its first operand, says that its numbers have no sign.
func (n *narrator) isUnsigned() bool {
	var t *debuginfo.Type
	if n.settled[n.index] {
		t = n.before.call.resultType
	} else if h := n.before.held.in(n.before.register(0)); h != nil && !n.before.moves() {
		t = h.Type
	} else if o := n.before.operand; o != nil {
		t = o.Type
	}
	op := n.before.decoded.Op
	return op == x86asm.DIV || op == x86asm.MUL || t != nil && t.Kind == debuginfo.Integer && !t.Signed
}

// float writes an operand's bits as a floating-point number, if the instruction's name says that they are one.
func (n *narrator) float(bits uint64, i int) string {
	name := n.before.decoded.Op.String()
	if from, to, converts := strings.Cut(name, "2"); converts {
		name = []string{to, from}[min(i, 1)]
	}
	switch {
	case strings.HasPrefix(name, "P"), name == "MOVSD", name == "CMPSD":
	case strings.HasSuffix(strings.TrimSuffix(name, "_XMM"), "SD"):
		return strconv.FormatFloat(math.Float64frombits(bits), 'g', -1, 64)
	case strings.HasSuffix(name, "SS"):
		return strconv.FormatFloat(float64(math.Float32frombits(uint32(bits))), 'g', -1, 32)
	}
	return ""
}

func signed(word uint64, size int) int64 {
	unused := 64 - 8*min(max(size, 1), 8)
	return int64(word<<unused) >> unused
}

// number writes the low bytes of a word whose type is not known: in decimal, unless it is an address or a pattern of bits.
func (n *narrator) number(word uint64, size int, isUnsigned bool) string {
	const small, huge = 1 << 16, 1 << 53
	value, bits := signed(word, size), word&(math.MaxUint64>>(64-8*min(max(size, 1), 8)))
	op := n.before.decoded.Op
	isMask := op == x86asm.AND || op == x86asm.OR || op == x86asm.XOR || op == x86asm.TEST
	isAddress := (&snapshot.Snapshot{Arch: n.arch, Regions: n.regions}).RegionAt(bits) != nil && (value > 0 || size < 8)
	switch {
	case (value >= small || value <= -small) && (isMask || isAddress || value >= huge || value <= -huge):
		return fmt.Sprintf("%#x", bits)
	case isUnsigned:
		return strconv.FormatUint(bits, 10)
	}
	return strconv.FormatInt(value, 10)
}
