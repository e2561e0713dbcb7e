package value

import (
	"errors"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/snapshot/tls"
)

// Variable returns the value of one of the frame's variables.
func (f *Frame) Variable(declared *debuginfo.Variable) Value { return f.variable(declared, nil) }

// variable puts a value that is in pieces together in spare, if that is not nil.
func (f *Frame) variable(declared *debuginfo.Variable, spare *assembly) Value {
	// A function that faults as it returns has taken its frame down, but nothing has yet run over that.
	if f.Index == 0 && f.Damage != nil && f.Damage.Body != nil && declared.Fixed && dwarfexpr.UsesFrame(declared.Location) {
		return f.newFrame(f.Index, f.Damage.Body, f.Scope, f.detail).variable(declared, spare)
	}
	v := f.locate(declared.Type, declared.Location, spare)
	if v.Absent == OptimizedOut && declared.Otherwise != nil {
		v = f.locate(declared.Type, declared.Otherwise, spare)
	}
	switch {
	case v.Absent != Present:
	case declared.Fixed && !f.HoldsValue(v, declared):
		v.Absent = OptimizedOut
	case v.inMemory() && isScalar(v.Type) && f.Damaged(v.address, v.Size):
		v.Absent = Overwritten
	}
	return v
}

// Locate returns what is at a variable's location, even if that does not hold its value at this pc.
func (f *Frame) Locate(declared *debuginfo.Variable) Value {
	return f.locate(declared.Type, declared.Location, nil)
}

func (f *Frame) locate(t *debuginfo.Type, location []byte, parts *assembly) Value {
	if len(location) == 0 {
		return f.absent(t, OptimizedOut)
	}
	f.noStorage = Present
	pieces, err := dwarfexpr.Locate(location, &f.context, f.pieces[:0])
	f.pieces = pieces
	switch {
	case f.noStorage != Present:
		return f.absent(t, f.noStorage)
	case err != nil || len(pieces) == 1 && pieces[0].Kind == dwarfexpr.Missing:
		return f.absent(t, OptimizedOut)
	case len(pieces) == 1 && pieces[0].Kind == dwarfexpr.InMemory && pieces[0].Bits == 0:
		return f.InMemory(f.arch.Untag(pieces[0].Address), t)
	}
	if parts == nil {
		parts = new(assembly)
	}
	parts.reset(t.Size, f.arch.Order)
	var at uint64
	for _, piece := range pieces {
		if piece.Bits == 0 {
			piece.Bits = t.Size * 8
		}
		f.addPiece(parts, at, piece)
		at += piece.Bits
	}
	if parts.empty() && t.Size > 0 {
		return f.absent(t, OptimizedOut)
	}
	return Value{Type: t, frame: f, parts: parts}
}

func (f *Frame) addPiece(parts *assembly, at uint64, piece dwarfexpr.Piece) {
	switch piece.Kind {
	case dwarfexpr.InMemory:
		if size := min((piece.BitOffset+piece.Bits+7)/8, maxAssembled); !f.Damaged(piece.Address, size) {
			parts.put(at, snapshot.Read(f.snap, piece.Address, int(size)), piece.BitOffset, piece.Bits)
		}
	case dwarfexpr.InRegister:
		var word [8]byte
		parts.putNumber(at, f.registerBytes(word[:0], piece.Register), piece.BitOffset, piece.Bits)
	case dwarfexpr.Computed:
		parts.putNumber(at, piece.Bytes, piece.BitOffset, piece.Bits)
	case dwarfexpr.Literal:
		parts.put(at, piece.Bytes, piece.BitOffset, piece.Bits)
	case dwarfexpr.Implicit:
		if parts.implicit == nil {
			parts.implicit = map[uint64]dwarfexpr.Piece{}
		}
		parts.implicit[at/8] = piece
	}
}

// machine is a frame as a dwarfexpr.Frame.
type machine struct{ f *Frame }

func (m machine) CFA() (uint64, bool) { return m.f.cfa() }

func (f *Frame) cfa() (uint64, bool) {
	if f.State == nil {
		return 0, false
	}
	return f.State.CFA, f.State.CFA != 0
}

func (m machine) Base() (uint64, bool) {
	f := m.f
	if f.inFrameBase {
		return 0, false
	}
	f.inFrameBase = true
	base, err := dwarfexpr.Value(f.Scope.FrameBase, &f.context)
	f.inFrameBase = false
	// A frame pointer that is above the frame is the caller's, not yet replaced or already restored.
	if register, ok := dwarfexpr.SoleRegister(f.Scope.FrameBase); ok && register != f.arch.SP {
		if cfa, ok := f.cfa(); ok && base >= cfa {
			return 0, false
		}
	}
	return base, err == nil
}

func (m machine) ThreadLocal(offset uint64) (uint64, bool) {
	f := m.f
	if f.Module == nil {
		f.noStorage = ThreadLocal
		return 0, false
	}
	block, err := f.Storage.Block(f.thread, f.Module)
	if errors.Is(err, tls.ErrUnused) {
		f.noStorage = NotInThread
	} else if err != nil {
		f.noStorage = ThreadLocal
	}
	return block + offset, err == nil
}
