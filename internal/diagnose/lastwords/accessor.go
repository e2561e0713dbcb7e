package lastwords

import (
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/snapshot"
)

const (
	// maxSteps bounds the instructions that are read on all of an accessor's paths together.
	// The longest that we know, libc++'s c_str without optimization, takes about 200.
	maxSteps = 2000
	// An accessor's frames are imagined below scratchTop, where no system maps anything.
	scratchTop = 0xf000
)

// path is one way through an accessor: a method that returns a constant or a part of its object, and changes nothing.
type path struct {
	at        cpu.Place
	block     cpu.Block
	registers cpu.Registers
	// scratch holds the words of the imagined frames that are known.
	scratch map[uint64]uint64
	callers []caller
}

type caller struct {
	returns cpu.Place
	sp      uint64
}

// results returns each value that a method without arguments may return, from the effects of its
// instructions. It takes both sides of every condition. It returns nothing if the method writes
// outside its frames, loops, or computes its result in a way that is not followed.
func (p process) results(method, this uint64) (results []uint64) {
	paths := []*path{p.enter(method, this)}
	for steps := 0; len(paths) > 0; steps++ {
		way := paths[len(paths)-1]
		in := p.Arch.Set(way.at.Mode).Decode(snapshot.Read(p, way.at.Address, cpu.MaxInstructionSize), way.at.Address, way.block)
		if in.Size == 0 || steps == maxSteps {
			return nil
		}
		way.at.Address, way.block = in.End(), in.Block
		if in.Condition != cpu.Always || in.Selects {
			other := &path{way.at, way.block, way.registers, maps.Clone(way.scratch), slices.Clone(way.callers)}
			if paths = slices.Insert(paths, len(paths)-1, other); in.Selects {
				p.apply(way, &in.Effects()[0])
				p.apply(other, &in.Effects()[1])
				continue
			}
			for _, effect := range in.Effects() {
				if in.AlwaysActs && !p.apply(other, &effect) {
					return nil
				}
			}
		}
		if !p.follow(way, &in) {
			return nil
		}
		if len(way.callers) == 0 {
			result, known := way.registers.Get(p.Convention().Result)
			if !known {
				return nil
			}
			results, paths = append(results, result), paths[:len(paths)-1]
		}
	}
	slices.Sort(results)
	return slices.Compact(results)
}

func (p process) enter(method, this uint64) *path {
	way, convention := &path{scratch: map[uint64]uint64{}}, p.Convention()
	way.registers.Put(p.Arch.SP, scratchTop-p.wordSize)
	if convention.PushesArguments() {
		way.scratch[scratchTop-p.wordSize] = this
	} else {
		way.registers.Put(convention.Arguments[0], this)
	}
	for _, register := range convention.This {
		way.registers.Put(register, this)
	}
	if p.call(way, p.PlaceOf(method)); p.Arch.OwnAddress != 0 {
		way.registers.Put(cpu.Register(bits.TrailingZeros64(uint64(p.Arch.OwnAddress))), way.at.Pointer())
	}
	return way
}

// follow applies an instruction, and reports whether an accessor may have it.
func (p process) follow(way *path, in *cpu.Instruction) bool {
	way.registers.Forget(p.Arch.PC)
	for _, effect := range in.Effects() {
		if !p.apply(way, &effect) {
			return false
		}
	}
	if in.Accumulates {
		p.accumulate(way, in)
	} else {
		way.registers.Keep(^in.Clobbers)
	}
	target, known := in.Target, in.Direct
	if pointer, set := way.registers.Get(p.Arch.PC); set && !known {
		target, known = p.PlaceOf(pointer), true
	}
	switch in.Flow {
	case cpu.Next:
		return true
	case cpu.Returns:
		last := way.callers[len(way.callers)-1]
		way.at, way.callers = last.returns, way.callers[:len(way.callers)-1]
		way.registers.Put(p.Arch.SP, last.sp)
		return true
	case cpu.Calls:
		p.call(way, target)
		return known
	case cpu.Jumps:
		way.at = p.bound(target)
		return known
	}
	return false
}

// accumulate follows the addition with which a thunk finds its object from a virtual base.
func (p process) accumulate(way *path, in *cpu.Instruction) {
	load, register := in.First(), cpu.Register(bits.TrailingZeros64(uint64(in.Clobbers)))
	before, hadValue := way.registers.Get(register)
	load.Register, load.Size = register, uint8(p.wordSize)
	p.apply(way, &load)
	loaded, known := way.registers.Get(register)
	way.set(register, p.Arch.Wrap(before+loaded), hadValue && known)
}

func (p process) call(way *path, target cpu.Place) {
	sp := way.registers.Value(p.Arch.SP)
	way.callers = append(way.callers, caller{way.at, sp})
	if p.Arch.CallPushes() {
		way.registers.Put(p.Arch.SP, sp-p.wordSize)
		way.scratch[sp-p.wordSize] = way.at.Address
	} else {
		way.registers.Put(p.Arch.LR, way.at.Pointer())
	}
	way.at = p.bound(target)
}

// bound returns where a call leads, past a stub that the dynamic linker may not have bound yet.
func (p process) bound(target cpu.Place) cpu.Place {
	from := p.ModuleAt(target.Address)
	if from == nil {
		return target
	}
	name, imported := from.Image().Import(target.Address - from.Bias)
	for _, m := range p.Modules {
		if imported && (m == from || strings.Contains(names.Base(m.Path), "c++")) {
			if address, ok := m.Image().Export(name); ok {
				return p.PlaceOf(address + m.Bias)
			}
		}
	}
	return target
}

func (p process) apply(way *path, e *cpu.Effect) bool {
	base, hasBase := way.registers.Get(e.Base)
	index, hasIndex := way.registers.Get(e.Index)
	operand := p.Arch.Wrap(base + uint64(cpu.Signed(!e.Subtracts, 1))*index<<e.Shift + uint64(e.Offset))
	known := !e.Partial && (hasBase || e.Base == cpu.None) && (hasIndex || e.Index == cpu.None)
	switch e.Action {
	case cpu.Assign:
		way.set(e.Register, operand, known)
	case cpu.Insert:
		old, known := way.registers.Get(e.Register)
		way.set(e.Register, old&^(0xffff<<e.Shift)|uint64(e.Offset)<<e.Shift, known)
	case cpu.Load, cpu.Store:
		if e.Action == cpu.Store && (!known || operand >= scratchTop+p.Convention().HomeSpace) {
			return false
		}
		if e.List == 0 {
			p.move(way, e, e.Register, operand, known)
		}
		for register := range cpu.Register(cpu.MaxRegisters) {
			if cpu.Set(e.List).Has(register) {
				p.move(way, e, register, operand, known)
				operand += p.wordSize
			}
		}
	}
	return true
}

// move loads or stores one register. Only whole words are followed.
func (p process) move(way *path, e *cpu.Effect, register cpu.Register, address uint64, known bool) {
	whole := uint64(e.Size) == p.wordSize
	if e.Action == cpu.Store {
		maps.DeleteFunc(way.scratch, func(at, _ uint64) bool { return at < address+max(uint64(e.Size), 1) && address < at+p.wordSize })
		if value, ok := way.registers.Get(register); ok && whole {
			way.scratch[address] = value
		}
		return
	}
	value, ok := way.scratch[address]
	if !ok {
		value, ok = p.Pointer(address)
	}
	way.set(register, value, known && whole && ok)
}

func (way *path) set(register cpu.Register, value uint64, known bool) {
	if known {
		way.registers.Put(register, value)
	} else {
		way.registers.Forget(register)
	}
}
