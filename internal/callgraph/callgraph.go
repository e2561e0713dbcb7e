// Package callgraph says who can call whom in one process. It joins each module's static
// calls with what the loader had bound the imports to. Its addresses are the process's.
package callgraph

import (
	"slices"

	"github.com/backtrail/backtrail/internal/codeflow"
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
)

const (
	// mostStubs bounds a run of stubs and veneers that lead to one another.
	mostStubs = 4
	// largestGroup bounds how many functions are followed through tail calls. Past it, a group is open.
	largestGroup = 64
)

// Graph is worked out as it is asked. It is not safe for concurrent use.
type Graph struct {
	snapshot  *snapshot.Snapshot
	functions map[uint64]*Function
}

// New returns the graph of a process.
func New(s *snapshot.Snapshot) *Graph { return &Graph{s, map[uint64]*Function{}} }

// Function is a function, or a separate part of one. There is only one value for each.
type Function struct {
	Module *module.Module
	// Bounds are in the image's addresses.
	Bounds codeflow.Function
	mode   cpu.Mode

	// These are worked out on first use.
	branches    []cpu.Call
	hasBranches bool
	group       *TailGroup
	indirect    *bool
}

// TailGroup is the functions that a call may be running in: its target, and
// whatever that jumps to, since a jump leaves no frame.
type TailGroup struct {
	Members []*Function
	// Open is set if a member jumps to somewhere that is not known.
	Open bool
}

// Target is where a call goes. The Address is zero if it is not known, and the
// Function is nil if nothing gives its bounds.
type Target struct {
	Address  uint64
	Function *Function
	// Imported is set if the way there leads through a slot that the loader fills.
	Imported bool
}

// FunctionAt returns the function around a place, or nil.
func (g *Graph) FunctionAt(at cpu.Place) *Function {
	m := g.snapshot.ModuleAt(at.Address)
	if m == nil {
		return nil
	}
	bounds, ok := m.Image().FunctionAround(at.At(at.Address - m.Bias))
	if !ok {
		return nil
	}
	f, ok := g.functions[m.Bias+bounds.Start]
	if !ok {
		f = &Function{Module: m, Bounds: bounds, mode: at.Mode}
		g.functions[m.Bias+bounds.Start] = f
	}
	return f
}

// Place returns where an address of the function's image is in the process.
func (f *Function) Place(inImage uint64) cpu.Place {
	return cpu.Place{Address: f.Module.Bias + inImage, Mode: f.mode}
}

// Entry returns the function's first instruction.
func (f *Function) Entry() cpu.Place { return f.Place(f.Bounds.Start) }

// Holds reports whether an address is in the function.
func (f *Function) Holds(address uint64) bool {
	return address-f.Entry().Address < f.Bounds.End-f.Bounds.Start
}

// Branches returns the function's calls and the jumps that leave it, in its image's addresses.
func (f *Function) Branches() []cpu.Call {
	if !f.hasBranches {
		f.branches, f.hasBranches = f.Module.Image().Code().Branches(f.Entry().At(f.Bounds.Start), f.Bounds.End), true
	}
	return f.branches
}

// FallsThrough reports whether control can run off the end of the function.
func (f *Function) FallsThrough() bool {
	image := f.Module.Image()
	var last cpu.Instruction
	for at := f.Bounds.Start; at < f.Bounds.End; at = last.End() {
		var ok bool
		if last, ok = image.Arch.Decode(image.Bytes(at), f.Entry().At(at)); !ok {
			return true
		}
	}
	return last.Flow == cpu.Next || last.Flow == cpu.Syscall
}

// TargetOf follows a call in a module through stubs, by what the process had bound them to.
func (g *Graph) TargetOf(m *module.Module, call cpu.Call) Target {
	imported := false
	for range mostStubs {
		to := call.Target.At(m.Bias + call.Target.Address)
		switch call.Kind {
		case cpu.Indirect:
			return Target{}
		case cpu.Slot:
			// Any other slot is a variable, which may have changed since the call.
			if _, imported = m.Image().Import(call.Target.Address); !imported {
				return Target{}
			}
			bound, _ := g.snapshot.Pointer(to.Address)
			to = g.snapshot.PlaceOf(bound)
		}
		to.Address = g.snapshot.Arch.Wrap(to.Address)
		if m = g.snapshot.ModuleAt(to.Address); m == nil {
			return Target{}
		}
		if known, ok := g.functions[to.Address]; ok {
			return Target{to.Address, known, imported}
		}
		image, inImage := m.Image(), to.Address-m.Bias
		stub, isStub := image.Code().Stub(to.At(inImage))
		if !isStub && image.InPLT(inImage) {
			return Target{Imported: true} // it is not bound yet
		}
		if !isStub || isJumpingFunction(image, inImage, stub) {
			return Target{to.Address, g.FunctionAt(to), imported}
		}
		call = stub
	}
	return Target{}
}

// isJumpingFunction tells a function that only jumps to another, which is a frame if a fleeting one,
// from a veneer. One that changes the instruction set has a symbol too, but does not jump at once.
func isJumpingFunction(image *module.Image, address uint64, jump cpu.Call) bool {
	if jump.Kind != cpu.Direct || image.Arch.HasModes() && jump.Address != address {
		return false
	}
	start, _, ok := image.Extent(address)
	return ok && start == address
}

// CallsDirectly reports whether a function, which may be nil, has a call or a jump that leads to another.
func (g *Graph) CallsDirectly(caller, callee *Function) bool {
	return caller != nil && slices.ContainsFunc(caller.Branches(), func(call cpu.Call) bool {
		return g.TargetOf(caller.Module, call).Function == callee
	})
}

// TailGroup returns the functions that a call of one may be running in.
func (g *Graph) TailGroup(f *Function) *TailGroup {
	if f.group != nil {
		return f.group
	}
	group := &TailGroup{Members: []*Function{f}}
	for i := 0; i < len(group.Members); i++ {
		member := group.Members[i]
		for _, call := range member.Branches() {
			if !call.Jump {
				continue
			}
			switch to := g.TargetOf(member.Module, call).Function; {
			case slices.Contains(group.Members, to):
			case to == nil || len(group.Members) == largestGroup:
				group.Open = true
			default:
				group.Members = append(group.Members, to)
			}
		}
	}
	f.group = group
	return group
}

// MayLeadAnywhere reports whether a call's target is unknown, or jumps to somewhere that is.
func (g *Graph) MayLeadAnywhere(to Target) bool {
	return to.Function == nil || g.TailGroup(to.Function).Open
}

// IsReachedIndirectly reports whether a call through a pointer can end up in a
// function: its address is taken, or that of one which jumps to it.
func (g *Graph) IsReachedIndirectly(f *Function) bool {
	if f.indirect != nil {
		return *f.indirect
	}
	image := f.Module.Image()
	reached := !image.ShowsCalls()
	for found, i := []*Function{f}, 0; !reached && i < len(found); i++ {
		reached = found[i].isAddressTaken() || len(found) > largestGroup
		for _, jump := range image.Code().JumpsInto(found[i].Bounds.Start, found[i].Bounds.End) {
			if from := g.FunctionAt(f.Place(jump)); from != nil && !slices.Contains(found, from) && from.jumpsAt(jump) {
				found = append(found, from)
			}
		}
	}
	f.indirect = &reached
	return reached
}

// jumpsAt checks a jump from the image's list, for which all the code was read in each instruction set.
func (f *Function) jumpsAt(address uint64) bool {
	return !f.Module.Image().Arch.HasModes() ||
		slices.ContainsFunc(f.Branches(), func(call cpu.Call) bool { return call.Address == address })
}

// isAddressTaken allows for bounds that come from the instructions alone: those
// may take in a neighbour that nothing calls directly, or leave out a first nop.
func (f *Function) isAddressTaken() bool {
	const nop = 4
	image, start, end := f.Module.Image(), f.Bounds.Start-min(f.Bounds.Start, nop), f.Bounds.End
	if _, _, known := image.Extent(f.Bounds.Start); known {
		start, end = f.Bounds.Start, f.Bounds.Start+1
	}
	for address := start; address < end; address++ {
		if image.Code().AddressTaken(address) {
			return true
		}
	}
	return false
}
