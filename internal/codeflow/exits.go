package codeflow

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// confidence is how far the rule that an exit suggests can be relied on.
type confidence uint8

const (
	noCandidate confidence = iota
	// doubtful rests on a guess about a callee or a jump.
	doubtful
	// likely is right unless the code is unusual; the function's start would settle it.
	likely
	sure
)

// candidate is a rule that one exit suggests.
type candidate struct {
	rule       rule.Rule
	confidence confidence
}

// bestExit finds the rule at a pc by searching for where the function leaves.
func (c *chunk) bestExit(pc cpu.PC, at cpu.Place) candidate {
	s := c.newSearch(at, c.blockAt(at))
	if pc.IsReturn() {
		// Even a conditional call was made.
		t := s.ready[0]
		c.fetch(&t.path, &t.call)
		s.ready, s.waiting = nil, s.ready
	}
	var best candidate
	for e := range s.exits {
		if r := c.judgeExit(e, pc); r.confidence > best.confidence {
			best = r
		}
		if best.confidence == sure || best.confidence == likely && e.in.Flow == cpu.Returns && (pc.IsReturn() || e.calls > 0) {
			break
		}
	}
	return best
}

func (c *chunk) judgeExit(e exit, pc cpu.PC) candidate {
	a := c.Arch
	cfa, returnAddress, confidence := c.leavesWith(e)
	r, ok := c.ruleFromExit(e.state, cfa, returnAddress)
	if !ok || confidence == noCandidate {
		return candidate{}
	}
	for _, saved := range r.Saved {
		if saved.How == rule.AtOffset && saved.Offset >= 0 {
			return candidate{} // the word was not in the frame
		}
	}
	if r.CFA.Expression != nil {
		confidence = min(confidence, likely) // the prologue may give a simpler rule
	} else if r.CFA.Register == a.SP {
		switch {
		case cfa.offset < a.PushedByCall(), returnAddress.address().origin == cfa.origin && returnAddress.at < 0:
			return candidate{}
		case a.CallPushes() && e.calls > 0 && cfa.offset == a.PushedByCall():
			// This is also what running on into the whole of the next function gives.
			confidence = doubtful
		case a.PushesArguments() && e.unread && !pc.IsReturn():
			confidence = min(confidence, doubtful)
		case a.PushesArguments() && e.calls > 0:
			// Arguments may be left on the stack at a call that does not come back, or be popped by one that does.
			confidence = min(confidence, likely)
		case cfa.offset == a.PushedByCall():
			// A case that cannot happen may lead to the end of the function, and so into the next.
			confidence = min(confidence, likely)
		}
		if a.CallPushes() && pc.IsReturn() && cfa.offset%a.StackAlignment != 0 && !c.CalleesPop {
			confidence = min(confidence, doubtful)
		}
	}
	for _, one := range e.state.slots {
		// What was saved on the way by one register and restored by another may be the same word.
		if register, ok := one.value.register(); ok && c.restored().Has(register) && one.address.origin != cfa.origin {
			confidence = min(confidence, doubtful)
		}
	}
	return candidate{r, confidence}
}

// leavesWith returns the CFA and the return address, if an exit does leave the function.
func (c *chunk) leavesWith(e exit) (cfa, returnAddress value, _ confidence) {
	a := c.Arch
	sp, target := e.state.registers[a.SP], e.state.registers[a.PC]
	_, throughSlot := c.slotOf(e.in, e.at.Mode, e.state)
	tailCall := throughSlot || e.in.Direct
	if a.CallPushes() {
		word := a.PushedByCall()
		if e.in.Flow == cpu.Returns {
			return sp.plus(word - c.releasedByReturn(e.in)), target, sure
		}
		if tailCall && e.pushedSlot {
			sp = sp.plus(2 * word)
		}
		m := machine{chunk: c}
		return sp.plus(word), m.load(e.state, sp), tailCallConfidence(tailCall, e.released)
	}
	popped := func(v value) bool { return v.loaded && v.address().origin == sp.origin && int64(v.at) < sp.offset }
	lr := e.state.registers[a.LR]
	switch {
	case e.in.Millicode:
		// It goes back into the function, whose frame it has built.
		return sp, lr, noCandidate
	case e.in.Flow == cpu.Returns, !e.in.Direct && (target == initial(a.LR) || a.Set(e.at.Mode).SavesByCopy && e.released && popped(target) && !popped(lr)):
		return sp, target, sure
	case popped(lr):
		return sp, lr, sure
	}
	return sp, lr, tailCallConfidence(tailCall, e.released)
}

// tailCallConfidence judges a jump, which may also be that of a switch.
func tailCallConfidence(certain, afterEpilogue bool) confidence {
	switch {
	case certain:
		return sure
	case afterEpilogue:
		return likely
	}
	return doubtful
}
