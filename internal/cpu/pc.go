package cpu

// PC is a frame's place in the code. It can only be made as an exact pc or as a
// return address, so that nobody has to remember which ones to step back.
type PC struct {
	address uint64
	returns bool
}

// Exact is the pc of an instruction that faulted or was interrupted.
func Exact(address uint64) PC { return PC{address: address} }

// Return is a return address. On ARM it must not carry the Thumb bit.
func Return(address uint64) PC { return PC{address: address, returns: true} }

// Address returns the pc as the machine held it.
func (p PC) Address() uint64 { return p.address }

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

// Less returns the same kind of pc in addresses that are lower by a bias.
func (p PC) Less(bias uint64) PC { return PC{p.address - bias, p.returns} }
