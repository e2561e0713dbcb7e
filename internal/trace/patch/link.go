package patch

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/stubs"
)

// sections holds a number for each of the parts of the stubs' image to which every stub adds.
type sections struct{ points, code, frames int }

func (s *sections) add(other sections) {
	s.points, s.code, s.frames = s.points+other.points, s.code+other.code, s.frames+other.frames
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
	for _, s := range p.stubs {
		total.add(s.size)
		p.layout.doors += len(s.doors)
	}
	l := &p.layout
	l.start.points = int(hookSlot(hookCount))
	l.start.code = l.start.points + total.points
	l.index = (l.start.code + total.code + 7) &^ 7
	l.start.frames = l.index + indexHeaderSize + indexEntrySize*len(p.stubs)
	next := l.start
	next.frames += len(commonEntry(p.arch))
	for _, s := range p.stubs {
		s.offset = next
		next.add(s.size)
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
		w := newStubWriter(p.arch, p, bias, base)
		for _, s := range p.stubs[first:end] {
			w.write(s)
			copy(memory[s.offset.points:], w.points)
			copy(memory[s.offset.code:], w.code.Bytes)
			copy(memory[s.offset.frames:], w.frames.bytes)
		}
	})
	const version = 1
	copy(memory[l.index:], []byte{version, formRelative, formU32, formFromHeader})
	putWords(memory[l.index+4:], p.arch, l.start.frames-l.index-4, len(p.stubs))
	for i, s := range p.stubs {
		putWords(memory[l.index+indexHeaderSize+i*indexEntrySize:], p.arch, s.offset.code-l.index, s.offset.frames-l.index)
	}
	p.writeDoors(memory[l.size:], bias, base)
}

// writeDoors gives each its address, its size, the bytes that must be there, and those to put in their place.
func (p *Plan) writeDoors(memory []byte, bias, base uint64) {
	var jump cpu.Stretch
	w := p.arch.Tracing.Patching.NewWriter(&jump, nil)
	for _, s := range p.stubs {
		for _, d := range s.doors {
			record := append(p.arch.Order.AppendUint(memory[:0], d.Address+bias, 8), byte(len(d.Bytes)))
			copy(memory[len(record):], d.Bytes)
			jump = cpu.Stretch{Address: d.Address + bias, Bytes: memory[len(record)+maxJumpSize:][:0]}
			if d.move == nowhere {
				w.ShortJump(d.island + bias)
			} else {
				w.Jump(base + uint64(s.offset.code+s.moves[d.move].start))
			}
			memory = memory[DoorSize:]
		}
	}
}
