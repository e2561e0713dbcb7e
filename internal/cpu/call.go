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
	Target          Place
	Kind            CallKind
	// Jump marks a tail call, or a way into a separate part of the function or into millicode.
	Jump bool
}

// CallOf describes an instruction that calls or jumps.
func (a *Arch) CallOf(in *Instruction) Call {
	call := Call{Address: in.Address, Return: in.End(), Jump: in.Flow != Calls || in.Millicode}
	if e := in.First(); in.Direct {
		call.Kind, call.Target = Direct, in.Target
	} else if e.Action == Load && e.IsFixed() && !e.Partial {
		call.Kind, call.Target.Address = Slot, a.Wrap(uint64(e.Offset))
	}
	return call
}

// CallsBefore returns the calls that could end just before a return address, the
// likeliest first. code holds the bytes that lead up to that address.
func (a *Arch) CallsBefore(code []byte, returns Place) []Call {
	set := a.Set(returns.Mode)
	if returns.Address%set.Alignment != 0 {
		return nil
	}
	var calls []Call
	for _, size := range set.CallSizes {
		if size > len(code) {
			continue
		}
		last := code[len(code)-size:]
		if set.OpensCall != nil && !set.OpensCall(last) {
			continue
		}
		if in, _ := a.Decode(last, returns.At(returns.Address-uint64(size))); in.Flow == Calls && !in.Millicode && in.Size == size {
			calls = append(calls, a.CallOf(&in))
		}
	}
	return calls
}
