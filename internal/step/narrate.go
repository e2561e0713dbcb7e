package step

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/report"
)

// accumulator is eax or rax, in which they are returned.
const accumulator cpu.Register = 0

// narrator says what each step of a call did. It has hindsight: a word is called
// an argument as it is pushed, though only the callee's frame shows it to be one.
type narrator struct {
	*attempt
	arch     *cpu.Arch
	names    *names.Shortener
	function string
	// passed names the argument that the callee finds in each register, where its prologue shows that.
	passed map[cpu.Register]string
	// result is the step that last sets the accumulator, if the function returns something there.
	result int

	// before and after surround the step being told.
	index         int
	before, after *moment
}

func newNarrator(a *attempt, function string, short *names.Shortener) *narrator {
	n := &narrator{attempt: a, arch: a.moments[0].arch, names: short, function: short.Function(function), passed: map[cpu.Register]string{}, result: -1}
	// holds maps each register to the one whose value at the entry it has.
	holds := map[cpu.Register]cpu.Register{}
	for _, register := range n.arch.Arguments {
		holds[register] = register
	}
	for i := a.entered; i < cmp.Or(a.back, len(a.moments))-1; i++ {
		n.focus(i)
		source, isCopy := n.register(1)
		origin, isArgument := holds[source]
		isArgument = isArgument && isCopy && n.before.decoded.Op == x86asm.MOV
		if slot := n.written(); isArgument && slot != nil && slot.Role == report.RoleArgument && n.passed[origin] == "" {
			n.passed[origin] = slot.Name
		}
		for _, register := range n.arch.Display {
			if !n.sets(register) {
				continue
			}
			if delete(holds, register); isArgument {
				holds[register] = origin
			}
			if register == accumulator && returnsInAccumulator(a.inside()[0].result, n.arch) {
				n.result = i
			}
		}
	}
	return n
}

func returnsInAccumulator(t *debuginfo.Type, arch *cpu.Arch) bool {
	kinds := []debuginfo.Kind{debuginfo.Bool, debuginfo.Integer, debuginfo.Char, debuginfo.Enum, debuginfo.Pointer, debuginfo.Reference}
	return t != nil && slices.Contains(kinds, t.Kind) && t.Size <= uint64(arch.PointerSize)
}

func (n *narrator) focus(index int) {
	n.index, n.before, n.after = index, n.moments[index], n.moments[min(index+1, len(n.moments)-1)]
}

// sets reports whether the step gives a register a value, even the one that it had.
func (n *narrator) sets(register cpu.Register) bool {
	first, ok := n.register(0)
	op := n.before.decoded.Op
	return n.before.registers.Value(register) != n.after.registers.Value(register) ||
		ok && first == register && n.before.flow == cpu.Next && op != x86asm.PUSH && op != x86asm.CMP && op != x86asm.TEST
}

// tell returns the sentence for the step from one moment to the next.
func (n *narrator) tell(index int) string {
	n.focus(index)
	sentence := cmp.Or(n.tellFlow(), n.tellStack(), n.tellArgument(), n.tellData())
	if index == n.result && n.back > 0 {
		sentence += ": the result is now in " + n.resultRegister()
	}
	return sentence
}

// tellLast returns the sentence for an instruction that the thread never got past.
func (n *narrator) tellLast(end End) string {
	n.focus(len(n.moments) - 1)
	switch {
	case n.before.flow == cpu.Calls && end == Crashed:
		return "calls " + n.callee() + ", and the program crashes before that returns"
	case n.before.flow == cpu.Calls:
		return "calls " + n.callee() + ", which never comes back here"
	case end == Crashed:
		return "the program crashes here"
	}
	return "the program ends here"
}

func (n *narrator) callee() string { return cmp.Or(n.before.target, "a function through a pointer") }

func (n *narrator) name(register cpu.Register) string { return n.arch.RegisterNames[register] }

// resultRegister names as much of the accumulator as the result fills.
func (n *narrator) resultRegister() string {
	if t := n.inside()[0].result; t != nil && t.Size <= 4 {
		return "eax"
	}
	return n.name(accumulator)
}

func (n *narrator) tellFlow() string {
	entering := n.index+1 == n.entered
	switch op := n.before.decoded.Op; {
	case n.before.flow == cpu.Calls && entering:
		return "calls " + n.function + ": pushes the return address, and jumps"
	case n.before.flow == cpu.Calls && strings.Contains(n.before.target, "get_pc_thunk"):
		return "learns its own address, to find static data from there"
	case n.before.flow == cpu.Calls:
		return "calls " + n.callee() + ", which is stepped over"
	case n.before.flow == cpu.Syscall:
		return "makes a system call"
	case n.before.flow == cpu.Returns:
		return "returns to " + cmp.Or(n.names.Function(n.after.place.Function), "the caller") + ": pops the return address" + n.tellResult()
	case n.before.flow != cpu.Jumps:
		return ""
	case n.before.inStub():
		return "goes on to the library's function, which the loader finds if this is its first call"
	case entering:
		return "jumps to " + n.function + ": a tail call, which pushes no return address"
	case n.after.pc == n.before.next && op != x86asm.JMP:
		return "does not jump, as the condition is false"
	case op != x86asm.JMP:
		return "jumps " + n.destination() + ", as the condition is true"
	}
	return "jumps " + n.destination()
}

func (n *narrator) tellResult() string {
	t := n.inside()[0].result
	if !returnsInAccumulator(t, n.arch) || n.index+1 != n.back {
		return ""
	}
	value := n.after.registers.Value(accumulator)
	text := formatNumber(value, int(t.Size))
	if !t.Signed && strings.HasPrefix(text, "-") {
		text = fmt.Sprint(value & (1<<(8*t.Size) - 1))
	}
	return fmt.Sprintf("; the result, %s, is in %s", text, n.resultRegister())
}

func (n *narrator) destination() string {
	from, to := n.before.place, n.after.place
	switch {
	case to.Function != from.Function && to.Function != "":
		return "to " + n.names.Function(to.Function)
	case to.Line == 0 || to.Line == from.Line:
		return "to " + cmp.Or(n.before.target, fmt.Sprintf("%#x", n.after.pc))
	case n.after.pc < n.before.pc:
		return fmt.Sprintf("back to line %d", to.Line)
	}
	return fmt.Sprintf("to line %d", to.Line)
}

func (n *narrator) tellStack() string {
	sp, fp := n.arch.SP, n.arch.FP
	first, _ := n.register(0)
	second, _ := n.register(1)
	lowered := int64(n.before.sp() - n.after.sp())
	switch op := n.before.decoded.Op; {
	case op == x86asm.PUSH:
		return n.tellPush()
	case op == x86asm.POP && n.isSaved(n.read(), fp):
		return "restores the caller's frame pointer"
	case op == x86asm.POP && n.isSaved(n.read(), first):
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
	case lowered > 0 && n.index < n.entered:
		return "reserves " + terminal.Count(lowered, "byte") + " on the stack, for arguments or to keep it aligned"
	case lowered > 0:
		return "makes room on the stack: " + terminal.Count(lowered, "byte") + " for locals, arguments or alignment"
	case n.index > 0 && (n.index == n.back || n.moments[n.index-1].flow == cpu.Calls) && n.arch.PushesArguments():
		return "takes the call's arguments off the stack: " + terminal.Count(-lowered, "byte")
	}
	return "frees " + terminal.Count(-lowered, "byte") + " of the stack"
}

func (n *narrator) isSaved(slot *Slot, register cpu.Register) bool {
	return slot != nil && register != cpu.None && slot.Role == report.RoleSavedRegister && slot.Name == n.name(register)
}

func (n *narrator) tellPush() string {
	register, _ := n.register(0)
	switch slot := n.written(); {
	case n.isSaved(slot, n.arch.FP) && n.setsUpFrame():
		return "saves the caller's frame pointer"
	case n.isSaved(slot, register):
		return "saves the caller's " + n.name(register)
	case n.stackArgument() != nil:
		return "pushes " + n.describeArgument(n.stackArgument())
	}
	return "pushes " + n.described(0)
}

// setsUpFrame reports whether the frame pointer comes to point at what was just pushed.
func (n *narrator) setsUpFrame() bool {
	return slices.ContainsFunc(n.moments[n.index:], func(m *moment) bool { return m.registers.Value(n.arch.FP) == n.after.sp() })
}

// stackArgument returns the argument that the caller's step writes, as the callee will see it, or nil.
func (n *narrator) stackArgument() *Slot {
	address, writes := n.before.used(true)
	if !writes || n.index >= n.entered {
		return nil
	}
	for _, later := range n.moments[n.index+1 : n.entered] {
		if again, writes := later.used(true); writes && again == address {
			return nil
		}
	}
	for _, m := range n.inside() {
		if slot := m.state.slotAt(address); slot != nil && slot.Callee && slot.Role == report.RoleArgument {
			return slot
		}
	}
	return nil
}

func (n *narrator) describeArgument(slot *Slot) string {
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
	register, _ := n.register(0)
	position := slices.Index(n.arch.Arguments, register)
	if n.index >= n.entered || position < 0 || !n.sets(register) {
		return ""
	}
	for i := n.index + 1; i < n.entered-1; i++ {
		later := narrator{attempt: n.attempt, arch: n.arch}
		later.focus(i)
		// Without the callee's word for it, a register that is only passed through is no argument.
		source, _ := later.register(1)
		if later.sets(register) || later.before.flow == cpu.Calls || source == register && n.passed[register] == "" {
			return ""
		}
	}
	if name := n.passed[register]; name != "" {
		return "puts the argument " + name + ", which is " + n.value(0, n.after) + ", in " + n.operand(0)
	}
	if len(n.passed) > 0 {
		return ""
	}
	ordinal := []string{"first", "second", "third", "fourth", "fifth", "sixth"}[position]
	return "puts " + n.value(0, n.after) + " in " + n.operand(0) + ", the register for a " + ordinal + " argument"
}
