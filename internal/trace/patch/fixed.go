package patch

import "github.com/backtrail/backtrail/internal/cpu"

// This file follows a register back to the fixed address that it was loaded with, on every way to an instruction.

// fixed is an address of the file's, or what is loaded from there.
type fixed struct {
	address uint64
	loaded  bool
}

// valueAfter returns what an instruction puts in a register, if that is fixed.
func (f *function) valueAfter(i int, register cpu.Register, depth int) (value fixed, ok bool) {
	const deepest = 4
	in := f.decoded(i)
	source, plain := in.Source(register)
	if !plain || source.Index != cpu.None || depth > deepest {
		return fixed{}, false
	}
	if source.Base != cpu.None {
		if value, ok = f.valueBefore(i, source.Base, depth+1); !ok || value.loaded && (source.Loads || source.Displacement != 0) {
			return fixed{}, false
		}
	}
	return fixed{value.address + uint64(source.Displacement), value.loaded || source.Loads}, true
}

// valueBefore returns what a register holds at an instruction, if every way there gives it the same fixed value.
func (f *function) valueBefore(at int, register cpu.Register, depth int) (value fixed, known bool) {
	const furthest = 4096
	arch, seen := f.image.Arch, map[int]bool{}
	queue, ok := f.appendPredecessors(nil, at)
	for ; ok && len(queue) > 0; queue = queue[1:] {
		i := queue[0]
		if seen[i] {
			continue
		}
		seen[i] = true
		switch in := f.decoded(i); {
		case in.Flow == cpu.Calls && !arch.Preserved.Has(register), len(seen) > furthest:
			return fixed{}, false
		case in.Writes(register):
			own, isFixed := f.valueAfter(i, register, depth)
			ok, value, known = isFixed && (!known || own == value), own, true
		default:
			queue, ok = f.appendPredecessors(queue, i)
		}
	}
	return value, known && ok
}

// appendPredecessors adds the instructions that may run just before one, and reports whether they are all known.
func (f *function) appendPredecessors(list []int, i int) ([]int, bool) {
	in := &f.instructions[i]
	if in.fallenInto {
		list = append(list, i-1)
	}
	for source := in.firstSource; source != nowhere; source = f.instructions[source].nextSource {
		list = append(list, int(source))
	}
	if in.isCase {
		for j := range f.instructions {
			if other := &f.instructions[j]; other.Flow == cpu.Jumps && !other.Direct && other.Use == cpu.NoAddress {
				list = append(list, j)
			}
		}
	}
	return list, !in.isEntered && !in.isPad && !in.unreached && i != f.entry
}

func (f *function) decoded(i int) cpu.Instruction {
	in, _ := f.image.Arch.Decode(f.bytesOf(&f.instructions[i]), cpu.Place{Address: f.instructions[i].Address})
	return in
}
