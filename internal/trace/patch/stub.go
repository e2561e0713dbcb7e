package patch

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
)

// stub is all that is added for one function.
type stub struct {
	function uint64
	names    []string
	// records is set if its probes record the function's calls.
	records, inexact bool
	// lacksRoom is set if that is what makes it inexact.
	lacksRoom bool
	moves     []move
	// points has the function's own first.
	points []point
	doors  []door
	// stored stands for those three in a plan that FromBytes made.
	stored []byte
	// size and offset are those of its points, its code, its entry in the unwind table and its doors.
	size, offset sections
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
	offset            int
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
	own := f.own()
	s := &stub{function: own.Address, names: own.names, records: f.records(own), inexact: f.inexact}
	if s.points = []point{{function: own.Address, inexact: f.inexact || own.endsInLibrary, data: f.data}}; f.HasHooks {
		s.points[0].function = f.knownToHooks()
	}
	s.lacksRoom, s.moves = f.lacksRoom, make([]move, 0, f.countMoved())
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
		s.moves = append(s.moves, move{Outline: in.Outline, code: in.code, target: int(in.target), goesOn: goesOn})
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
	f.measure(s)
	return s
}

func (f *function) countMoved() (n int) {
	for i := range f.instructions {
		if f.instructions[i].moved {
			n++
		}
	}
	return n
}

// find returns the move of the instruction at an address, or nowhere.
func (s *stub) find(address uint64) int {
	if i, ok := slices.BinarySearchFunc(s.moves, address, func(m move, at uint64) int { return cmp.Compare(m.Address, at) }); ok {
		return i
	}
	return nowhere
}
