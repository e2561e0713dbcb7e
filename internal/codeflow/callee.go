package codeflow

import (
	"math"
	"strings"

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

// comesBack reports whether control may reach the instruction after a call.
func (c *chunk) comesBack(in *cpu.Instruction, callee callee) bool {
	if callee.neverReturns {
		return false
	}
	if f, bounded := c.bounds(in.Address); bounded {
		return in.End() < f.End
	}
	return !c.precedesFunction(in.End())
}

// precedesFunction reports whether code is padding and then a prologue. It is not asked where
// there is a link register, since running on into a function then shows by the loss of that.
func (c *chunk) precedesFunction(address uint64) bool {
	const reach, functionAlignment = 3, 16
	a := c.Arch
	next := c.pastPadding(cpu.Place{Address: address})
	if !a.CallPushes() || next == address || next%functionAlignment != 0 {
		return false
	}
	var in cpu.Instruction
	p := path{at: cpu.Place{Address: next}}
	for i := 0; i < reach && c.fetch(&p, &in) && in.Flow == cpu.Next; i++ {
		// A loop may well start by pushing arguments.
		if e := in.First(); in.Writes(a.SP) && !c.raisesStack(&in) && (!a.PushesArguments() || e.Action == cpu.Store && e.Register == a.FP && i == 0) {
			return true
		}
	}
	return false
}

// pastPadding returns the first address from a place on that holds no padding.
func (c *chunk) pastPadding(at cpu.Place) uint64 {
	const reach = 64
	for start := at.Address; at.Address-start < reach; {
		in, _ := c.decode(at)
		if !in.Padding {
			break
		}
		at.Address = in.End()
	}
	return at.Address
}

// isNamedNoReturn knows the library functions that never return, whose code may
// be in another image or may hide the fact.
func (c *chunk) isNamedNoReturn(address uint64) bool {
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
