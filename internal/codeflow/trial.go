package codeflow

import "github.com/backtrail/backtrail/internal/cpu"

const (
	maxTrialSteps = 300
	// maxHiddenPops is how much callees that return structures may have popped on the way.
	maxHiddenPops = 12
)

// fit is how well code agrees with a state.
type fit uint8

const (
	contradicts fit = iota
	// misaligned code calls an unread function with the stack out of line, which the convention forbids.
	misaligned
	// misalignedLocally code calls only readable functions so. GCC does that when it knows that they need no alignment.
	misalignedLocally
	possible
	proven
)

// try runs the code at an address from a state, until something bears it out or contradicts it.
// Joining the function's known code with the right stack is proof. So is a clean return, if returnsCount.
func (a *analysis) try(at uint64, s *state, returnsCount bool) fit {
	arch := a.Arch
	p := path{state: *s, at: a.start.At(at)}
	verdict, unread := possible, false
	var in cpu.Instruction
	for range maxTrialSteps {
		a.steps++
		if a.has(p.at.Address, first) {
			return a.tryJoin(p.at.Address, &p.state, verdict, in.Flow == cpu.Calls || in.Padding)
		}
		if !a.holds(p.at.Address) || a.has(p.at.Address, covered) || !a.fetch(&p, &in) {
			break
		}
		out := a.run(&p, &in)
		depth, fixed := a.depth(out)
		switch {
		case in.Flow == cpu.Returns:
			depth -= a.releasedByReturn(&in)
			switch {
			case unread && depth < 0 && depth >= -maxHiddenPops:
				return min(verdict, misalignedLocally)
			case fixed && depth != 0, !arch.CallPushes() && out.registers[arch.PC] != initial(arch.LR):
				return contradicts
			case returnsCount && fixed:
				return proven
			}
			return verdict
		case fixed && depth > 0:
			return contradicts
		case in.Flow == cpu.Jumps && in.Direct && a.has(in.Target.Address, first):
			return a.tryJoin(in.Target.Address, out, verdict, false)
		case in.Flow == cpu.Jumps && in.Direct && in.Condition == cpu.Always && in.Target.Mode == p.at.Mode:
			p.at = in.Target
			continue
		case in.Flow == cpu.Calls:
			callee := a.calleeOf(&in)
			if _, saved := p.slotOf(initial(arch.ReturnRegister())); !saved && !callee.outlined {
				return contradicts
			}
			if unread = unread || callee.unread && arch.PushesArguments(); fixed {
				verdict = min(verdict, a.alignmentAt(&in, depth))
			}
			if !a.comesBack(&in, callee) || callee.jumps || a.endsAt(in.End()) {
				return verdict
			}
			a.passCall(&p, &in)
		}
		if in.Ends() {
			break
		}
	}
	return verdict
}

// alignmentAt judges the depth of the stack at a call. Only code that pushes single words can get it wrong.
func (c *chunk) alignmentAt(in *cpu.Instruction, depth int64) fit {
	if !c.Arch.CallPushes() || c.CalleesPop || (depth-c.Arch.PushedByCall())%c.Arch.StackAlignment == 0 || in.Direct && c.onlyGetsPC(in.Target) {
		return possible
	}
	if callee := c.calleeOf(in); callee.unread || callee.neverReturns {
		return misaligned
	}
	return misalignedLocally
}

// tryJoin compares a state with the one that is known at an address.
func (a *analysis) tryJoin(address uint64, s *state, otherwise fit, afterCall bool) fit {
	known, _ := a.stateAt(address)
	if known == nil {
		return otherwise
	}
	depth, fixed := a.depth(s)
	want, alsoFixed := a.depth(known)
	switch {
	case fixed && alsoFixed && depth == want && (want != 0 || address != a.start.Address):
		return proven
	case fixed && alsoFixed && depth != want && !afterCall && !a.agreeOnCFA(known, s):
		return contradicts
	}
	return otherwise
}
