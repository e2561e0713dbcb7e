package values

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
)

// What a function's instructions, and its callers', show of its values.

const (
	// maxPrologue and maxUntilRead count instructions. A prologue without optimization stores each argument in about three.
	maxPrologue, maxUntilRead = 128, 64
	// maxCallers is how many calls are searched for a use of a result.
	maxCallers = 16
)

// prologue is what a function does from its entry to its first branch.
type prologue struct {
	// spills are its stores to the stack, in order. Their Offset counts from the CFA, and their Register is the one in
	// which the bytes came to the function, or None.
	spills []cpu.Piece
	// fromCFA holds the offsets that the stack pointer and the frame pointer have in the function's body.
	fromCFA map[cpu.Register]int64
	end     uint64
}

// origin says that a register's low bytes are those that another had at the entry.
type origin struct {
	register cpu.Register
	size     uint64
}

func readPrologue(image *module.Image, entry uint64) *prologue {
	arch := image.Arch
	origins, offsets := map[cpu.Register]origin{}, map[cpu.Register]int64{arch.SP: -arch.PushedByCall()}
	for _, r := range slices.Concat(arch.Arguments, arch.Passing.Floats) {
		origins[r] = origin{r, 16}
	}
	p := &prologue{fromCFA: map[cpu.Register]int64{arch.SP: offsets[arch.SP]}, end: entry}
	for range maxPrologue {
		code := image.Bytes(p.end)
		in, ok := arch.Decode(code, cpu.Place{Address: p.end})
		use, known := arch.Passing.Traffic(code)
		if !ok || in.Flow != cpu.Next || !known && !in.Landing {
			break
		}
		p.noteSpills(&in, use, origins, offsets)
		followCopies(&in, use, origins)
		followOffsets(&in, offsets, arch)
		sp, known := offsets[arch.SP]
		if !known {
			delete(p.fromCFA, arch.SP)
			break
		}
		if _, set := p.fromCFA[arch.FP]; !set && in.Writes(arch.FP) {
			if fp, ok := offsets[arch.FP]; ok {
				p.fromCFA[arch.FP] = fp
			}
		}
		p.fromCFA[arch.SP], p.end = min(p.fromCFA[arch.SP], sp), in.End()
	}
	return p
}

func (p *prologue) noteSpills(in *cpu.Instruction, use cpu.Traffic, origins map[cpu.Register]origin, offsets map[cpu.Register]int64) {
	stores := slices.DeleteFunc(slices.Clone(in.Effects()), func(e cpu.Effect) bool { return e.Action != cpu.Store })
	slices.SortFunc(stores, func(a, b cpu.Effect) int { return int(a.Offset - b.Offset) })
	for i, e := range stores {
		base, onStack := offsets[e.Base]
		if !onStack || e.Index != cpu.None {
			continue
		}
		spill := cpu.Piece{Offset: uint64(base + e.Offset), Size: max(uint64(e.Size), 1), Register: cpu.None}
		if use.Copies && len(use.Sources) == len(stores) {
			if from, ok := origins[use.Sources[i]]; ok {
				spill.Register, spill.Size = from.register, min(use.Size, from.size)
			}
		}
		p.spills = append(p.spills, spill)
	}
}

func followCopies(in *cpu.Instruction, use cpu.Traffic, origins map[cpu.Register]origin) {
	var from origin
	if use.Copies && len(use.Writes) == 1 {
		from = origins[use.Sources[0]]
	}
	for r := range origins {
		if slices.Contains(use.Writes, r) || in.Clobbers.Has(r) {
			delete(origins, r)
		}
	}
	if from.size > 0 {
		origins[use.Writes[0]] = origin{from.register, min(from.size, use.Size)}
	}
}

func followOffsets(in *cpu.Instruction, offsets map[cpu.Register]int64, arch *cpu.Arch) {
	for _, r := range []cpu.Register{arch.FP, arch.SP} {
		source, plain := in.Source(r)
		if base, ok := offsets[source.Base]; plain && ok && !source.Loads && source.Index == cpu.None {
			offsets[r] = base + source.Displacement
		} else if in.Writes(r) {
			delete(offsets, r)
		}
	}
}

// lowersStack reports whether any code in a stretch makes room on the stack, as it does if a frame is set up late.
func lowersStack(image *module.Image, start, end uint64) bool {
	arch := image.Arch
	for at := start; at < end; {
		in, ok := arch.Decode(image.Bytes(at), cpu.Place{Address: at})
		if source, plain := in.Source(arch.SP); !ok || in.Writes(arch.SP) && (!plain || source.Index != cpu.None || source.Displacement < 0) {
			return true
		}
		at = in.End()
	}
	return false
}

// isRead reports whether, on some way from an address, a register is read before it is set and before any call.
func isRead(image *module.Image, from uint64, register cpu.Register) bool {
	arch, seen := image.Arch, map[uint64]bool{}
	for queue := []uint64{from}; len(queue) > 0 && len(seen) < maxUntilRead; queue = queue[1:] {
		at := queue[0]
		if seen[at] {
			continue
		}
		seen[at] = true
		in, ok := arch.Decode(image.Bytes(at), cpu.Place{Address: at})
		use, known := arch.Passing.Traffic(image.Bytes(at))
		if slices.Contains(use.Reads, register) {
			return true
		}
		if !ok || !known && !in.Landing || slices.Contains(use.Writes, register) || in.Writes(register) {
			continue
		}
		if in.Flow == cpu.Jumps && in.Direct {
			queue = append(queue, in.Target.Address)
		}
		if in.Flow == cpu.Next || in.Flow == cpu.Jumps && !in.Ends() {
			queue = append(queue, in.End())
		}
	}
	return false
}

// isReadByCaller reports whether some caller of a function uses what it leaves in a register.
func isReadByCaller(image *module.Image, function uint64, register cpu.Register) bool {
	calls := image.Code().CallsTo(function)
	return slices.ContainsFunc(calls[:min(len(calls), maxCallers)], func(at uint64) bool {
		call, ok := image.Arch.Decode(image.Bytes(at), cpu.Place{Address: at})
		return ok && isRead(image, call.End(), register)
	})
}

// isWritten reports whether a function's own instructions set a register.
func isWritten(image *module.Image, function uint64, register cpu.Register) bool {
	_, end, _ := image.Extent(function)
	for at := function; at < end; {
		in, ok := image.Arch.Decode(image.Bytes(at), cpu.Place{Address: at})
		use, _ := image.Arch.Passing.Traffic(image.Bytes(at))
		if !ok || in.Writes(register) || slices.Contains(use.Writes, register) {
			return ok
		}
		at = in.End()
	}
	return false
}
