package step

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/report"
)

func (n *narrator) tellStack() string {
	sp, fp := n.arch.SP, n.arch.FP
	first, second := n.before.register(0), n.before.register(1)
	lowered := int64(n.before.sp() - n.after.sp())
	switch op := n.before.decoded.Op; {
	case op == x86asm.PUSH:
		return n.tellPush()
	case op == x86asm.POP && n.isSaved(n.read(), fp):
		return "restores the caller's frame pointer"
	case (op == x86asm.POP || op == x86asm.MOV) && n.isSaved(n.read(), first):
		return "restores the caller's " + n.name(first)
	case op == x86asm.POP:
		return "pops " + n.value(0, n.after) + " into " + n.operand(0)
	case op == x86asm.LEAVE:
		return "frees the frame, and restores the caller's frame pointer"
	case op == x86asm.MOV && first == fp && second == sp:
		return "sets up the new frame: " + n.name(fp) + " now points at the saved " + n.name(fp)
	case first != sp || !n.sets(sp):
		return ""
	case op == x86asm.AND:
		return "aligns the stack pointer"
	case lowered > 0 && n.coming[n.index] != nil:
		return "reserves " + terminal.Count(lowered, "byte") + " on the stack, for arguments or to keep it aligned"
	case lowered > 0:
		return "makes room on the stack: " + terminal.Count(lowered, "byte") + " for locals, arguments or alignment"
	case n.index > 0 && endedBy(n.moments[n.index-1], n.before) != nil && n.arch.PushesArguments():
		return "takes the call's arguments off the stack: " + terminal.Count(-lowered, "byte")
	}
	return "frees " + terminal.Count(-lowered, "byte") + " of the stack"
}

func (n *narrator) isSaved(slot *report.Slot, register cpu.Register) bool {
	return slot != nil && register != cpu.None && slot.Role == report.RoleSavedRegister && slot.Name == n.name(register)
}

func (n *narrator) tellPush() string {
	register := n.before.register(0)
	// The unwind table may not list a saved register until the prologue is over.
	saves := slices.ContainsFunc(n.soon(), func(m *moment) bool { return n.isSaved(m.slotAt(n.after.sp()), register) })
	setsUpFrame := slices.ContainsFunc(n.soon(), func(m *moment) bool { return m.registers.Value(n.arch.FP) == n.after.sp() })
	switch {
	case saves && register == n.arch.FP && setsUpFrame:
		return "saves the caller's frame pointer"
	case saves:
		return "saves the caller's " + n.name(register)
	case n.stackArgument() != nil:
		return "pushes " + n.describeArgument(n.stackArgument())
	}
	return "pushes " + n.described(0)
}

// soon returns the moments after the step, as far as a prologue reaches.
func (n *narrator) soon() []*moment {
	const reach = 12
	moments := n.moments[n.index+1 : min(n.index+1+reach, len(n.moments))]
	if end := slices.IndexFunc(moments, func(m *moment) bool { return m.call != n.before.call }); end >= 0 {
		return moments[:end]
	}
	return moments
}
