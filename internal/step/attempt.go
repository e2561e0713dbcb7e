package step

import (
	"cmp"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// maxLeadOut counts the instructions that are shown after the return, to the end of the caller's line.
const maxLeadOut = 8

// attempt is what one thread has done since it came to a line that may call the function.
type attempt struct {
	*watch
	moments []*moment
	// calls are those that have been followed, in order, and call is the innermost that is open.
	calls []*call
	call  *call
	// crossing is set between a call and its callee.
	crossing *crossing
	// pads are the landing pads that are watched during a call, and outerPads those above the function that was asked for.
	pads, outerPads []uint64
	// regions is the memory map at the last moment.
	regions []snapshot.Region
	// stepping is set while the thread runs a single instruction.
	stepping bool
}

func (a *attempt) last() *moment { return a.moments[len(a.moments)-1] }

func (a *attempt) enter(c *call) { a.calls, a.call = append(a.calls, c), c }

// during returns a call's moments, with those of its callees.
func (a *attempt) during(c *call) []*moment {
	return a.moments[c.entered:cmp.Or(c.back, len(a.moments))]
}

// leave closes the calls whose return addresses are no longer on the stack.
func (a *attempt) leave(sp uint64) {
	for ; a.call.depth > 0 && sp > a.call.returnSlot; a.call = a.call.caller {
		a.call.back = len(a.moments)
	}
}

// isInStub reports whether the thread has got no further than the PLT stub of the function that was asked for.
func (a *attempt) isInStub() bool {
	return a.call.depth == 1 && len(a.moments) == a.call.entered+1 && a.last().inStub()
}

// add takes down the present moment.
func (a *attempt) add(v *view) {
	var previous *moment
	if len(a.moments) > 0 {
		previous = a.last()
	}
	if previous != nil && !previous.threw() {
		if previous.skipped != nil {
			previous.skipped.result = v.readResult(previous.skipped)
		}
		if a.call.depth < previous.call.depth && (previous.flow == cpu.Returns || previous.skipped != nil) {
			previous.call.result = v.readResult(previous.call)
		}
	}
	if a.isInStub() {
		a.call.begin(v.Snapshot)
	}
	if a.call.depth == 1 && len(a.moments) == a.call.entered {
		a.outerPads = v.outerPads()
	}
	m := v.observe(a.call, previous)
	if a.call.depth > 0 && m.place.Function == a.call.function {
		a.call.readArguments(v)
	}
	a.moments, a.regions = append(a.moments, m), v.Regions
}

// isOver reports whether the caller has finished with the result, having taken at least one step.
func (a *attempt) isOver(s *snapshot.Snapshot) bool {
	back := a.calls[0].back
	if back == 0 {
		return false
	}
	now, taken := a.last(), len(a.moments)-1-back
	if now.flow == cpu.Calls || now.flow == cpu.Syscall || taken >= maxLeadOut {
		return true
	}
	if taken == 0 {
		return false
	}
	m := s.ModuleAt(now.pc)
	if m == nil || now.flow != cpu.Next || a.moments[len(a.moments)-2].flow != cpu.Next {
		return true
	}
	call := statementAt(m.Image(), a.moments[back].pc-1-m.Bias)
	return call.line == 0 || call.distanceTo(m.Image(), now.pc-m.Bias) != 0
}
