package cpu

// Mode picks one of a CPU's instruction sets.
type Mode uint8

// The modes. Only some CPUs have the second.
const (
	Standard Mode = iota
	// Compact is a set of shorter instructions, such as Thumb. A pointer to such code is odd.
	Compact
)

// Place is the address of some code, and the instruction set that it is in.
type Place struct {
	Address uint64
	Mode    Mode
}

// At returns another address in the same instruction set.
func (p Place) At(address uint64) Place { return Place{address, p.Mode} }

// Pointer returns the place as a program would store it.
func (p Place) Pointer() uint64 { return p.Address | uint64(p.Mode) }

// HasModes reports whether a CPU has more than one instruction set. A nil Arch has not.
func (a *Arch) HasModes() bool { return a != nil && len(a.Sets) > 1 }

// Modes lists the instruction sets that code may be in.
func (a *Arch) Modes() []Mode {
	if a.HasModes() {
		return []Mode{Standard, Compact}
	}
	return []Mode{Standard}
}

// PlaceOf returns where a pointer to code leads.
func (a *Arch) PlaceOf(pointer uint64) Place {
	if a.HasModes() {
		return Place{pointer &^ 1, Mode(pointer & 1)}
	}
	return Place{Address: pointer}
}

// Executing returns the instruction that a thread is about to run.
func (a *Arch) Executing(registers *Registers) PC {
	pc := Exact(registers.Value(a.PC))
	if a.Firmware != nil && a.Firmware.CompactOnly {
		return pc.In(Compact)
	}
	if a.ModeFlag == 0 {
		return a.PlaceOf(pc.address).Exact()
	}
	if registers.Value(a.Flags)&a.ModeFlag != 0 {
		return pc.In(Compact)
	}
	return pc
}

// PC is a frame's place in the code. It can only be made as an exact pc or as a
// return address, so that nobody has to remember which ones to step back.
type PC struct {
	address uint64
	mode    Mode
	returns bool
}

// Exact is the pc of an instruction that faulted or was interrupted.
func Exact(address uint64) PC { return PC{address: address} }

// Return is a return address, without the bit that gives its mode.
func Return(address uint64) PC { return PC{address: address, returns: true} }

// Exact returns the pc of the instruction at a place.
func (p Place) Exact() PC { return Exact(p.Address).In(p.Mode) }

// Return returns a place as a return address.
func (p Place) Return() PC { return Return(p.Address).In(p.Mode) }

// In returns the same pc in another instruction set.
func (p PC) In(mode Mode) PC { return PC{p.address, mode, p.returns} }

// Address returns the pc as the machine held it.
func (p PC) Address() uint64 { return p.address }

// Place returns the address with its instruction set.
func (p PC) Place() Place { return Place{p.address, p.mode} }

// IsReturn reports whether the pc is a return address.
func (p PC) IsReturn() bool { return p.returns }

// Lookup returns an address inside the instruction that the frame is executing,
// for finding its line and its unwind rule.
func (p PC) Lookup() uint64 {
	if p.returns {
		return p.address - 1
	}
	return p.address
}

// Inside is Lookup, with the instruction set.
func (p PC) Inside() Place { return Place{p.Lookup(), p.mode} }

// Less returns the same kind of pc in addresses that are lower by a bias.
func (p PC) Less(bias uint64) PC { return PC{p.address - bias, p.mode, p.returns} }
