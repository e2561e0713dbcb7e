package explain

import (
	"encoding/binary"
	"slices"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
)

// object finds a variable of the current frame.
func (r *Reader) object(v *debuginfo.Variable) object {
	o := r.locate(v.Type, v.Location)
	if o.absent == optimizedOut && v.Otherwise != nil {
		o = r.locate(v.Type, v.Otherwise)
	}
	switch {
	case o.absent != present:
	case v.Fixed && !r.holdsValue(o, v):
		o.absent = optimizedOut
	case o.inMemory() && isScalar(o.Type) && r.damaged(o.address, o.Size):
		o.absent = overwritten
	}
	return o
}

// locate evaluates a location in the current frame.
func (r *Reader) locate(t *debuginfo.Type, location []byte) object {
	if len(location) == 0 {
		return object{Type: t, absent: optimizedOut}
	}
	// Evaluating one location may evaluate others, so the buffer is taken, not shared.
	pieces := r.pieces[:0]
	r.pieces, r.usedThreadLocal = nil, false
	pieces, err := dwarfexpr.Locate(location, &r.context, pieces)
	r.pieces = pieces
	switch {
	case r.usedThreadLocal:
		return object{Type: t, absent: threadLocal}
	case err != nil || len(pieces) == 1 && pieces[0].Kind == dwarfexpr.Missing:
		return object{Type: t, absent: optimizedOut}
	case len(pieces) == 1 && pieces[0].Kind == dwarfexpr.InMemory && pieces[0].Bits == 0:
		return object{Type: t, address: r.snap.Arch.Untag(pieces[0].Address)}
	}
	parts, at := r.spare, uint64(0)
	if r.spare = nil; parts == nil {
		parts = new(assembly)
	}
	parts.reset(t.Size)
	for _, piece := range pieces {
		if piece.Bits == 0 {
			piece.Bits = t.Size * 8
		}
		r.addPiece(parts, at, piece)
		at += piece.Bits
	}
	if parts.empty() && t.Size > 0 {
		return object{Type: t, absent: optimizedOut}
	}
	return object{Type: t, parts: parts}
}

func (r *Reader) addPiece(parts *assembly, at uint64, piece dwarfexpr.Piece) {
	var word [8]byte
	var data []byte
	switch piece.Kind {
	case dwarfexpr.InMemory:
		size := min((piece.BitOffset+piece.Bits+7)/8, maxAssembled)
		if !r.damaged(piece.Address, size) {
			data, _ = object{address: piece.Address}.bytes(r.snap, size)
		}
	case dwarfexpr.InRegister:
		if !r.isGeneral(piece.Register) {
			data = r.vector(piece.Register)
		} else if value, ok := r.general(piece.Register); ok {
			data = binary.LittleEndian.AppendUint64(word[:0], value)[:r.snap.Arch.PointerSize]
		}
	case dwarfexpr.Computed:
		data = piece.Bytes
	case dwarfexpr.Implicit:
		if parts.implicit == nil {
			parts.implicit = map[uint64]dwarfexpr.Piece{}
		}
		parts.implicit[at/8] = piece
	}
	parts.put(at, data, piece.BitOffset, piece.Bits)
}

// load reads memory for an expression. What an overflow wrote is not the program's value.
func (r *Reader) load(address uint64, size int) (uint64, bool) {
	value, ok := r.snap.Uint(address, size)
	return value, ok && !r.damaged(address, uint64(size))
}

func (r *Reader) cfa() (uint64, bool) {
	if r.frame.State == nil {
		return 0, false
	}
	return r.frame.State.CFA, r.frame.State.CFA != 0
}

func (r *Reader) frameBase() (uint64, bool) {
	if r.inFrameBase {
		return 0, false
	}
	r.inFrameBase = true
	base, err := dwarfexpr.Value(r.scope.FrameBase, &r.context)
	r.inFrameBase = false
	// A frame pointer that is above the frame is the caller's, not yet replaced or already restored.
	if register, ok := dwarfexpr.SoleRegister(r.scope.FrameBase); ok && register != r.snap.Arch.SP {
		if cfa, ok := r.cfa(); ok && base >= cfa {
			return 0, false
		}
	}
	return base, err == nil
}

// holdsValue reports whether a location that is given for the whole function is true at this pc.
func (r *Reader) holdsValue(o object, v *debuginfo.Variable) bool {
	if !dwarfexpr.UsesFrame(v.Location) {
		return true
	}
	cfa, ok := r.cfa()
	if !r.inPrologue() && r.established() {
		if !o.inMemory() || r.frame.PC.IsReturn() || !r.onStack(v) {
			return true
		}
		// Where the rules do not show an epilogue, it shows as a slot that is outside the frame.
		return o.address+r.redZone() >= r.frame.SP && (!ok || v.Argument || o.address < cfa+r.homeSpace())
	}
	// An argument that the caller put on the stack is there from first to last.
	return ok && v.Argument && o.inMemory() && o.address >= cfa+r.homeSpace() && r.slotIsTrue(v)
}

// onStack reports whether a variable is in its frame, and not where a pointer in the frame says.
func (r *Reader) onStack(v *debuginfo.Variable) bool { return dwarfexpr.IsOffset(v.Location) }

// slotIsTrue reports whether a fixed location gives the right address, if not yet the right value.
func (r *Reader) slotIsTrue(v *debuginfo.Variable) bool {
	return r.onStack(v) && (r.established() || dwarfexpr.FromCFA(v.Location, r.scope.FrameBase))
}

func (r *Reader) inPrologue() bool {
	offset := r.frame.Offset()
	return !r.frame.Entry && offset >= r.scope.Entry && offset < r.scope.Body
}

// established reports whether the frame has the shape that it has in the
// function's body, as it has not early in a prologue or late in an epilogue.
func (r *Reader) established() bool {
	if r.frame.PC.IsReturn() && !r.inPrologue() || r.frame.Entry || r.scope.Body == 0 {
		return true
	}
	image, sp := r.frame.Module.Image(), r.snap.Arch.SP
	now, known := image.Rule(r.frame.Offset())
	body, alsoKnown := image.Rule(r.scope.Body)
	switch {
	case !known || !alsoKnown:
		return !r.inPrologue()
	case r.inPrologue():
		return now.CFA.Register == body.CFA.Register && now.CFA.Offset == body.CFA.Offset
	case now.CFA.Register != sp || now.CFA.Expression != nil:
		return true
	}
	return body.CFA.Register == sp && body.CFA.Expression == nil && now.CFA.Offset >= body.CFA.Offset
}

// redZone is how far below the stack pointer a function that is running may keep values.
func (r *Reader) redZone() uint64 {
	if !r.frame.PC.IsReturn() {
		return r.snap.Convention().RedZone
	}
	return 0
}

// homeSpace is the room above the CFA in which a Windows x64 function itself stores its register arguments.
func (r *Reader) homeSpace() uint64 {
	return r.snap.Convention().HomeSpace
}

// damaged reports whether an overflow wrote over any of a stretch of the stack.
func (r *Reader) damaged(address, size uint64) bool {
	return slices.ContainsFunc(r.damage, func(s span) bool { return s.overlaps(address, size) })
}
