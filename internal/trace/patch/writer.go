package patch

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
)

// packer finishes one stub after another.
type packer struct {
	measurer *stubWriter
	coder    coder
}

func newPacker(arch *cpu.Arch) *packer {
	p := &packer{measurer: newStubWriter(arch, &Plan{}, 0, 0)}
	p.measurer.measuring = true
	return p
}

// pack writes a stub once, to learn its sizes and where its moves start, and then gives it its contents.
func (p *packer) pack(s *stub, c *contents) {
	w := p.measurer
	w.write(s, c)
	s.size = sections{len(w.points), len(w.code.Bytes), len(w.frames.bytes), len(c.doors) * DoorSize}
	p.coder.data = p.coder.data[:0]
	p.coder.contents(s.Address, c)
	s.packed = slices.Clone(p.coder.data)
}

// stubWriter writes stubs for one process.
type stubWriter struct {
	cpu.StubWriter
	plan *Plan
	// bias is that of the file, and base the address of the stubs' image.
	bias, base uint64
	measuring  bool

	points []byte
	// addresses holds that of each point.
	addresses []uint64
	code      cpu.Stretch
	frames    frameWriter
}

func newStubWriter(arch *cpu.Arch, plan *Plan, bias, base uint64) *stubWriter {
	w := &stubWriter{plan: plan, bias: bias, base: base, frames: frameWriter{arch: arch}}
	w.StubWriter = arch.Tracing.Patching.NewWriter(&w.code, func(size int, saved ...cpu.Register) {
		w.frames.pushed(len(w.code.Bytes), size, saved)
	})
	return w
}

// write leaves a stub's points, code and unwind rules in the writer.
func (w *stubWriter) write(s *stub, c *contents) {
	w.points, w.code = w.points[:0], cpu.Stretch{Address: w.base + uint64(s.offset.code), Bytes: w.code.Bytes[:0]}
	w.addresses = w.addresses[:0]
	for i := range c.points {
		w.addresses = append(w.addresses, w.base+uint64(s.offset.points+len(w.points)))
		w.points = c.points[i].append(w.points, w.frames.arch, w.bias)
	}
	w.frames.begin()
	for i := range c.moves {
		w.writeMove(c, &c.moves[i])
	}
	w.frames.end(s, w.plan.layout.start.frames, len(w.code.Bytes))
}

// note records an offset. Once they are known, a plan is only read.
func (w *stubWriter) note(place *int, offset int) {
	if w.measuring {
		*place = offset
	}
}

func (w *stubWriter) writeMove(s *contents, m *move) {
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
		switch hasData := len(s.points[p.point].data) > 0; {
		case hasData && p.hook == enterHook:
			p.hook = enterValuesHook
		case hasData && p.hook == exitHook:
			p.hook = exitValuesHook
		}
		w.Probe(w.base+hookSlot(p.hook), w.addresses[p.point])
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
	data = order.AppendUint(order.AppendUint(data, uint64(p.slot), 4), flags, 4)
	return append(append(data, p.data...), make([]byte, paddedSize(p.data)-len(p.data))...)
}

func paddedSize(data []byte) int { return (len(data) + 7) &^ 7 }
