package codeflow

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/parallel"
)

// graph is the ways into each function of an image. It errs towards too many.
type graph struct {
	// branches holds the direct calls, and the direct jumps that may leave a function, in order of their targets.
	branches []branch
	// taken has a bit for each address of a chunk, set if that is used as data.
	taken map[*chunk][]uint64
	// lowHalves marks what is added to registers, where that and a page from the GOT may make an address.
	lowHalves map[uint16]bool
}

type branch struct {
	from, to uint64
	call     bool
}

// JumpsInto returns where the jumps are that enter a stretch of code from outside it.
func (code *Code) JumpsInto(start, end uint64) (sources []uint64) {
	for _, b := range into(code.graph().branches, start, end) {
		if !b.call && (b.from < start || b.from >= end) {
			sources = append(sources, b.from)
		}
	}
	return sources
}

// CallsTo returns where the direct calls of a function are.
func (code *Code) CallsTo(function uint64) (sources []uint64) {
	for _, b := range into(code.graph().branches, function, function+1) {
		if b.call {
			sources = append(sources, b.from)
		}
	}
	return sources
}

// AddressTaken reports whether anything could call a function through a pointer:
// its address is in data, in a relocation, among the exports or computed by code.
func (code *Code) AddressTaken(function uint64) bool {
	c := code.chunkAt(function)
	if c == nil {
		return true
	}
	bit := function - c.Address
	return code.graph().taken[c][bit/64]>>(bit%64)&1 != 0 || code.graph().lowHalves[uint16(function)]
}

// into returns those of some sorted branches that lead into a stretch.
func into(branches []branch, start, end uint64) []branch {
	first := func(address uint64) int {
		return sort.Search(len(branches), func(i int) bool { return branches[i].to >= address })
	}
	return branches[first(start):first(max(start, end))]
}

func sortByTarget(branches []branch) {
	slices.SortFunc(branches, func(a, b branch) int { return cmp.Or(cmp.Compare(a.to, b.to), cmp.Compare(a.from, b.from)) })
}

// readGraph makes both passes over all the code, since whoever needs one soon needs the other.
func (code *Code) readGraph() *graph {
	g := &graph{}
	parallel.Do(func() { g.taken = code.findTaken() }, func() { g.branches, g.lowHalves = code.findBranches(), code.findLowHalves() })
	return g
}

func (code *Code) findBranches() (branches []branch) {
	// A conditional jump leaves its function only for a part that was set far aside, or rarely as a tail call.
	const near = 256
	for _, c := range code.chunks {
		for in := range c.directBranches(false) {
			if to := in.Target.Address; in.Flow == cpu.Calls || in.Condition == cpu.Always || to-in.Address+near > 2*near {
				branches = append(branches, branch{in.Address, to, in.Flow == cpu.Calls && !in.Millicode})
			}
		}
	}
	sortByTarget(branches)
	return branches
}

func (code *Code) findTaken() map[*chunk][]uint64 {
	taken := map[*chunk][]uint64{}
	for _, c := range code.chunks {
		taken[c] = make([]uint64, len(c.Bytes)/64+1)
	}
	mark := func(pointer uint64) {
		address := code.source.Arch.PlaceOf(pointer).Address
		if c := code.chunkAt(address); c != nil {
			bit := address - c.Address
			taken[c][bit/64] |= 1 << (bit % 64)
		}
	}
	for _, c := range code.chunks {
		c.eachConstant(func(constant uint64) { mark(constant - c.Base) })
	}
	if code.source.Pointers != nil {
		for pointer := range code.source.Pointers {
			mark(pointer)
		}
	}
	return taken
}

func (code *Code) findLowHalves() map[uint16]bool {
	halves := map[uint16]bool{}
	for _, c := range code.chunks {
		if !c.Arch.PagesFromGOT {
			break
		}
		for in := range c.sweep(cpu.Place{Address: c.Address}, c.End(), false) {
			for _, e := range in.Effects() {
				if e.Action == cpu.Assign && e.Base != cpu.None && e.Base != c.Arch.SP && e.Index == cpu.None {
					halves[uint16(e.Offset)] = true
				}
			}
		}
	}
	return halves
}

// directBranches yields the direct calls and jumps that stay in the chunk, reading it all in each of the
// CPU's instruction sets. If only likely calls are wanted, it may leave out the rest, which is quicker.
func (c *chunk) directBranches(likelyCalls bool) iter.Seq[*cpu.Instruction] {
	return func(yield func(*cpu.Instruction) bool) {
		for _, mode := range c.Arch.Modes() {
			for in := range c.sweep(cpu.Place{Address: c.Address, Mode: mode}, c.End(), likelyCalls) {
				if in.Direct && c.From(in.Target.Address) != nil && !yield(in) {
					return
				}
			}
		}
	}
}

// eachConstant reports every number that the instructions compute or hold, other than to branch to.
func (c *chunk) eachConstant(report func(uint64)) {
	a, m := c.Arch, machine{chunk: c}
	for _, mode := range a.Modes() {
		// The halves of an address may be set far apart, so a constant is never forgotten.
		s := state{}
		s.registers[cpu.None] = constant(0)
		countsFromGOT := a.Set(mode).GOTOffset != nil && c.GOT != 0
		for in := range c.sweep(cpu.Place{Address: c.Address, Mode: mode}, c.End(), false) {
			for _, e := range in.Effects() {
				if countsFromGOT && e.Action == cpu.Assign {
					report(a.Wrap(c.GOT + uint64(e.Offset)))
				}
				v := m.constantOf(&s, &e)
				if !v.isConstant() {
					continue
				}
				// An address's upper half may serve several additions, the first of which overwrites it on one path only.
				if e.Register != cpu.None && (a.LiteralPools || e.Base == cpu.None || e.Action == cpu.Insert) {
					s.registers[e.Register] = v
				}
				if report(a.Wrap(uint64(v.offset))); e.Action == cpu.Load {
					report(a.Wrap(c.GOT + uint64(v.offset)))
				}
			}
		}
	}
}

func (m *machine) constantOf(s *state, e *cpu.Effect) value {
	switch {
	case e.Action == cpu.Insert:
		return m.inserted(s, e)
	case e.Action == cpu.Load && e.Base == cpu.None && m.Arch.LiteralPools:
		return m.load(s, m.operand(s, e))
	case e.Action == cpu.Assign && (m.Arch.SplitsAddresses || e.Base == cpu.None):
		return m.operand(s, e)
	}
	return value{}
}
