package step

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/report"
)

// findPreparation finds the steps that may set up a call's arguments: those of its statement, back to any earlier call that was followed.
func (n *narrator) findPreparation(c *call) {
	for i := c.entered - 1; i >= 0 && n.moments[i].call == c.caller; i-- {
		m, calling := n.moments[i], n.moments[c.entered-1]
		inStatement := !m.inPrologue && m.place.Line > 0 && uint(m.place.Line-calling.place.Line) <= maxStatementLines && c.entered-i <= maxLeadIn
		if c.depth > 1 && !inStatement {
			return
		}
		n.coming[i] = c
	}
}

// opening returns a call's first moments, in which it takes over its arguments.
func (n *narrator) opening(c *call) []*moment {
	moments := n.during(c)
	moments = moments[:min(len(moments), maxLeadIn)]
	if end := slices.IndexFunc(moments, func(m *moment) bool { return m.call != c }); end >= 0 {
		return moments[:end]
	}
	return moments
}

// findPassed follows each argument register into the slot that a call copies it to.
func (n *narrator) findPassed(c *call) {
	passed := map[cpu.Register]string{}
	n.passed[c] = passed
	// origins maps each register to the one whose value at the entry it has.
	origins := map[cpu.Register]cpu.Register{}
	for _, register := range n.arch.Arguments {
		origins[register] = register
	}
	for i := range len(n.opening(c)) - 1 {
		n.focus(c.entered + i)
		origin, isArgument := origins[n.before.register(1)]
		isArgument = isArgument && n.before.decoded.Op == x86asm.MOV
		if slot := n.written(); isArgument && slot != nil && slot.Role == report.RoleArgument && passed[origin] == "" {
			passed[origin] = slot.Name
			if o := n.before.operand; o != nil && o.Type != nil {
				passed[origin] = o.String()
			}
		}
		for _, register := range n.arch.Display {
			if !n.sets(register) {
				continue
			}
			if delete(origins, register); isArgument && n.before.assigns(register) {
				origins[register] = origin
			}
		}
	}
}

// stackArgument returns the argument that the caller's step writes, as the callee will see it, or nil.
func (n *narrator) stackArgument() *report.Slot {
	address, writes := n.before.used(true)
	c := n.coming[n.index]
	if !writes || c == nil {
		return nil
	}
	for _, later := range n.moments[n.index+1 : c.entered] {
		if again, writes := later.used(true); writes && again == address {
			return nil
		}
	}
	for _, m := range n.opening(c) {
		if slot := m.innermost().slotAt(address); slot != nil && slot.Role == report.RoleArgument {
			return slot
		}
	}
	return nil
}

func (n *narrator) describeArgument(slot *report.Slot) string {
	if slot.Size > uint64(max(n.arch.PointerSize, n.before.decoded.MemBytes)) {
		return "a part of the argument " + slot.Name
	}
	return "the argument " + slot.Name + ", which is " + shorten(slot.Value, widestValue)
}

// tellArgument tells of the caller's last write to where an argument goes.
func (n *narrator) tellArgument() string {
	if slot := n.stackArgument(); slot != nil {
		return "puts on the stack " + n.describeArgument(slot)
	}
	c, register := n.coming[n.index], n.before.register(0)
	position := slices.Index(n.arch.Arguments, register)
	if c == nil || position < 0 || !n.before.assigns(register) {
		return ""
	}
	name := n.passed[c][register]
	for i := n.index + 1; i < c.entered-1; i++ {
		// Without the callee's word for it, a register that is only passed through is no argument.
		if later := n.moments[i]; later.sets(register, n.moments[i+1]) || later.flow == cpu.Calls || later.register(1) == register && name == "" {
			return ""
		}
	}
	if name != "" {
		return "puts the argument " + name + ", which is " + n.value(0, n.after) + ", in " + n.operand(0)
	}
	if len(n.passed[c]) > 0 || c.hasLines && position >= len(c.arguments) {
		return ""
	}
	ordinal := []string{"first", "second", "third", "fourth", "fifth", "sixth"}[position]
	return "puts " + n.value(0, n.after) + " in " + n.operand(0) + ", the register for a " + ordinal + " argument"
}

// tellCopy tells of a prologue's step that gives an argument its slot.
func (n *narrator) tellCopy() string {
	o, slot := n.before.operand, n.written()
	name := n.passed[n.before.call][n.before.register(1)]
	if o == nil || slot == nil || slot.Role != report.RoleArgument || name != slot.Name && name != o.String() || name == "" || n.before.place.Line > 0 && !n.before.inPrologue {
		return ""
	}
	return "copies the argument " + name + " from " + n.operand(1) + " into the frame"
}
