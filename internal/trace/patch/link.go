package patch

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/stubs"
)

// sections holds a number for each of the parts of a linked plan to which every stub adds.
type sections struct{ points, code, frames, doors int }

func (s *sections) add(other sections) {
	s.points, s.code, s.frames = s.points+other.points, s.code+other.code, s.frames+other.frames
	s.doors += other.doors
}

// layout is where the parts of the stubs' image start. The index is .eh_frame_hdr.
type layout struct {
	start              sections
	index, size, doors int
}

const (
	indexHeaderSize, indexEntrySize = 12, 8
	// DoorSize is that of a struct btt_door.
	DoorSize, maxJumpSize = 24, 7
)

func hookSlot(h hook) uint64 { return stubs.HooksOffset + 8*uint64(h) }

// arrange gives each stub its place.
func (p *Plan) arrange() {
	var total sections
	for i := range p.stubs {
		total.add(p.stubs[i].size)
	}
	l := &p.layout
	l.doors = total.doors / DoorSize
	l.start.points = int(hookSlot(hookCount))
	l.start.code = l.start.points + total.points
	l.index = (l.start.code + total.code + 7) &^ 7
	l.start.frames = l.index + indexHeaderSize + indexEntrySize*len(p.stubs)
	next := l.start
	next.frames += len(commonEntry(p.arch))
	for i := range p.stubs {
		p.stubs[i].offset = next
		next.add(p.stubs[i].size)
	}
	const terminator = 4
	l.size = (next.frames + terminator + 7) &^ 7
}

// Size returns that of the stubs' image.
func (p *Plan) Size() uint64 { return uint64(p.layout.size) }

// Doors returns how many jumps are to be written over the file's code.
func (p *Plan) Doors() int { return p.layout.doors }

// Range returns the lowest and the highest address for the stubs' image, given the file's bias.
func (p *Plan) Range(bias uint64) (low, high uint64) {
	reach := p.arch.Tracing.Patching.Reach
	return max(p.high+bias, reach) - reach, p.low + bias + reach - p.Size()
}

// Link writes the stubs' image for an address, and after it the doors. The memory must be zeros, and large enough for both.
func (p *Plan) Link(memory []byte, bias, base uint64) {
	l, order := &p.layout, p.arch.Order
	stubs.Header{Index: uint64(l.index), Frames: uint64(l.start.frames), Size: p.Size()}.Put(memory, order)
	copy(memory[l.start.frames:], commonEntry(p.arch))
	inBatches(len(p.stubs), func(first, end int) {
		w, spare := newStubWriter(p.arch, p, bias, base), new(contents)
		for i := first; i < end; i++ {
			s := &p.stubs[i]
			p.unpack(s, spare)
			w.write(s, spare)
			copy(memory[s.offset.points:], w.points)
			copy(memory[s.offset.code:], w.code.Bytes)
			copy(memory[s.offset.frames:], w.frames.bytes)
			w.writeDoors(memory[l.size+s.offset.doors:], s, spare)
		}
	})
	const version = 1
	copy(memory[l.index:], []byte{version, formRelative, formU32, formFromHeader})
	putWords(memory[l.index+4:], p.arch, l.start.frames-l.index-4, len(p.stubs))
	for i, s := range p.stubs {
		putWords(memory[l.index+indexHeaderSize+i*indexEntrySize:], p.arch, s.offset.code-l.index, s.offset.frames-l.index)
	}
}

// writeDoors gives each its address, its size, the bytes that must be there, and those to put in their place.
func (w *stubWriter) writeDoors(memory []byte, s *stub, c *contents) {
	for _, d := range c.doors {
		w.code = cpu.Stretch{Address: d.Address + w.bias, Bytes: w.code.Bytes[:0]}
		if d.move == nowhere {
			w.ShortJump(d.island + w.bias)
		} else {
			w.Jump(w.base + uint64(s.offset.code+c.moves[d.move].start))
		}
		record := append(w.plan.arch.Order.AppendUint(memory[:0], w.code.Address, 8), byte(len(d.Bytes)))
		copy(memory[len(record):], d.Bytes)
		copy(memory[len(record)+maxJumpSize:], w.code.Bytes)
		memory = memory[DoorSize:]
	}
}
