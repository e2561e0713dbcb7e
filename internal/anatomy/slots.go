package anatomy

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// Limits of a frame's layout.
const (
	maxFrameSize = 1 << 30
	// maxStackArguments is how far above the CFA an argument can be.
	maxStackArguments = 64 << 10
	maxNamedSlots     = 4096
)

// Slot is a stretch of a frame whose purpose is known.
type Slot struct {
	Address, Size uint64
	// Role is a constant such as report.RoleLocal, and Name is a variable's or a saved register's.
	Role, Name string
	// Array marks an array, or a struct that holds one: what an overflow can start in.
	Array bool

	variable *debuginfo.Variable
	// unset means that the prologue has yet to fill it.
	unset, outOfScope bool
	// inferred means that the walk never read it, as it did not step through the frame.
	inferred bool
}

// End returns the address after the slot.
func (s *Slot) End() uint64 { return s.Address + s.Size }

// Type returns that of the variable in the slot, or nil.
func (s *Slot) Type() *debuginfo.Type {
	if s.variable == nil {
		return nil
	}
	return s.variable.Type
}

// Purpose names a slot that is not a variable's, or returns nothing.
func (s *Slot) Purpose() string {
	switch s.Role {
	case report.RoleReturnAddress:
		return "the return address"
	case report.RoleSavedRegister:
		return "the saved " + s.Name
	case report.RoleCanary:
		return "the canary"
	}
	return ""
}

// Slots returns a frame's variables, its canary and the slots that the walk read, from high addresses to low.
// It needs only the frame's pc and CFA.
func (s *Stack) Slots(index int) []Slot {
	return slices.DeleteFunc(s.AllSlots(index), func(slot Slot) bool { return slot.inferred })
}

// AllSlots is Slots, with the saved registers and the return address of an inferred frame, which only its unwind rule places.
func (s *Stack) AllSlots(index int) []Slot { return slices.Clone(s.frame(index).slots) }

// add takes a slot, unless a better known one has its place.
func (f *frame) add(slot Slot) {
	taken := func(other Slot) bool { return slot.Address < other.End() && other.Address < slot.End() }
	if slot.Size > 0 && slot.Size <= maxFrameSize && len(f.slots) < maxNamedSlots && !slices.ContainsFunc(f.slots, taken) {
		f.slots = append(f.slots, slot)
		f.extent = span{min(f.extent.start, slot.Address), max(f.extent.end, slot.End())}
	}
}

func (f *frame) findSlots() {
	state, word := f.State, uint64(f.snap.Arch.PointerSize)
	if state == nil || state.CFA == 0 || f.SP != 0 && state.CFA-f.SP > maxFrameSize {
		return
	}
	f.extent = span{cmp.Or(f.SP, state.CFA), state.CFA}
	// Once a register has been popped, its slot is no longer the frame's.
	own := span{f.SP, state.CFA + f.snap.Convention().HomeSpace}
	if f.SP == 0 {
		own.start = state.CFA - min(state.CFA, maxFrameSize)
	}
	if state.ReturnSlot != 0 && own.holds(state.ReturnSlot) {
		f.add(Slot{Address: state.ReturnSlot, Size: word, Role: report.RoleReturnAddress})
	}
	for _, saved := range state.Saved {
		if name, size := f.snap.Arch.SavedRegister(saved.Register); own.holds(saved.Address) {
			f.add(Slot{Address: saved.Address, Size: uint64(size), Role: report.RoleSavedRegister, Name: name})
		}
	}
	if f.FoundBy == unwind.Inferred && state.ReturnSlot == 0 {
		f.addSavedByRule(own)
	}
	if f.Established() {
		own.start -= min(own.start, f.RedZone())
	}
	if address, ok := f.findCanary(); ok && own.holds(address) {
		f.add(Slot{Address: address, Size: word, Role: report.RoleCanary})
	}
	f.addVariables(own)
	slices.SortFunc(f.slots, func(a, b Slot) int { return cmp.Compare(b.Address, a.Address) })
}

// addSavedByRule adds the slots in which an inferred frame's function keeps its caller's registers.
func (f *frame) addSavedByRule(own span) {
	if f.Module == nil || f.Entry && f.Scope.Body == 0 {
		return
	}
	offset := f.Offset()
	if f.Entry {
		offset = f.Scope.Body
	}
	found, _ := f.Module.Image().Rule(offset)
	for _, saved := range found.Saved {
		name, size := f.snap.Arch.SavedRegister(saved.Register)
		slot := Slot{Address: f.snap.Arch.Wrap(f.State.CFA + uint64(saved.Offset)), Size: uint64(size), Role: report.RoleSavedRegister, Name: name, inferred: true}
		if saved.Register == found.ReturnAddress {
			slot.Size, slot.Role, slot.Name = uint64(f.snap.Arch.PointerSize), report.RoleReturnAddress, ""
		}
		if saved.How == rule.AtOffset && own.holds(slot.Address) {
			f.add(slot)
		}
	}
}

func (f *frame) addVariables(own span) {
	for _, variables := range slices.Backward(f.Scope.Frames) {
		for i := range variables {
			f.addVariable(own, &variables[i], false)
		}
	}
	// Blocks that are not open together can share a slot. It goes to the largest.
	others := slices.Clone(f.Scope.Others)
	slices.SortStableFunc(others, func(a, b debuginfo.Variable) int { return cmp.Compare(b.Type.Size, a.Type.Size) })
	for i := range others {
		f.addVariable(own, &others[i], true)
	}
}

func (f *frame) addVariable(own span, v *debuginfo.Variable, outOfScope bool) {
	fixed := v.Fixed && dwarfexpr.UsesFrame(v.Location)
	if f.Entry && !fixed || fixed && !f.SlotIsTrue(v) && !f.HoldsValue(f.Locate(v), v) {
		return
	}
	o := f.Locate(v)
	address, inMemory := o.Address()
	slot := Slot{
		Address: address, Size: f.SizeOf(v.Type), Role: report.RoleLocal, Name: v.Name, outOfScope: outOfScope,
		Array: HoldsArray(v.Type), variable: v, unset: fixed && !f.HoldsValue(o, v),
	}
	if v.Argument {
		slot.Role = report.RoleArgument
	}
	// A variable-length array is in the frame, and an argument that is passed by a hidden pointer is not.
	if v.Argument && dwarfexpr.IsOffset(v.Location) && dwarfexpr.FromFrameBase(v.Location) {
		own.end += maxStackArguments
	}
	if inMemory && own.holds(slot.Address) && slot.Size <= own.end-slot.Address {
		f.add(slot)
	}
}

// HoldsArray reports whether a type is an array, or has one among its members.
func HoldsArray(t *debuginfo.Type) bool { return holdsArray(t, 0) }

func holdsArray(t *debuginfo.Type, depth int) bool {
	const deepest, mostMembers = 3, 100
	return t.Kind == debuginfo.Array || t.Kind != debuginfo.Enum && t.Layout != nil && depth < deepest &&
		slices.ContainsFunc(t.Layout().Members[:min(len(t.Layout().Members), mostMembers)], func(m debuginfo.Member) bool {
			return holdsArray(m.Type, depth+1)
		})
}
