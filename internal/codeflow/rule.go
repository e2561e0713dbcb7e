package codeflow

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// maxEpilogueSteps bounds the look for an exit that a table is checked against.
const maxEpilogueSteps = 48

// Rule returns the frame rule at a pc, from the function's own instructions. It
// refuses where they leave doubt. In a thread's root, the return address is Undefined.
func (code *Code) Rule(pc cpu.PC) (rule.Rule, bool) {
	c, at := code.lockAt(pc)
	if c == nil {
		return rule.Rule{}, false
	}
	defer c.lock.Unlock()
	if c.isRoot(pc, at) {
		return c.rootRule(), true
	}
	// Where nothing says where the function starts, searching for its exit is
	// cheaper than finding out, and is usually conclusive.
	_, bounded := c.bounds(pc.Lookup())
	var ahead candidate
	if !bounded {
		if ahead = c.bestExit(pc, at); ahead.confidence == sure {
			return ahead.rule, true
		}
	}
	if s, inGap := c.stateAt(pc); s != nil && (!inGap || ahead.confidence < likely || pc.IsReturn()) {
		if r, ok := c.ruleFromEntry(s); ok {
			return r, true
		}
	}
	if bounded {
		ahead = c.bestExit(pc, at)
	}
	return ahead.rule, ahead.confidence >= likely
}

// RuleInEpilogue returns the rule at an instruction from which the function surely
// leaves within a few more, and without a call. It is cheap.
func (code *Code) RuleInEpilogue(at cpu.Place) (rule.Rule, bool) {
	c, at := code.lockAt(at.Exact())
	if c == nil {
		return rule.Rule{}, false
	}
	defer c.lock.Unlock()
	// After what cannot happen, a compiler may let the code run on into the next function.
	f, bounded := c.bounds(at.Address)
	for e := range c.searchNear(at).exits {
		if bounded && (e.in.Address < f.Start || e.in.Address >= f.End) {
			continue
		}
		if r := c.judgeExit(e, at.Exact()); r.confidence == sure || r.confidence == likely && e.in.Flow == cpu.Returns {
			return r.rule, true
		}
	}
	return rule.Rule{}, false
}

// searchNear starts a search that crosses no call, and takes only a few steps.
func (c *chunk) searchNear(at cpu.Place) *search {
	s := c.newSearch(at, c.blockAt(at))
	s.steps, s.avoidsCalls = maxSearchSteps-maxEpilogueSteps, true
	return s
}

// CandidateRules returns every rule that the instructions suggest at a pc, the doubtful
// too. It is for a walker that has cause to distrust its rule, and can verify another.
func (code *Code) CandidateRules(pc cpu.PC) []rule.Rule {
	c, at := code.lockAt(pc)
	if c == nil {
		return nil
	}
	defer c.lock.Unlock()
	var rules []rule.Rule
	if ahead := c.bestExit(pc, at); ahead.confidence > noCandidate {
		rules = append(rules, ahead.rule)
	}
	if s, _ := c.stateAt(pc); s != nil {
		if r, ok := c.ruleFromEntry(s); ok {
			rules = append(rules, r)
		}
	}
	if c.Arch.Set(at.Mode).SavesByCopy && !pc.IsReturn() {
		// Thumb-1 pops its return address into any register, if there is more to release after it.
		for e := range c.searchNear(at).exits {
			if r, ok := c.ruleFromExit(e.state, e.state.registers[c.Arch.SP], e.state.registers[c.Arch.PC]); ok {
				return append(rules, r)
			}
		}
	}
	return rules
}

// CFAOffset returns how far the CFA is above a register at a pc, if that is fixed.
func (code *Code) CFAOffset(pc cpu.PC, register cpu.Register) (int64, bool) {
	c, at := code.lockAt(pc)
	if c == nil {
		return 0, false
	}
	defer c.lock.Unlock()
	if _, bounded := c.bounds(pc.Lookup()); !bounded && register == c.Arch.SP {
		if ahead := c.bestExit(pc, at); ahead.confidence == sure && ahead.rule.CFA.Register == register {
			return ahead.rule.CFA.Offset, true
		}
	}
	s, _ := c.stateAt(pc)
	if s == nil || register >= cpu.None || s.registers[register].origin != initial(c.Arch.SP).origin {
		return 0, false
	}
	return c.Arch.PushedByCall() - s.registers[register].offset, true
}

// FrameSize returns the CFA less the stack pointer at a pc, even where there is a
// frame pointer. It is not fixed after alloca, or once the stack is realigned.
func (code *Code) FrameSize(pc cpu.PC) (size uint64, ok bool) {
	if len(code.chunks) == 0 {
		return 0, false
	}
	offset, ok := code.CFAOffset(pc, code.source.Arch.SP)
	return uint64(offset), ok && offset >= 0
}

// stateAt returns the state at a pc, counted from its function's entry, or nil.
// At a return address, what the callee may have changed is unknown.
func (c *chunk) stateAt(pc cpu.PC) (_ *state, inGap bool) {
	a := c.analysisAround(pc.Inside())
	if a == nil || a.unsound {
		return nil, false
	}
	s, in := a.stateAt(pc.Lookup())
	if s != nil && pc.IsReturn() {
		if in.Flow != cpu.Calls || in.End() != pc.Address() {
			return nil, false
		}
		a.execute(s, &in)
		a.afterCall(s, &in, 0)
	}
	// With a link register, the prologue that saves it vouches for a start. Without one, something else must.
	if s != nil && !a.bounded && c.Arch.CallPushes() && !a.endsAt(a.start.Address) && !c.followsConvention(s, &in) {
		return nil, false
	}
	return s, !a.reaches(pc.Lookup())
}

// followsConvention reports whether code has kept its caller's registers and, at a call, aligned the stack.
func (c *chunk) followsConvention(s *state, in *cpu.Instruction) bool {
	for r := range cpu.None {
		if c.Arch.Preserved.Has(r) && c.savedFromEntry(s, r).How == rule.Undefined {
			return false
		}
	}
	depth, fixed := c.depth(s)
	if in.Flow != cpu.Calls || !fixed {
		return true
	}
	fit := c.alignmentAt(in, depth)
	return fit == possible || fit == misalignedLocally && c.Arch.PushesArguments()
}
