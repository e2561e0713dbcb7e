// Package codeflow reads machine code to learn what no table says: a function's bounds,
// the frame rule at any of its instructions, and who calls whom. It is the same for every CPU.
//
// An interpreter runs each instruction's effects on a state, which holds the registers and
// the saved stack slots as offsets from their first values. It is used in two directions:
//
//   - An analysis starts at a function's entry, and finds the state at each of its blocks.
//     It needs the entry, from a symbol or from a search for it.
//   - A search starts at a pc, and follows each path to an exit: a return or a tail call.
//     It needs nothing, but fails in a function that never leaves.
//
// The depth is the stack pointer less its value at the entry. A part is code that the
// compiler moved out of its function, such as f.cold. A gap is code inside a function that no
// jump we can follow leads to. A callee is unread if its code is elsewhere or has no clear return.
//
// Unless a comment says otherwise, a limit is far above what the builds in docs/internals/unwinding.md need,
// and is there to bound the work on bytes that are not code.
package codeflow

import (
	"iter"
	"sync"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/parallel"
)

// Source is an image's code, and what else is known of it. Only Arch and Stretches are needed.
type Source struct {
	Arch      *cpu.Arch
	Stretches []cpu.Stretch

	// Bounds returns the function around an address, from symbols or tables.
	Bounds func(address uint64) (Function, bool)
	// Name returns the name of the function that starts at an address, or of the
	// one that is imported through a slot there, or nothing.
	Name func(address uint64) string
	// Pointers yields the addresses that the image's data holds, and that its loader hands out.
	Pointers iter.Seq[uint64]
	// Entry points at where the process starts.
	Entry uint64
	// GOT is what position-independent code counts its data from, on a CPU that cannot count from the pc.
	GOT uint64
	// GOTEntry, if code calls through the GOT, returns the address in one of its slots, unless the loader looks that up.
	GOTEntry func(slot uint64) (pointer uint64, isFixed bool)
	// Base is taken from the absolute addresses in instructions, to give the image's own.
	Base uint64
	// CalleesPop is that of the system's cpu.Convention.
	CalleesPop bool
}

// Function is the code of a function, or of a part.
type Function struct {
	Start, End uint64
	Part       bool
	// Owner is the entry of a part's function, or zero if that is unknown.
	Owner uint64
}

// Code answers questions about an image's instructions. It remembers what it has
// learnt, so keep it. It is safe for concurrent use.
type Code struct {
	source Source
	chunks []*chunk
	graph  func() *graph
}

// chunk is one stretch of the code, with what has been learnt of it.
type chunk struct {
	*Source
	cpu.Stretch

	callsThroughGOT parallel.Memo[uint64, cpu.Call]
	jumpsWithin     parallel.Memo[Function, []branch]

	// lock guards the rest.
	lock      sync.Mutex
	callees   map[cpu.Place]callee
	nesting   int
	functions map[cpu.Place]*analysis
	// cachedBlocks counts the states that functions holds.
	cachedBlocks int
	index        *branchIndex
}

// New returns the code of a source. It reads nothing yet.
func New(source Source) *Code {
	code := &Code{source: source}
	for _, stretch := range source.Stretches {
		code.chunks = append(code.chunks, &chunk{Source: &code.source, Stretch: stretch})
	}
	code.graph = sync.OnceValue(code.readGraph)
	return code
}

// Holds reports whether an address is in the code.
func (code *Code) Holds(address uint64) bool { return code.chunkAt(address) != nil }

// EndOf returns the end of the stretch that holds an address, if one does.
func (code *Code) EndOf(address uint64) (uint64, bool) {
	if c := code.chunkAt(address); c != nil {
		return c.End(), true
	}
	return 0, false
}

func (code *Code) chunkAt(address uint64) *chunk {
	for _, c := range code.chunks {
		if c.From(address) != nil {
			return c
		}
	}
	return nil
}

// lockAt returns the chunk that holds a pc, locked, and the instruction that a frame there is executing.
// It returns nil if there is no such instruction.
func (code *Code) lockAt(pc cpu.PC) (*chunk, cpu.Place) {
	c, at := code.chunkAt(pc.Lookup()), pc.Place()
	if c == nil || at.Address%c.Arch.Set(at.Mode).Alignment != 0 {
		return nil, at
	}
	if pc.IsReturn() {
		calls := c.Arch.CallsBefore(c.Before(at.Address), at)
		if len(calls) == 0 {
			return nil, at
		}
		at.Address = calls[0].Address
	} else if slot := c.Arch.DelaySlot; slot != 0 {
		// An emulator may stop in a delay slot, where a kernel would report the branch.
		if branch, _ := c.decode(at.At(at.Address - slot)); branch.End() > at.Address {
			at.Address = branch.Address
		}
	}
	c.lock.Lock()
	return c, at
}

func (c *chunk) decode(at cpu.Place) (cpu.Instruction, bool) {
	return c.Arch.Decode(c.From(at.Address), at)
}

func (c *chunk) bounds(address uint64) (Function, bool) {
	if c.Bounds == nil {
		return Function{}, false
	}
	f, ok := c.Bounds(address)
	f.End = min(f.End, c.End())
	return f, ok && f.Start >= c.Address && f.Start <= address && address < f.End
}
