package cpu

// CallKind says how much an instruction tells of where it goes.
type CallKind uint8

// The kinds.
const (
	Indirect CallKind = iota // through a register, or memory that a register points at
	Direct                   // to Target
	Slot                     // through the pointer that is stored at Target, as in a GOT or IAT
)

// Call is a call, or a jump that leaves a function.
type Call struct {
	// Address is the instruction's, and Return that of the next.
	Address, Return uint64
	Kind            CallKind
	// Target has no Thumb bit; Thumb is the state in which a direct target runs.
	Target uint64
	Thumb  bool
	// Jump marks a tail call, or a jump to a separate part of the function.
	Jump bool
}

func (a *Arch) callOf(in *Instruction) Call {
	call := Call{Address: in.Address, Return: in.End(), Jump: in.Flow != Calls}
	if in.direct {
		call.Kind, call.Target, call.Thumb = Direct, in.target.address, in.target.thumb
	} else if e := in.effects[0]; in.count > 0 && e.action == load && e.base == None && e.index == None && !e.vague {
		call.Kind, call.Target = Slot, a.Wrap(uint64(e.offset))
	}
	return call
}

// MaxCallSize is the most bytes before a return address that CallsBefore looks at.
const MaxCallSize = 8

// CallsBefore returns the calls that could end just before a return address, the
// likeliest first. code holds the bytes that lead up to that address.
func (a *Arch) CallsBefore(code []byte, returnAddress uint64, thumb bool) []Call {
	if returnAddress%a.alignment(thumb) != 0 {
		return nil
	}
	sizes := []int{4, 8}
	if a.LR == None {
		sizes = []int{5, 6, 2, 3, 7, 4}
	} else if thumb {
		sizes = []int{4, 2}
	}
	var calls []Call
	var in Instruction
	for _, size := range sizes {
		if size > len(code) {
			continue
		}
		last := code[len(code)-size:]
		if a.LR == None && last[0] != 0xe8 && (last[0] != 0xff || last[1]&0x38 != 0x10) {
			continue
		}
		if a.decode(&in, last, place{returnAddress - uint64(size), thumb}, 0) && in.Flow == Calls && in.Size == size {
			calls = append(calls, a.callOf(&in))
		}
	}
	return calls
}
