package step

import (
	"cmp"
	"fmt"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/names"
)

// narrator says what each step did. It has hindsight: a word is called
// an argument as it is pushed, though only the callee's frame shows it to be one.
type narrator struct {
	*attempt
	arch  *cpu.Arch
	names *names.Shortener
	// passed names the argument that each call finds in each register, where its prologue shows that.
	passed map[*call]map[cpu.Register]string
	// coming holds, by step, the followed call that it may be preparing.
	coming map[int]*call
	// settled holds the steps that put a call's result in its register.
	settled map[int]bool

	// before and after surround the step being told.
	index         int
	before, after *moment
}

func newNarrator(a *attempt, short *names.Shortener) *narrator {
	n := &narrator{
		attempt: a, arch: a.moments[0].arch, names: short,
		passed: map[*call]map[cpu.Register]string{}, coming: map[int]*call{}, settled: map[int]bool{},
	}
	for _, c := range a.calls {
		n.findPreparation(c)
		n.findPassed(c)
		n.findSettling(c)
	}
	return n
}

// findSettling finds the last step of a call that sets the register for its result.
func (n *narrator) findSettling(c *call) {
	if c.result.text == "" || !fitsRegister(c.resultType, n.arch) {
		return
	}
	for i := c.back - 1; i >= c.entered; i-- {
		if m := n.moments[i]; m.flow == cpu.Calls || m.sets(n.arch.Result, n.moments[i+1]) {
			n.settled[i] = n.settled[i] || m.call == c && n.moments[i+1].call == c && m.flow != cpu.Calls
			return
		}
		if n.moments[i].call != c {
			return
		}
	}
}

func (n *narrator) focus(index int) {
	n.index, n.before, n.after = index, n.moments[index], n.moments[min(index+1, len(n.moments)-1)]
}

func (n *narrator) sets(register cpu.Register) bool { return n.before.sets(register, n.after) }

// tell returns the sentence for the step from one moment to the next.
func (n *narrator) tell(index int) string {
	n.focus(index)
	sentence := cmp.Or(n.tellFlow(), n.tellStack(), n.tellArgument(), n.tellData())
	if n.settled[index] {
		sentence += ": the result is now in " + n.before.call.result.where
	}
	return sentence
}

// tellLast returns the sentence for an instruction that the thread never got past.
func (n *narrator) tellLast(end End) string {
	n.focus(len(n.moments) - 1)
	calls := n.before.flow == cpu.Calls || n.before.skipped != nil
	switch {
	case n.before.threw():
		return "calls " + n.callee() + ", which does not return: an exception leaves " + n.names.Function(n.calls[0].function)
	case calls && end == Crashed:
		return "calls " + n.callee() + ", and the program crashes before that returns"
	case calls:
		return "calls " + n.callee() + ", which never comes back here"
	case end == Crashed:
		return "the program crashes here"
	}
	return "the program ends here"
}

// callee names the function that is stepped over.
func (n *narrator) callee() string {
	if c := n.before.skipped; n.before.target == "" && c != nil && c.function != "" {
		return n.names.Function(c.function) + " through a pointer"
	}
	return cmp.Or(n.before.target, "a function through a pointer")
}

func (n *narrator) name(register cpu.Register) string { return n.arch.RegisterNames[register] }

func (n *narrator) tellFlow() string {
	entering := n.after.call.depth > n.before.call.depth
	switch op := n.before.decoded.Op; {
	case n.before.threw():
		return "calls " + n.callee() + ", which does not return: an exception lands in " + n.returnedTo() + ", to be caught or to run destructors"
	case n.before.flow == cpu.Calls && entering:
		return "calls " + n.names.Function(n.after.call.function) + ": pushes the return address, and jumps"
	case n.before.flow == cpu.Calls && (strings.Contains(n.before.target, "get_pc_thunk") || n.after.sp() < n.before.sp()):
		return "learns its own address, to find static data from there"
	case n.before.flow == cpu.Calls:
		return "calls " + n.callee() + ", which is stepped over" + n.tellSkipped()
	case n.before.flow == cpu.Syscall:
		return "makes a system call"
	case n.before.flow == cpu.Returns:
		return "returns to " + n.returnedTo() + ": pops the return address" + n.tellResult()
	case n.before.flow != cpu.Jumps:
		return ""
	case n.before.skipped != nil:
		return "jumps to " + n.callee() + ": a tail call, which is stepped over, and returns to " + n.returnedTo() + n.tellResult()
	case n.before.inStub():
		return "goes on to the library's function, which the loader finds if this is its first call"
	case entering:
		return "jumps to " + n.names.Function(n.after.call.function) + ": a tail call, which pushes no return address"
	case n.after.pc == n.before.next && op != x86asm.JMP:
		return "does not jump, as the condition is false"
	case op != x86asm.JMP:
		return "jumps " + n.destination() + ", as the condition is true"
	}
	return "jumps " + n.destination()
}

func (n *narrator) returnedTo() string {
	return cmp.Or(n.after.innermost().label(n.names), "the caller")
}

func (n *narrator) tellResult() string {
	if r := n.before.call.result; r.text != "" && n.after.call != n.before.call {
		return "; the result, " + shorten(r.text, widestValue) + ", is in " + r.where
	}
	return ""
}

// tellSkipped tells what a call that was stepped over returned. Without its type, that is what the caller takes from it.
func (n *narrator) tellSkipped() (told string) {
	c := n.before.skipped
	if c == nil {
		return ""
	}
	if c.depth > MaxDepth && n.isAkin(c) {
		told = fmt.Sprintf(" at this depth of %d calls", MaxDepth)
	}
	if c.result.text != "" {
		return told + "; it returns " + shorten(c.result.text, widestValue) + " in " + c.result.where
	}
	if size := n.takenResult(); size > 0 {
		register, _ := accumulatorPair(size)
		return told + "; it leaves " + n.number(n.after.registers.Value(n.arch.Result), size, false) + " in " + nameOf(register)
	}
	return told
}

// takenResult returns how many bytes of the result's register the next few instructions use.
func (n *narrator) takenResult() (size int) {
	const reach = 4
	for _, m := range n.moments[n.index+1 : min(n.index+1+reach, len(n.moments))] {
		first, second := m.registerPart(0), m.registerPart(1)
		switch op := m.decoded.Op; {
		case m.flow != cpu.Next, op == x86asm.XOR && first == second:
			return 0
		case second.register == n.arch.Result:
			return second.size
		case first.register == n.arch.Result && (m.moves() || op == x86asm.LEA || op == x86asm.POP):
			return 0
		case first.register == n.arch.Result:
			return first.size
		}
	}
	return 0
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
