package codeflow

import (
	"math"

	"github.com/backtrail/backtrail/internal/cpu"
)

// maxCalleeNesting bounds how deep we look to learn whether a function returns.
const maxCalleeNesting = 12

// unknownPops marks a callee that moves its caller's stack pointer as it likes.
const unknownPops = math.MinInt64

// callee is what a function does to its caller.
type callee struct {
	neverReturns bool
	// jumps marks a place inside a function, which a call reached only because a jump could not.
	jumps bool
	// pops counts the bytes of arguments that it takes off the stack.
	pops int64
	// unread is set if we could not read its return, so that pops is only what is usual.
	unread bool
	// outlined marks a few instructions and a return, such as clang moves out of prologues at -Oz, or millicode.
	outlined bool
}

func (c *chunk) calleeOf(in *cpu.Instruction) callee {
	if in.Millicode {
		return callee{outlined: true}
	}
	call := c.callOf(in)
	if call.Kind != cpu.Direct {
		return callee{unread: true, neverReturns: call.Kind == cpu.Slot && c.isNamedNoReturn(call.Target.Address-c.Base)}
	}
	found, known := c.callees[call.Target]
	if known {
		return found
	}
	if found.unread = true; c.nesting == maxCalleeNesting {
		return found
	}
	if c.callees == nil {
		c.callees = map[cpu.Place]callee{}
	}
	c.callees[call.Target] = found // for a function that calls itself
	c.nesting++
	defer func() { c.nesting-- }()
	found = c.readCallee(call.Target)
	c.callees[call.Target] = found
	return found
}

// readCallee follows a function to its exits, to learn whether it returns and what it then takes off the stack.
func (c *chunk) readCallee(entry cpu.Place) callee {
	a := c.Arch
	jumpsByCall := a.Set(entry.Mode).JumpReach != 0
	if c.isNamedNoReturn(entry.Address) {
		return callee{neverReturns: true}
	}
	if !a.CallPushes() && c.isOutlined(entry) {
		return callee{outlined: true}
	}
	found := callee{neverReturns: c.From(entry.Address) != nil, unread: true}
	s := c.newSearch(entry, 0)
	savesLink, _ := c.linkStore(entry)
	for e := range s.exits {
		if slot, ok := c.slotOf(e.in, e.at.Mode, e.state); ok && c.isNamedNoReturn(slot) {
			continue
		}
		depth, fixed := c.depth(e.state)
		target := e.state.registers[a.PC]
		switch {
		case a.CallPushes() && target == c.returnSlot() || !a.CallPushes() && target == initial(a.LR):
			if !fixed && a.PushesArguments() && e.calls == 0 {
				return callee{pops: unknownPops} // _alloca, _chkstk
			}
			if pops := depth - a.PushedByCall(); e.in.Flow == cpu.Returns && a.PushesArguments() && e.calls > 0 {
				return callee{pops: c.releasedByReturn(e.in) - a.PushedByCall()}
			} else if fixed {
				return callee{pops: pops}
			}
			return callee{}
		case e.in.Flow != cpu.Returns && !e.state.registers[a.SP].loaded:
			found.neverReturns = false // a tail call or a switch, but not longjmp
		case jumpsByCall && fixed && depth > 0 && target.loaded && !savesLink:
			return callee{jumps: true}
		case a.PushesArguments() && e.in.Flow == cpu.Returns && e.calls == 0:
			return callee{pops: unknownPops} // the helpers that set up and take down SEH frames
		case a.PushesArguments() && e.in.Flow == cpu.Returns && (e.unread || !fixed):
			return callee{pops: c.releasedByReturn(e.in) - a.PushedByCall()}
		case e.in.Flow == cpu.Returns && !fixed && !e.state.registers[a.SP].loaded:
			found.neverReturns = false
		}
		if !found.neverReturns && !a.PushesArguments() && !jumpsByCall {
			break
		}
	}
	found.neverReturns = found.neverReturns && !s.exhausted()
	return found
}

// isOutlined reports whether a function runs straight to its return, and leaves the stack and the link register alone.
func (c *chunk) isOutlined(entry cpu.Place) bool {
	const longest = 16
	p := path{at: entry}
	var in cpu.Instruction
	for i := 0; i < longest && c.fetch(&p, &in) && in.Condition == cpu.Always && !in.Writes(c.Arch.LR) && !in.Writes(c.Arch.SP); i++ {
		if in.Flow != cpu.Next {
			return in.Flow == cpu.Returns && in.First().Base == c.Arch.LR && !in.Does(cpu.Load)
		}
	}
	return false
}

// runOutlined applies an outlined callee's instructions to its caller's state.
func (m *machine) runOutlined(s *state, call *cpu.Instruction) {
	const longest = 32
	if !call.Millicode {
		s.registers[m.Arch.LR] = value{}
	}
	p := path{at: m.callOf(call).Target}
	var in cpu.Instruction
	for i := 0; i < longest && m.fetch(&p, &in); i++ {
		if m.execute(s, &in); in.Direct {
			p.at = in.Target
		} else if in.Flow != cpu.Next {
			return
		}
	}
}

// returnSlot is the word on top of the stack where a search began.
func (c *chunk) returnSlot() value {
	return value{origin: origin{base: initial(c.Arch.SP).base, loaded: true}}
}
