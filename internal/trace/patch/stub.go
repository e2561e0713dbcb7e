package patch

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
)

// stub is all that is added for one function.
type stub struct {
	Function
	// records is set if its probes record the function's calls.
	records, inexact bool
	// lacksRoom is set if that is what makes it inexact.
	lacksRoom bool
	// lender is the function from which it has borrowed an island, or 0.
	lender uint64
	// data follows the function's own point.
	data []byte
	// packed holds its contents until it is linked. Unpacked they take ten times the memory.
	packed []byte
	// size and offset are those of its points, its code, its entry in the unwind table and its doors.
	size, offset sections
}

type contents struct {
	moves []move
	// points has the function's own first.
	points []point
	doors  []door
}

// move is an instruction in its stub.
type move struct {
	cpu.Outline
	code   []byte
	probes []probe
	// target is the move that it jumps to, and goesOn is set if the next move is the next instruction.
	target int
	goesOn bool
	// A door leads to start. A jump within the function leads to inner, which is past the probe that counts a call.
	start, inner int
}

type probe struct {
	hook  hook
	point int
	// toLibrary marks the tail call of a library's function.
	toLibrary bool
}

// point is a struct btt_point.
type point struct {
	function, from    uint64
	slot              int32
	inexact, imported bool
	data              []byte
}

// door is a jump that is written over the file's code: to a move, or if it is short, to an island.
type door struct {
	cpu.Stretch
	move   int
	island uint64
}

func (in *instruction) isCall() bool { return in.Flow == cpu.Calls }

// stub collects what has been moved.
func (f *function) stub() *stub {
	own, s := f.own(), &f.contents
	s.moves, s.doors = s.moves[:0], s.doors[:0]
	s.points = append(s.points[:0], point{function: own.Address, inexact: f.inexact || own.endsInLibrary, data: f.data})
	if f.HasHooks {
		s.points[0].function = f.knownToHooks()
	}
	for i := range f.instructions {
		in := &f.instructions[i]
		if !in.moved {
			continue
		}
		if in.shortDoor {
			island := f.islands[slices.Index(f.short, in.Address)]
			s.doors = append(s.doors, door{f.code(in.Address, uint64(f.ShortJumpSize)), nowhere, island}, door{f.code(island, uint64(f.JumpSize)), len(s.moves), 0})
		} else if f.needsDoor(i) {
			s.doors = append(s.doors, door{f.code(in.Address, uint64(f.JumpSize)), len(s.moves), 0})
		}
		goesOn := i+1 < len(f.instructions) && f.instructions[i+1].follows && f.instructions[i+1].moved
		s.moves = slices.Grow(s.moves, 1)[:len(s.moves)+1]
		m := &s.moves[len(s.moves)-1]
		m.Outline, m.code, m.probes, m.target, m.goesOn = in.Outline, f.bytesOf(in), m.probes[:0], int(in.target), goesOn
	}
	for i := range s.moves {
		if m := &s.moves[i]; m.target != nowhere {
			m.target = s.find(m.Target)
		}
	}
	slices.SortFunc(f.probes, func(a, b placedProbe) int { return cmp.Compare(a.hook, b.hook) })
	for _, p := range f.probes {
		m := &s.moves[s.find(f.instructions[p.instruction].Address)]
		placed := probe{hook: p.hook}
		if p.hook == libraryHook || p.hook == returnedHook {
			placed.point, s.points = len(s.points), append(s.points, f.libraryPoint(p))
		} else if p.hook >= exitHook && m.Flow == cpu.Jumps {
			placed.point, s.points = len(s.points), append(s.points, point{function: m.Target, from: m.End()})
			if f.namesImport(&m.Outline) {
				placed.hook, placed.toLibrary = tailHook, true
			}
		}
		m.probes = append(m.probes, placed)
	}
	whole := &stub{Function: own.function(), records: f.records(own), inexact: f.inexact, lacksRoom: f.lacksRoom, data: f.data}
	f.packer.pack(whole, s)
	return whole
}

// find returns the move of the instruction at an address, or nowhere.
func (s *contents) find(address uint64) int {
	if i, ok := slices.BinarySearchFunc(s.moves, address, func(m move, at uint64) int { return cmp.Compare(m.Address, at) }); ok {
		return i
	}
	return nowhere
}
