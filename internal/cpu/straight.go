package cpu

// maxStraight bounds the code that is read in one line, in bytes.
const maxStraight = 1 << 20

// ConstantArgument returns the first argument of the call that ends at a return address,
// if the instructions just before it make that a constant, whichever way they were reached.
func (c *Code) ConstantArgument(returnAddress uint64, thumb bool) (uint64, bool) {
	const rdi = 5
	register := Register(0)
	if c.Arch == AMD64 {
		register = rdi
	}
	f, ok := c.FunctionAround(returnAddress-1, thumb)
	if !ok || c.Arch == I386 || f.End-f.Start > maxStraight {
		return 0, false
	}
	// Calls with different arguments may share their last instructions.
	start := f.Start
	var in Instruction
	for p := (path{at: place{f.Start, thumb}}); p.at.address < f.End; {
		if !c.fetch(&p, &in) {
			p.at.address += c.Arch.alignment(thumb)
			continue
		}
		if in.direct && in.target.address < returnAddress {
			start = max(start, in.target.address)
		}
		if in.Flow != Next && in.End() < returnAddress && (in.condition == 0 || in.Flow != Jumps) {
			start = max(start, in.End())
		}
	}
	m := machine{Code: c}
	for p := (path{state: newState(), at: place{start, thumb}}); p.at.address < returnAddress && c.fetch(&p, &in); m.run(&p, &in) {
		if v := p.registers[register]; in.Flow == Calls && in.End() == returnAddress {
			return c.Arch.Wrap(uint64(v.offset)), v.isConstant()
		}
	}
	return 0, false
}

// Restores reports whether a register may be written between an address and its function's
// return. To make room in one instruction, ARM code pushes registers that it never pops.
func (c *Code) Restores(register Register, address uint64, thumb bool) bool {
	const mostRead = 256
	p := path{at: place{address, thumb}}
	var in Instruction
	for range mostRead {
		switch {
		case !c.fetch(&p, &in) || in.Writes(register):
			return true
		case in.Flow == Jumps && in.direct && in.ends():
			p.at = in.target
		case in.ends():
			return in.Flow != Returns
		}
	}
	return true
}
