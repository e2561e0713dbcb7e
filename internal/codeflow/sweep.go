package codeflow

import (
	"iter"

	"github.com/backtrail/backtrail/internal/cpu"
)

// sweep yields the instructions of a stretch in order of address, passing over the data that
// they refer to. Each lasts until the next. likelyCalls lets it pass over what cannot be a direct call.
func (c *chunk) sweep(start cpu.Place, end uint64, likelyCalls bool) iter.Seq[*cpu.Instruction] {
	return func(yield func(*cpu.Instruction) bool) {
		const smallestLiteral = 4
		set := c.Arch.Set(start.Mode)
		aligned := func(address uint64) uint64 { return (address + set.Alignment - 1) &^ (set.Alignment - 1) }
		// dataEnds holds the end of each piece of data that is still ahead, by its start.
		dataEnds := map[uint64]uint64{}
		var in cpu.Instruction
		p := path{at: start.At(aligned(max(start.Address, c.Address)))}
		for end = min(end, c.End()); p.at.Address < end; {
			if len(dataEnds) > 0 && dataEnds[p.at.Address] != 0 {
				start := p.at.Address
				p.at.Address = aligned(dataEnds[start])
				delete(dataEnds, start)
				continue
			}
			if likelyCalls && set.MayCall != nil && !set.MayCall(&c.Stretch, p.at.Address) || !c.fetch(&p, &in) {
				p.at.Address += set.Alignment
				continue
			}
			if !yield(&in) {
				return
			}
			// Zeros may pad a function. Read as instructions of any size, they could swallow the start of the next.
			for set.Alignment == 1 && in.Ends() && p.at.Address < end && c.From(p.at.Address)[0] == 0 {
				p.at.Address++
			}
			if address, size := c.literalOf(&in); size >= smallestLiteral && address > in.Address {
				dataEnds[address] = max(dataEnds[address], address+size)
			}
			if t := c.tableAfter(&in, start.Mode); t.End > t.Start {
				dataEnds[t.Start] = t.End
			}
		}
	}
}

// literalOf returns the data that an instruction loads from among the code.
func (c *chunk) literalOf(in *cpu.Instruction) (address, size uint64) {
	if !c.Arch.LoadsLiterals {
		return 0, 0
	}
	for _, e := range in.Effects() {
		if e.Action != cpu.Load || !e.IsFixed() {
			break
		}
		if size == 0 {
			address = c.Arch.Wrap(uint64(e.Offset))
		}
		size += uint64(e.Size)
	}
	return address, size
}

// tableAfter reads the table that follows a jump, if there is one. Where tables
// are kept elsewhere, a switch's cases are found as gaps.
func (c *chunk) tableAfter(in *cpu.Instruction, mode cpu.Mode) cpu.SwitchTable {
	if in.Flow != cpu.Calls && (in.Flow != cpu.Jumps || in.Direct) {
		return cpu.SwitchTable{}
	}
	if read := c.Arch.Set(mode).SwitchTable; read != nil {
		return read(&c.Stretch, *in)
	}
	return cpu.SwitchTable{}
}
