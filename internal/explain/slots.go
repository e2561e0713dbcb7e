package explain

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/unwind"
)

// Role is what a stretch of a frame is for.
type Role string

// The roles.
const (
	Argument      Role = "argument"
	ReturnAddress Role = "return-address"
	SavedRegister Role = "saved-register"
	Local         Role = "local"
	Canary        Role = "canary"
	Padding       Role = "padding"
	Unknown       Role = "unknown"
)

// Limits of a frame's layout.
const (
	maxFrameSize = 1 << 30
	// maxStackArguments is how far above the CFA an argument can be.
	maxStackArguments = 64 << 10
	maxNamedSlots     = 4096
)

// Slot is a stretch of a frame.
type Slot struct {
	Address, Size uint64
	Role          Role
	// Name is a variable's or a saved register's.
	Name, Type string
	// Value is empty for padding, and for a long stretch that is not shown.
	Value string
	// PointsAt says what is at Target, the address that the slot holds.
	PointsAt string
	Target   uint64
	// Note is what else there is to say: that it is out of scope, or repeats one word.
	Note        string
	Overwritten bool
	// Array marks an array, or a struct that holds one: what an overflow can start in.
	Array bool

	variable *debuginfo.Variable
	// unset means that the prologue has yet to fill it.
	unset bool
}

func (s *Slot) end() uint64 { return s.Address + s.Size }

// layout is the slots of a frame whose purpose is known, from high addresses to low.
type layout struct {
	slots []Slot
	// extent covers the frame, and its arguments on the stack.
	extent span
}

// add takes a slot, unless a better known one has its place.
func (l *layout) add(slot Slot) {
	taken := func(other Slot) bool { return span{other.Address, other.end()}.overlaps(slot.Address, slot.Size) }
	if slot.Size > 0 && slot.Size <= maxFrameSize && len(l.slots) < maxNamedSlots && !slices.ContainsFunc(l.slots, taken) {
		l.slots = append(l.slots, slot)
		l.extent = span{min(l.extent.start, slot.Address), max(l.extent.end, slot.end())}
	}
}

// Layout returns the slots of a frame whose purpose is known, from high addresses
// to low, without their values. It needs only the frame's pc and CFA.
func (r *Reader) Layout(index int) []Slot { return r.layoutOf(index).slots }

func (r *Reader) layoutOf(index int) *layout {
	if r.layouts == nil {
		r.layouts = make([]*layout, len(r.stack.Frames))
	}
	if r.layouts[index] == nil {
		here := r.frame
		r.frame = r.values.Frame(index, debuginfo.WholeFrame)
		r.layouts[index] = r.readLayout()
		r.frame = here
	}
	return r.layouts[index]
}

func (r *Reader) readLayout() *layout {
	state, word := r.frame.State, uint64(r.snap.Arch.PointerSize)
	if state == nil || state.CFA == 0 || r.frame.SP != 0 && state.CFA-r.frame.SP > maxFrameSize {
		return &layout{}
	}
	l := &layout{extent: span{cmp.Or(r.frame.SP, state.CFA), state.CFA}}
	// Once a register has been popped, its slot is no longer the frame's.
	own := span{r.frame.SP, state.CFA + r.snap.Convention().HomeSpace}
	if r.frame.SP == 0 {
		own.start = state.CFA - min(state.CFA, maxFrameSize)
	}
	if state.ReturnSlot != 0 && own.holds(state.ReturnSlot) {
		l.add(Slot{Address: state.ReturnSlot, Size: word, Role: ReturnAddress})
	}
	for _, saved := range state.Saved {
		if name, size := r.snap.Arch.SavedRegister(saved.Register); own.holds(saved.Address) {
			l.add(Slot{Address: saved.Address, Size: uint64(size), Role: SavedRegister, Name: name})
		}
	}
	if r.frame.Established() {
		own.start -= min(own.start, r.frame.RedZone())
	}
	if address, ok := r.findCanary(); ok && own.holds(address) {
		l.add(Slot{Address: address, Size: word, Role: Canary})
	}
	r.addVariables(l, own)
	slices.SortFunc(l.slots, func(a, b Slot) int { return cmp.Compare(b.Address, a.Address) })
	return l
}

func (r *Reader) addVariables(l *layout, own span) {
	for _, variables := range slices.Backward(r.frame.Scope.Frames) {
		for i := range variables {
			r.addVariable(l, own, &variables[i], "")
		}
	}
	// Blocks that are not open together can share a slot. It goes to the largest.
	others := slices.Clone(r.frame.Scope.Others)
	slices.SortStableFunc(others, func(a, b debuginfo.Variable) int { return cmp.Compare(b.Type.Size, a.Type.Size) })
	for i := range others {
		r.addVariable(l, own, &others[i], "out of scope")
	}
}

func (r *Reader) addVariable(l *layout, own span, v *debuginfo.Variable, note string) {
	fixed := v.Fixed && dwarfexpr.UsesFrame(v.Location)
	if r.frame.Entry && !fixed || fixed && !r.frame.SlotIsTrue(v) && !r.frame.HoldsValue(r.frame.Locate(v), v) {
		return
	}
	o := r.frame.Locate(v)
	address, inMemory := o.Address()
	slot := Slot{
		Address: address, Size: r.frame.SizeOf(v.Type), Role: Local, Name: v.Name, Type: v.Type.Name, Note: note,
		Array: holdsArray(v.Type, 0), variable: v, unset: fixed && !r.frame.HoldsValue(o, v),
	}
	if v.Argument {
		slot.Role = Argument
	}
	// A variable-length array is in the frame, and an argument that is passed by a hidden pointer is not.
	if v.Argument && dwarfexpr.IsOffset(v.Location) && dwarfexpr.FromFrameBase(v.Location) {
		own.end += maxStackArguments
	}
	if inMemory && own.holds(slot.Address) && slot.Size <= own.end-slot.Address {
		l.add(slot)
	}
}

func holdsArray(t *debuginfo.Type, depth int) bool {
	const deepest, mostMembers = 3, 100
	return t.Kind == debuginfo.Array || t.Kind != debuginfo.Enum && t.Layout != nil && depth < deepest &&
		slices.ContainsFunc(t.Layout().Members[:min(len(t.Layout().Members), mostMembers)], func(m debuginfo.Member) bool {
			return holdsArray(m.Type, depth+1)
		})
}

// framePointer returns the register that points into a frame as its frame pointer, if one does.
func (r *Reader) framePointer() (cpu.Register, bool) {
	state, arch := r.frame.State, r.snap.Arch
	if fp, ok := state.Registers.Get(arch.FP); ok && slices.Contains(state.Saved, unwind.Slot{Register: arch.FP, Address: fp}) {
		return arch.FP, true
	}
	found, ok := r.frame.CFARule()
	return found.Register, ok && found.Register != arch.SP && r.process.IsGeneral(found.Register)
}

// span is a range of addresses.
type span struct{ start, end uint64 }

func (s span) holds(address uint64) bool { return address >= s.start && address < s.end }

func (s span) overlaps(address, size uint64) bool {
	return address < s.end && address+size > s.start && s.start < s.end
}
