package cpu

// isRoot reports whether a frame is the first of its thread: the program's entry, or the child in clone.
func (c *Code) isRoot(pc PC, at place) bool {
	return c.isEntry(pc.Lookup()) || c.isJumpedToFromEntry(pc.Lookup()) || pc.IsReturn() && c.isCloneChild(at)
}

// isEntry reports whether an address is in the straight run of code that starts the process.
func (c *Code) isEntry(address uint64) bool {
	const reach = 160
	p := path{at: c.Arch.placeOf(c.Entry)}
	if c.Entry == 0 || address < p.at.address {
		return false
	}
	if f, ok := c.bounds(address); ok && f.Start != p.at.address {
		return false
	} else if ok {
		// A library's entry is just its first function.
		return !c.analyse(p.at, f.End, true, nil).returns
	}
	var in Instruction
	// What follows the call that does not return is the entry's only if it would stop the program.
	for over := false; address-p.at.address < reach && c.fetch(&p, &in); over = in.Flow == Calls && c.calleeOf(&in).neverReturns {
		if over && in.Flow == Next || in.Flow == Returns || in.Flow == Jumps && in.condition == 0 {
			break
		}
		if in.End() > address || in.Flow == Traps {
			return in.End() > address
		}
	}
	return false
}

// isJumpedToFromEntry reports whether an address is in a function that the entry
// jumps to with no return address, as uClibc's does to __uClibc_main.
func (c *Code) isJumpedToFromEntry(address uint64) bool {
	const reach = 32
	if c.Arch.LR == None || c.Entry == 0 {
		return false
	}
	m := machine{Code: c}
	p := path{state: newState(), at: c.Arch.placeOf(c.Entry)}
	var in Instruction
	for i := 0; i < reach && in.Flow == Next && c.fetch(&p, &in); i++ {
		m.run(&p, &in)
	}
	if in.Flow != Jumps || !in.direct || p.registers[c.Arch.LR] != constant(0) || address < in.target.address {
		return false
	}
	if f, bounded := c.bounds(address); bounded {
		return f.Start == in.target.address
	}
	a := c.analyseUnbounded(in.target, nil)
	return address < a.end && a.reaches(address)
}

// StartsThread reports whether an exact pc is in clone, on the way from the system call to a new
// thread's function. If the parent passes there too, only the call's result tells them apart.
func (c *Code) StartsThread(address uint64, thumb bool) (starts, parentToo bool) {
	const reach = 24
	c.lock.Lock()
	defer c.lock.Unlock()
	var in Instruction
	ways := []place{{address, thumb && c.Arch == ARM}}
	for steps := 0; len(ways) > 0 && steps < reach; steps++ {
		p := path{at: ways[0]}
		ways = ways[1:]
		switch {
		case !c.fetch(&p, &in) || entersKernel(&in):
			return false, false
		case in.Flow == Calls && c.isCloneChild(place{in.Address, p.at.thumb}):
			starts = true
		case in.Flow == Next:
			ways = append(ways, p.at)
		case in.Flow == Jumps && in.direct && in.condition == 0:
			ways = append(ways, in.target)
		case in.Flow == Jumps && in.direct:
			ways, parentToo = append(ways, p.at, in.target), true
		}
	}
	return starts, parentToo
}

// isCloneChild reports whether a call is the one to a new thread's function: it is
// indirect, comes soon after a system call, and is followed at once by the thread's exit.
func (c *Code) isCloneChild(call place) bool {
	const reachBack, reachOn = 96, 6
	m := machine{Code: c}
	p := path{state: newState(), at: call}
	var in Instruction
	if !c.fetch(&p, &in) || in.direct {
		return false
	}
	exits := false
	for i := 0; i < reachOn && c.fetch(&p, &in); i++ {
		if in.Flow != Next {
			number := p.registers[c.Arch.syscallRegister()]
			exits = entersKernel(&in) && (!number.isConstant() || c.Arch.isFinalSyscall(&p.state)) ||
				in.direct && in.condition == 0 && i < 2 && c.isExit(in.target)
			break
		}
		m.run(&p, &in)
	}
	unit := c.Arch.alignment(call.thumb)
	for back := unit; exits && back <= reachBack; back += unit {
		at := place{call.address - back, call.thumb}
		if c.Arch.decode(&in, c.from(at.address), at, 0) && entersKernel(&in) {
			return true
		}
	}
	return false
}

// entersKernel reports whether an instruction makes a system call, as i386 code may by `call gs:[0x10]`.
func entersKernel(in *Instruction) bool {
	e := &in.effects[0]
	return in.Flow == Syscall || in.Flow == Calls && e.vague && e.base == None && e.offset == 0x10
}

// isExit reports whether a function makes the system call that exits before it does anything else of note.
func (c *Code) isExit(function place) bool {
	const reach = 16
	m := machine{Code: c}
	p := path{state: newState(), at: function}
	var in Instruction
	for i := 0; i < reach && c.fetch(&p, &in) && (in.Flow == Next || in.Flow == Syscall); i++ {
		if in.Flow == Syscall {
			return c.Arch.isFinalSyscall(&p.state)
		}
		m.run(&p, &in)
	}
	return c.Name != nil && c.Name(function.address) == "_exit"
}
