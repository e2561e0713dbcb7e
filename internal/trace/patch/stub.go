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
	// size and offset are those of its points, its code and its entry in the unwind table.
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

// measure writes the stub once, to learn its sizes and where its moves start.
func (f *function) measure(s *stub) {
	if f.measurer == nil {
		f.measurer = newStubWriter(f.image.Arch, &Plan{}, 0, 0)
		f.measurer.measuring = true
	}
	w := f.measurer
	w.write(s)
	s.size = sections{len(w.points), len(w.code.Bytes), len(w.frames.bytes)}
}

// stubWriter writes stubs for one process.
type stubWriter struct {
	cpu.StubWriter
	plan *Plan
	// bias is that of the file, and base the address of the stubs' image.
	bias, base uint64
	measuring  bool

	points []byte
	code   cpu.Stretch
	frames frameWriter
}

func newStubWriter(arch *cpu.Arch, plan *Plan, bias, base uint64) *stubWriter {
	w := &stubWriter{plan: plan, bias: bias, base: base, frames: frameWriter{arch: arch}}
	w.StubWriter = arch.Tracing.Patching.NewWriter(&w.code, func(size int, saved ...cpu.Register) {
		w.frames.pushed(len(w.code.Bytes), size, saved)
	})
	return w
}

// write leaves a stub's points, code and unwind rules in the writer.
func (w *stubWriter) write(s *stub) {
	w.points, w.code = w.points[:0], cpu.Stretch{Address: w.base + uint64(s.offset.code), Bytes: w.code.Bytes[:0]}
	for i := range s.points {
		w.note(&s.points[i].offset, len(w.points))
		w.points = s.points[i].append(w.points, w.frames.arch, w.bias)
	}
	w.frames.begin()
	for i := range s.moves {
		w.writeMove(s, &s.moves[i])
	}
	w.frames.end(s, w.plan.layout.start.frames, len(w.code.Bytes))
}

// note records an offset. Once they are known, a plan is only read.
func (w *stubWriter) note(place *int, offset int) {
	if w.measuring {
		*place = offset
	}
}

func (w *stubWriter) writeMove(s *stub, m *move) {
	w.note(&m.start, len(w.code.Bytes))
	w.note(&m.inner, len(w.code.Bytes))
	w.frames.standsFor(len(w.code.Bytes), m.Address+w.bias)
	next, skips := m.End()+w.bias, false
	for _, p := range m.probes {
		if p.hook >= exitHook && m.Conditional {
			// The probe is only for the jump that is taken.
			if skips = true; m.goesOn {
				next = w.code.Address + uint64(s.moves[s.find(m.End())].inner)
			}
			w.Branch(m.code, false, next)
		}
		isFirst := p.hook <= returnedHook
		if p.hook == tailHook && !p.toLibrary && !w.plan.seesEndOf(m.Target) {
			p.hook = exitHook
		} else if p.hook == libraryHook {
			p.hook = enterHook
		}
		w.Probe(w.base+hookSlot(p.hook), w.base+uint64(s.offset.points+s.points[p.point].offset))
		if isFirst {
			w.note(&m.inner, len(w.code.Bytes))
		}
	}
	target := m.Target + w.bias
	if m.target != nowhere {
		target = w.code.Address + uint64(s.moves[m.target].inner)
	}
	switch {
	case !m.Direct || m.Flow == cpu.Calls:
		w.Move(m.code, &m.Outline, w.bias)
	case m.Conditional && !skips:
		w.Branch(m.code, true, target)
	default:
		w.Jump(target)
	}
	if m.Continues() && m.Flow != cpu.Calls && !m.goesOn && !skips {
		w.frames.standsFor(len(w.code.Bytes), next)
		w.Jump(next)
	}
}

const pointIsInexact, pointIsImported = 1, 2

func (p *point) append(data []byte, arch *cpu.Arch, bias uint64) []byte {
	from, flags := p.from, uint64(0)
	if from != 0 {
		from += bias
	}
	if p.inexact {
		flags = pointIsInexact
	}
	if p.imported {
		flags |= pointIsImported
	}
	order := arch.Order
	data = order.AppendUint(order.AppendUint(data, p.function+bias, 8), from, 8)
	data = order.AppendUint(order.AppendUint(order.AppendUint(data, uint64(p.slot), 4), flags, 2), uint64(len(p.data)), 2)
	return append(append(data, p.data...), make([]byte, -len(p.data)&7)...)
}
