package values

import (
	"bytes"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
)

// place is where an argument is at its function's entry: the constant, if that is set.
type place struct {
	cpu.Location
	constant []byte
}

func (p place) isKnown() bool { return len(p.Pieces) > 0 || p.constant != nil }

// A location is evaluated with a made-up value in each register, so far from the others that an address shows which it came from.
const (
	spacing  = 1 << 32
	probeCFA = 1000 * spacing
)

// entry is a function at its first instruction, as a dwarfexpr.Frame.
type entry struct {
	*function
	// low is added to each register's made-up value.
	low uint64
	// used holds the registers that the last expression read.
	used []cpu.Register
}

func (e *entry) register(r cpu.Register) (uint64, bool) {
	e.used = append(e.used, r)
	return uint64(r+1)*spacing + e.low, e.takesArguments(r)
}

func (e *entry) CFA() (uint64, bool) { return probeCFA, true }
func (e *entry) EntryValue(r cpu.Register, size int) (uint64, bool) {
	if size != 0 {
		return 0, false
	}
	return e.register(r)
}
func (*entry) WideRegister(cpu.Register) (uint64, bool) { return 0, false }
func (*entry) Parameter(uint64) (uint64, bool)          { return 0, false }
func (*entry) ThreadLocal(uint64) (uint64, bool)        { return 0, false }

// Base is the frame base of the function's body, since compilers count from that even before it is set up.
func (e *entry) Base() (uint64, bool) {
	r, inRegister := dwarfexpr.SoleRegister(e.FrameBase)
	if !inRegister {
		return probeCFA, bytes.Equal(e.FrameBase, dwarfexpr.Expr{}.CFA())
	}
	offset, known := e.prologue().fromCFA[r]
	return probeCFA + uint64(offset), known && (r != e.arch.SP || !e.setsUpLate())
}

func (e *entry) locate(location []byte) []dwarfexpr.Piece {
	e.used = nil
	// An image's own addresses move, so they must never pass for constants.
	context := dwarfexpr.Context{PointerSize: word, Order: e.arch.Order, Register: e.register, Frame: e, Unit: e.Unit, Bias: e.low}
	pieces, _ := dwarfexpr.Locate(location, &context, nil)
	return pieces
}

func (f *function) takesArguments(r cpu.Register) bool {
	return slices.Contains(f.arch.Arguments, r) || slices.Contains(f.arch.Passing.Floats, r)
}

// observe returns where debug info, and the stores of the prologue, show a parameter to be. It assumes no convention.
func (f *function) observe(p *debuginfo.Variable) (found place) {
	if len(p.Location) == 0 {
		return place{}
	}
	e := &entry{function: f}
	pieces := e.locate(p.Location)
	var offset uint64
	for i, piece := range pieces {
		size := piece.Bits / 8
		if piece.Bits == 0 {
			size = p.Type.Size
		}
		if piece.Bits%8 != 0 || piece.BitOffset != 0 {
			break
		}
		base, within := cpu.Register(piece.Address/spacing-1), piece.Address%spacing
		switch isWhole := len(pieces) == 1 && piece.Bits == 0; {
		case piece.Kind == dwarfexpr.InRegister && f.takesArguments(piece.Register):
			found.Pieces = append(found.Pieces, cpu.Piece{Offset: offset, Size: size, Register: piece.Register})
		case piece.Kind == dwarfexpr.InMemory && piece.Address-probeCFA < maxStackOffset:
			found.Pieces = append(found.Pieces, cpu.Piece{Offset: offset, Size: size, Register: cpu.None, Stack: within})
		case piece.Kind == dwarfexpr.InMemory && probeCFA-piece.Address < spacing/2 && p.Fixed:
			found.Pieces = append(found.Pieces, f.spilledTo(piece.Address-probeCFA, offset, size)...)
		case piece.Kind == dwarfexpr.InMemory && isWhole && within == 0 && f.takesArguments(base):
			return place{Location: cpu.Location{Pieces: []cpu.Piece{{Size: word, Register: base}}, Indirect: true}}
		case piece.Kind == dwarfexpr.Literal && isWhole && p.Fixed:
			return place{constant: piece.Bytes}
		case piece.Kind == dwarfexpr.Computed:
			if r, ok := f.computedFrom(p, i, size); ok {
				found.Pieces = append(found.Pieces, cpu.Piece{Offset: offset, Size: size, Register: r})
			} else if isWhole && p.Fixed && len(e.used) == 0 && !dwarfexpr.IsStatic(p.Location) && !dwarfexpr.UsesFrame(p.Location) {
				return place{constant: piece.Bytes}
			}
		}
		offset += size
	}
	// The slot of what takes no room is the next variable's.
	if f.Rust && mayBeFunctionItem(p.Type) && (len(found.Pieces) != 1 || found.Pieces[0].Size != word) {
		return place{}
	}
	return found
}

// computedFrom returns the register that a computed piece is a plain copy of, as a bool is that was widened or masked.
func (f *function) computedFrom(p *debuginfo.Variable, piece int, size uint64) (cpu.Register, bool) {
	trials := []uint64{0, 1, 0x5a3c96e7, 0xa5c36918}
	if p.Type.Kind == debuginfo.Bool || f.Rust && (isOneBit(p.Type) || size == 1 && p.Type.Kind == debuginfo.Struct) {
		trials = trials[:2]
	}
	for _, r := range f.arch.Arguments {
		copies := func(low uint64) bool {
			e := &entry{function: f, low: low}
			pieces := e.locate(p.Location)
			used := slices.Contains(e.used, r) && !slices.ContainsFunc(e.used, func(other cpu.Register) bool { return other != r })
			value, _ := e.register(r)
			return used && piece < len(pieces) && bytes.HasPrefix(pieces[piece].Bytes, f.arch.Order.AppendUint(nil, value, int(size)))
		}
		if size <= word && !slices.ContainsFunc(trials, func(low uint64) bool { return !copies(low) }) {
			return r, true
		}
	}
	return cpu.None, false
}

// spilledTo returns the registers with which the prologue first fills a stack slot that holds some bytes of a value.
func (f *function) spilledTo(slot, offset, size uint64) (pieces []cpu.Piece) {
	var filled []cpu.Piece
	for _, spill := range f.prologue().spills {
		if spill.Offset -= slot; spill.Offset >= size {
			continue
		}
		spill.Offset, spill.Size = offset+spill.Offset, min(spill.Size, size-spill.Offset)
		if spill.Register != cpu.None && !slices.ContainsFunc(filled, func(other cpu.Piece) bool { return overlap(other, spill) }) {
			pieces = append(pieces, spill)
		}
		filled = append(filled, spill)
	}
	return pieces
}

func overlap(a, b cpu.Piece) bool { return a.Offset < b.Offset+b.Size && b.Offset < a.Offset+a.Size }

// contradicts reports whether what was observed puts some byte of a value elsewhere than a convention does.
func (p place) contradicts(expected cpu.Location) bool {
	if len(p.Pieces) == 0 || len(expected.Pieces) == 0 {
		return false
	}
	return p.Indirect != expected.Indirect || slices.ContainsFunc(p.Pieces, func(seen cpu.Piece) bool {
		return slices.ContainsFunc(expected.Pieces, func(other cpu.Piece) bool {
			return overlap(seen, other) && (seen.Register != other.Register || seen.Stack-seen.Offset != other.Stack-other.Offset)
		})
	})
}

// shares reports whether two places have a register in common.
func (p place) shares(other cpu.Location) bool {
	return slices.ContainsFunc(p.Pieces, func(a cpu.Piece) bool {
		return a.Register != cpu.None && slices.ContainsFunc(other.Pieces, func(b cpu.Piece) bool { return a.Register == b.Register })
	})
}
