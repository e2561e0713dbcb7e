package codeflow

import "github.com/backtrail/backtrail/internal/cpu"

// isRoot reports whether a frame is the first of its thread: the program's entry, or the child in clone.
func (c *chunk) isRoot(pc cpu.PC, at cpu.Place) bool {
	return c.isEntry(pc.Lookup()) || c.isJumpedToFromEntry(pc.Lookup()) || pc.IsReturn() && c.isCloneChild(at)
}

// isEntry reports whether an address is in the straight run of code that starts the process.
func (c *chunk) isEntry(address uint64) bool {
	const reach = 160
	p := path{at: c.Arch.PlaceOf(c.Entry)}
	if c.Entry == 0 || address < p.at.Address {
		return false
	}
	if f, ok := c.bounds(address); ok && f.Start != p.at.Address {
		return false
	} else if ok {
		// A library's entry is just its first function.
		return !c.analyse(p.at, f.End, true, nil).returns
	}
	var in cpu.Instruction
	// What follows the call that does not return is the entry's only if it would stop the program.
	for over := false; address-p.at.Address < reach && c.fetch(&p, &in); over = in.Flow == cpu.Calls && c.calleeOf(&in).neverReturns {
		if over && in.Flow == cpu.Next || in.Flow == cpu.Returns || in.Flow == cpu.Jumps && in.Condition == cpu.Always {
			break
		}
		if in.End() > address || in.Flow == cpu.Traps {
			return in.End() > address
		}
	}
	return false
}

// isJumpedToFromEntry reports whether an address is in a function that the entry
// jumps to with no return address, as uClibc's does to __uClibc_main.
func (c *chunk) isJumpedToFromEntry(address uint64) bool {
	const reach = 32
	if c.Arch.CallPushes() || c.Entry == 0 {
		return false
	}
	m := machine{chunk: c}
	p := path{state: newState(), at: c.Arch.PlaceOf(c.Entry)}
	var in cpu.Instruction
	for i := 0; i < reach && in.Flow == cpu.Next && c.fetch(&p, &in); i++ {
		m.run(&p, &in)
	}
	if in.Flow != cpu.Jumps || !in.Direct || p.registers[c.Arch.LR] != constant(0) || address < in.Target.Address {
		return false
	}
	if f, bounded := c.bounds(address); bounded {
		return f.Start == in.Target.Address
	}
	a := c.analyseUnbounded(in.Target, nil)
	return address < a.end && a.reaches(address)
}

// StartsThread reports whether an exact pc is in clone, on the way from the system call to a new
// thread's function. If the parent passes there too, only the call's result tells them apart.
func (code *Code) StartsThread(at cpu.Place) (starts, parentToo bool) {
	const reach = 24
	c, _ := code.lockAt(at.Exact())
	if c == nil {
		return false, false
	}
	defer c.lock.Unlock()
	var in cpu.Instruction
	ways := []cpu.Place{at}
	for steps := 0; len(ways) > 0 && steps < reach; steps++ {
		p := path{at: ways[0]}
		ways = ways[1:]
		switch {
		case !c.fetch(&p, &in) || in.EntersKernel():
			return false, false
		case in.Flow == cpu.Calls && c.isCloneChild(p.at.At(in.Address)):
			starts = true
		case in.Flow == cpu.Next:
			ways = append(ways, p.at)
		case in.Flow == cpu.Jumps && in.Direct && in.Condition == cpu.Always:
			ways = append(ways, in.Target)
		case in.Flow == cpu.Jumps && in.Direct:
			ways, parentToo = append(ways, p.at, in.Target), true
		}
	}
	return starts, parentToo
}

// isCloneChild reports whether a call is the one to a new thread's function: it is
// indirect, comes soon after a system call, and is followed at once by the thread's exit.
func (c *chunk) isCloneChild(call cpu.Place) bool {
	const reachBack, reachOn = 96, 6
	m := machine{chunk: c}
	p := path{state: newState(), at: call}
	var in cpu.Instruction
	if !c.fetch(&p, &in) || in.Direct {
		return false
	}
	exits := false
	for i := 0; i < reachOn && c.fetch(&p, &in); i++ {
		if in.Flow != cpu.Next {
			number := p.registers[c.Arch.Linux.CallNumber]
			exits = in.EntersKernel() && (!number.isConstant() || c.isFinalSyscall(&p.state)) ||
				in.Direct && in.Condition == cpu.Always && i < 2 && c.isExit(in.Target)
			break
		}
		m.run(&p, &in)
	}
	unit := c.Arch.Set(call.Mode).Alignment
	for back := unit; exits && back <= reachBack; back += unit {
		if in, _ := c.decode(call.At(call.Address - back)); in.EntersKernel() {
			return true
		}
	}
	return false
}

// isExit reports whether a function makes the system call that exits before it does anything else of note.
func (c *chunk) isExit(function cpu.Place) bool {
	const reach = 16
	m := machine{chunk: c}
	p := path{state: newState(), at: function}
	var in cpu.Instruction
	for i := 0; i < reach && c.fetch(&p, &in) && (in.Flow == cpu.Next || in.Flow == cpu.Syscall); i++ {
		if in.Flow == cpu.Syscall {
			return c.isFinalSyscall(&p.state)
		}
		m.run(&p, &in)
	}
	return c.Name != nil && c.Name(function.Address) == "_exit"
}
