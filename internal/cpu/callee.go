package cpu

import (
	"math"
	"strings"
)

// maxCalleeNesting bounds how deep we look to learn whether a function returns.
const maxCalleeNesting = 12

// unknownPops marks a callee that moves its caller's stack pointer as it likes.
const unknownPops = math.MinInt64

// callee is what a function does to its caller.
type callee struct {
	neverReturns bool
	// jumps marks a place inside a function: Thumb-1 jumps far with bl.
	jumps bool
	// pops counts the bytes of arguments that it takes off the stack.
	pops int64
	// blind is set if pops is only what is usual, since we could not read its return.
	blind bool
	// straight marks a few instructions and a return, such as clang moves out of prologues at -Oz.
	straight bool
}

func (c *Code) calleeOf(in *Instruction) callee {
	call := c.Arch.callOf(in)
	if call.Kind != Direct {
		return callee{blind: true, neverReturns: call.Kind == Slot && c.isNamedNoReturn(call.Target)}
	}
	found, known := c.callees[in.target]
	if known {
		return found
	}
	if found.blind = true; c.nesting == maxCalleeNesting {
		return found
	}
	if c.callees == nil {
		c.callees = map[place]callee{}
	}
	c.callees[in.target] = found // for a function that calls itself
	c.nesting++
	defer func() { c.nesting-- }()
	found = c.readCallee(in.target)
	c.callees[in.target] = found
	return found
}

func (c *Code) readCallee(entry place) callee {
	a := c.Arch
	if c.isNamedNoReturn(entry.address) {
		return callee{neverReturns: true}
	}
	if a.LR != None && c.isStraight(entry) {
		return callee{straight: true}
	}
	found := callee{neverReturns: c.from(entry.address) != nil, blind: true}
	s := c.newSearch(entry, 0)
	savesLink, _ := c.linkStore(entry)
	for e := range s.exits {
		if slot, ok := c.slotOf(e); ok && c.isNamedNoReturn(slot) {
			continue
		}
		depth, fixed := a.depth(e.state)
		target := e.state.registers[a.PC]
		switch {
		case a.LR == None && target == c.returnSlot() || a.LR != None && target == initial(a.LR):
			if !fixed && a == I386 && e.calls == 0 {
				return callee{pops: unknownPops} // _alloca, _chkstk
			}
			if pops := depth - a.pushedByCall(); e.in.Flow == Returns && a == I386 && e.calls > 0 {
				return callee{pops: e.in.effects[1].offset - a.pushedByCall()}
			} else if fixed {
				return callee{pops: pops}
			}
			return callee{}
		case e.in.Flow != Returns && !e.state.registers[a.SP].loaded:
			found.neverReturns = false // a tail call or a switch, but not longjmp
		case entry.thumb && fixed && depth > 0 && target.loaded && !savesLink:
			return callee{jumps: true}
		case a == I386 && e.in.Flow == Returns && e.calls == 0:
			return callee{pops: unknownPops} // the helpers that set up and take down SEH frames
		case a == I386 && e.in.Flow == Returns && (e.blind || !fixed):
			return callee{pops: e.in.effects[1].offset - a.pushedByCall()}
		case e.in.Flow == Returns && !fixed && !e.state.registers[a.SP].loaded:
			found.neverReturns = false
		}
		if !found.neverReturns && a != I386 && !entry.thumb {
			break
		}
	}
	found.neverReturns = found.neverReturns && !s.exhausted()
	return found
}

func (c *Code) isStraight(entry place) bool {
	const longest = 16
	p := path{at: entry}
	var in Instruction
	for i := 0; i < longest && c.fetch(&p, &in) && in.condition == 0 && !in.Writes(c.Arch.LR) && !in.Writes(c.Arch.SP); i++ {
		if in.Flow != Next {
			return in.Flow == Returns && in.count == 1 && in.effects[0].base == c.Arch.LR
		}
	}
	return false
}

// runStraight applies a straight callee's instructions to its caller's state.
func (m *machine) runStraight(s *state, call *Instruction) {
	p := path{at: call.target}
	var in Instruction
	for s.registers[m.Arch.LR] = (value{}); m.fetch(&p, &in) && in.Flow == Next; {
		m.execute(s, &in)
	}
}

// returnSlot is the word on top of the stack where a reading began.
func (c *Code) returnSlot() value {
	return value{origin: origin{base: initial(c.Arch.SP).base, loaded: true}}
}

// comesBack reports whether control may reach the instruction after a call.
func (c *Code) comesBack(in *Instruction, callee callee) bool {
	if callee.neverReturns {
		return false
	}
	if f, bounded := c.bounds(in.Address); bounded {
		return in.End() < f.End
	}
	return !c.precedesFunction(in.End())
}

// precedesFunction reports whether x86 code is padding and then a prologue. On
// other CPUs, running on into a function shows by the loss of the link register.
func (c *Code) precedesFunction(address uint64) bool {
	const reach = 3
	a := c.Arch
	next := c.pastPadding(place{address: address})
	if a.LR != None || next == address || next%16 != 0 {
		return false
	}
	var in Instruction
	p := path{at: place{address: next}}
	for i := 0; i < reach && c.fetch(&p, &in) && in.Flow == Next; i++ {
		// A loop in i386 code may well start by pushing arguments.
		if e := in.effects[0]; in.Writes(a.SP) && !a.raisesStack(&in) && (a == AMD64 || e.action == store && e.register == a.FP && i == 0) {
			return true
		}
	}
	return false
}

// pastPadding returns the first address from a place on that holds no padding.
func (c *Code) pastPadding(at place) uint64 {
	const reach = 64
	var in Instruction
	for start := at.address; at.address-start < reach && c.Arch.decode(&in, c.from(at.address), at, 0) && in.padding; {
		at.address = in.End()
	}
	return at.address
}

// isNamedNoReturn knows the library functions that never return, whose code may
// be in another image or may hide the fact.
func (c *Code) isNamedNoReturn(address uint64) bool {
	if c.Name == nil {
		return false
	}
	name, _, _ := strings.Cut(c.Name(address), "@")
	switch strings.TrimLeft(name, "_") {
	case "abort", "exit", "Exit", "quick_exit", "thrd_exit", "pthread_exit", "err", "errx", "verr", "verrx",
		"assert", "assert_fail", "assert_perror_fail", "assert_func", "assert2",
		"stack_chk_fail", "stack_chk_fail_local", "chk_fail", "fortify_fail", "libc_fatal", "malloc_printerr",
		"longjmp", "siglongjmp", "longjmp_chk", "libc_start_main", "uClibc_main", "pthread_unwind_next",
		"Unwind_Resume", "cxa_throw", "cxa_rethrow", "cxa_bad_cast", "cxa_bad_typeid", "cxa_end_cleanup",
		"cxa_pure_virtual", "cxa_call_unexpected", "cxa_call_terminate", "cxa_throw_bad_array_new_length",
		"ZSt9terminatev", "ExitProcess", "ExitThread", "CxxThrowException", "invalid_parameter_noinfo_noreturn":
		return strings.HasPrefix(name, "__") || !strings.HasPrefix(strings.TrimLeft(name, "_"), "assert")
	}
	return strings.HasPrefix(name, "_ZSt") && (strings.Contains(name, "__throw_") || strings.Contains(name, "__glibcxx_assert_fail"))
}
