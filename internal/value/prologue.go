package value

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
)

// A compiler may give a variable one stack slot for its whole function, although
// that holds nothing before the prologue has filled it, or after the epilogue.

// HoldsValue reports whether what Locate found at a fixed location is the variable's value at this pc.
func (f *Frame) HoldsValue(v Value, declared *debuginfo.Variable) bool {
	if !dwarfexpr.UsesFrame(declared.Location) {
		return true
	}
	cfa, hasCFA := f.cfa()
	top := cfa + f.convention().HomeSpace
	if f.inPrologue() || !f.Established() {
		// An argument that the caller put on the stack is there from first to last.
		return hasCFA && declared.Argument && v.inMemory() && v.address >= top && f.SlotIsTrue(declared)
	}
	if !v.inMemory() || f.PC.IsReturn() || !dwarfexpr.IsOffset(declared.Location) {
		return true
	}
	// Where the rules do not show an epilogue, it shows as a slot that is outside the frame.
	return v.address+f.RedZone() >= f.SP && (!hasCFA || declared.Argument || v.address < top)
}

// SlotIsTrue reports whether a fixed location gives the right address in the frame, if not yet the right value.
func (f *Frame) SlotIsTrue(declared *debuginfo.Variable) bool {
	return dwarfexpr.IsOffset(declared.Location) && (f.Established() || dwarfexpr.FromCFA(declared.Location, f.Scope.FrameBase))
}

func (f *Frame) inPrologue() bool {
	return !f.Entry && f.Offset() >= f.Scope.Entry && f.Offset() < f.Scope.Body
}

// Established reports whether the frame has the shape that it has in the
// function's body, as it has not early in a prologue or late in an epilogue.
func (f *Frame) Established() bool {
	if f.Scope.Body == 0 || f.Entry || f.PC.IsReturn() && !f.inPrologue() {
		return true
	}
	image, sp := f.Module.Image(), f.arch.SP
	now, known := image.Rule(f.Offset())
	body, alsoKnown := image.Rule(f.Scope.Body)
	switch {
	case !known || !alsoKnown:
		return !f.inPrologue()
	case f.inPrologue():
		return now.CFA.Register == body.CFA.Register && now.CFA.Offset == body.CFA.Offset
	case now.CFA.Register != sp || now.CFA.Expression != nil:
		return true
	}
	return body.CFA.Register == sp && body.CFA.Expression == nil && now.CFA.Offset >= body.CFA.Offset
}

// RedZone is how far below the stack pointer the frame may keep values. A call leaves it none.
func (f *Frame) RedZone() uint64 {
	if f.PC.IsReturn() {
		return 0
	}
	return f.convention().RedZone
}

func (p *Process) convention() *cpu.Convention { return p.snap.Convention() }
