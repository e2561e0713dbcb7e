package unwind

import (
	"slices"

	"github.com/backtrail/backtrail/internal/codeflow"
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
)

const (
	// mostStubs bounds a run of stubs and veneers that lead to one another.
	mostStubs = 4
	// largestFamily bounds how many functions are followed through tail calls.
	largestFamily = 64
)

// function is a function, or a separate part of one, in the static call graph.
type function struct {
	module *module.Module
	// Function's bounds are in the image's addresses.
	codeflow.Function
	mode cpu.Mode

	// These are worked out on first use.
	branches    []cpu.Call
	hasBranches bool
	family      *family
	indirect    *bool
}

// family is the functions that a call may be running in: its target, and
// whatever that jumps to, since a jump leaves no frame.
type family struct {
	members []*function
	// open is set if a member jumps to somewhere that is not known.
	open bool
}

// target is where a call goes. The address is zero if it is not known, and the
// function is nil if nothing gives its bounds.
type target struct {
	address  uint64
	function *function
	// imported is set if the way there leads through a slot that the loader fills.
	imported bool
}

// functionAt returns the function around an address of the process, or nil.
func (w *Walker) functionAt(at cpu.Place) *function {
	m := w.snapshot.ModuleAt(at.Address)
	if m == nil {
		return nil
	}
	bounds, ok := m.Image().FunctionAround(at.At(at.Address - m.Bias))
	if !ok {
		return nil
	}
	f, ok := w.functions[m.Bias+bounds.Start]
	if !ok {
		f = &function{module: m, Function: bounds, mode: at.Mode}
		w.functions[m.Bias+bounds.Start] = f
	}
	return f
}

func (f *function) entry() uint64 { return f.module.Bias + f.Start }

func (f *function) at(address uint64) cpu.Place { return cpu.Place{Address: address, Mode: f.mode} }

func (f *function) holds(address uint64) bool { return address-f.entry() < f.End-f.Start }

func (f *function) calls() []cpu.Call {
	if !f.hasBranches {
		f.branches, f.hasBranches = f.module.Image().Code().Branches(f.at(f.Start), f.End), true
	}
	return f.branches
}

// targetOf follows a call in a module through stubs, by what the process had bound them to.
func (w *Walker) targetOf(m *module.Module, call cpu.Call) target {
	imported := false
	for range mostStubs {
		to := call.Target.At(m.Bias + call.Target.Address)
		switch call.Kind {
		case cpu.Indirect:
			return target{}
		case cpu.Slot:
			// Any other slot is a variable, which may have changed since the call.
			if _, imported = m.Image().Import(call.Target.Address); !imported {
				return target{}
			}
			bound, _ := w.snapshot.Pointer(to.Address)
			to = w.placeOf(bound)
		}
		address := w.arch.Wrap(to.Address)
		if m = w.snapshot.ModuleAt(address); m == nil {
			return target{}
		}
		if known, ok := w.functions[address]; ok {
			return target{address, known, imported}
		}
		stub, isStub := m.Image().Code().Stub(to.At(address - m.Bias))
		if !isStub && m.Image().InPLT(address-m.Bias) {
			return target{imported: true} // it is not bound yet
		}
		if !isStub || isJumpingFunction(m.Image(), address-m.Bias, stub) {
			return target{address, w.functionAt(to.At(address)), imported}
		}
		call = stub
	}
	return target{}
}

// isJumpingFunction tells a function that only jumps to another, which is a frame if a fleeting one, from a veneer.
func isJumpingFunction(image *module.Image, address uint64, jump cpu.Call) bool {
	if jump.Kind != cpu.Direct || image.Arch.HasModes() && jump.Address != address {
		return false
	}
	start, _, ok := image.Extent(address)
	return ok && start == address
}

func (w *Walker) familyOf(f *function) *family {
	if f.family != nil {
		return f.family
	}
	kin := &family{members: []*function{f}}
	for i := 0; i < len(kin.members); i++ {
		member := kin.members[i]
		for _, call := range member.calls() {
			if !call.Jump {
				continue
			}
			switch to := w.targetOf(member.module, call).function; {
			case slices.Contains(kin.members, to):
			case to == nil || len(kin.members) == largestFamily:
				kin.open = true
			default:
				kin.members = append(kin.members, to)
			}
		}
	}
	f.family = kin
	return kin
}

// isReachedIndirectly reports whether a call through a pointer can end up in a
// function: its address is taken, or that of one which jumps to it.
func (w *Walker) isReachedIndirectly(f *function) bool {
	if f.indirect != nil {
		return *f.indirect
	}
	image := f.module.Image()
	reached := !image.ShowsCalls()
	for found, i := []*function{f}, 0; !reached && i < len(found); i++ {
		reached = found[i].isAddressTaken() || len(found) > largestFamily
		for _, jump := range image.Code().JumpsInto(found[i].Start, found[i].End) {
			if from := w.functionAt(f.at(f.module.Bias + jump)); from != nil && !slices.Contains(found, from) && from.jumpsAt(jump) {
				found = append(found, from)
			}
		}
	}
	f.indirect = &reached
	return reached
}

// jumpsAt checks a jump from the image's list, for which ARM code was also read as Thumb, and Thumb as ARM.
func (f *function) jumpsAt(address uint64) bool {
	return !f.module.Image().Arch.HasModes() || slices.ContainsFunc(f.calls(), func(call cpu.Call) bool { return call.Address == address })
}

// isAddressTaken allows for bounds that come from the instructions alone: those
// may take in a neighbour that nothing calls directly, or leave out a first nop.
func (f *function) isAddressTaken() bool {
	const nop = 4
	image, start, end := f.module.Image(), f.Start-min(f.Start, nop), f.End
	if _, _, known := image.Extent(f.Start); known {
		start, end = f.Start, f.Start+1
	}
	for address := start; address < end; address++ {
		if image.Code().AddressTaken(address) {
			return true
		}
	}
	return false
}
