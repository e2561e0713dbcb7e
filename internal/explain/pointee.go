package explain

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/symbol"
)

// pointsAt says what is at an address, or nothing if it is not in the process.
func (r *Reader) pointsAt(address uint64) string {
	address = r.snap.Arch.Untag(address)
	if index, ok := r.frameAt(address); ok {
		return r.describeSlot(index, address)
	}
	switch kind := r.kindAt(address); kind {
	case Code:
		return r.describeCode(cpu.Exact(address))
	case StaticData, Constants:
		return r.describeData(address, kind)
	case Stack:
		if r.process.Environment.Holds(address) {
			return "the environment"
		}
		if owner := r.threadOn(r.snap.RegionAt(address)); owner != nil && owner != r.stack.Thread {
			return fmt.Sprintf("the stack of thread %d", owner.ID)
		}
		return "the stack"
	case Heap:
		return "the heap"
	case Anonymous:
		return "the heap, or other mapped memory"
	case File:
		return "a mapping of " + names.Base(r.snap.RegionAt(address).Path)
	}
	return ""
}

// frameAt finds the frame of this stack that holds an address.
func (r *Reader) frameAt(address uint64) (int, bool) {
	frames := r.stack.Frames
	if r.byAddress == nil {
		r.byAddress = []int{}
		for i := range frames {
			if frames[i].State != nil && frames[i].State.CFA != 0 {
				r.byAddress = append(r.byAddress, i)
			}
		}
		slices.SortStableFunc(r.byAddress, func(a, b int) int { return cmp.Compare(frames[a].State.CFA, frames[b].State.CFA) })
	}
	above := sort.Search(len(r.byAddress), func(i int) bool { return frames[r.byAddress[i]].State.CFA > address })
	// An address just above a frame's CFA may be one of its arguments.
	for _, index := range r.byAddress[max(above-1, 0):min(above+1, len(r.byAddress))] {
		if cfa := frames[index].State.CFA; max(cfa, address)-min(cfa, address) <= maxFrameSize && r.layoutOf(index).extent.holds(address) {
			return index, true
		}
	}
	return 0, false
}

func (r *Reader) describeSlot(index int, address uint64) string {
	owner := "this frame"
	if index != r.frame.Index {
		owner = "an unnamed frame"
		if function := r.stack.Frames[index].Function(); function != "" {
			owner = names.Short(function) + "'s frame"
		}
	}
	for _, slot := range r.Layout(index) {
		if address-slot.Address >= slot.Size {
			continue
		}
		what := map[Role]string{ReturnAddress: "the return address", SavedRegister: "the saved " + slot.Name, Canary: "the canary"}[slot.Role]
		return withOffset(cmp.Or(what, slot.Name), address-slot.Address) + " in " + owner
	}
	return owner
}

func withOffset(name string, offset uint64) string {
	if offset == 0 {
		return name
	}
	return fmt.Sprintf("%s+%d", name, offset)
}

// describeCode gives a function and line or, without symbols, a module and offset.
func (in *Inspector) describeCode(pc cpu.PC) string {
	m := in.snap.ModuleAt(pc.Lookup())
	if m == nil {
		if in.kindAt(pc.Lookup()) == Code {
			return "code"
		}
		return ""
	}
	chain := m.Image().Symbols().Lookup(pc.Lookup()-m.Bias, nil)
	switch {
	case len(chain) == 0 || chain[0].Function == "":
		return fmt.Sprintf("code at %s+%#x", names.Base(m.Path), pc.Address()-m.Bias)
	case chain[0].Line == 0:
		return names.Short(chain[0].Function) + " in " + names.Base(m.Path)
	}
	return fmt.Sprintf("%s at %s:%d", names.Short(chain[0].Function), names.Base(chain[0].File), chain[0].Line)
}

func (in *Inspector) describeData(address uint64, kind Area) string {
	m := in.snap.ModuleAt(address)
	text := string(kind)
	if !m.Main {
		text += " of " + names.Base(m.Path)
	}
	if s, ok := m.Image().Symbols().At(address - m.Bias); ok && s.Data {
		return withOffset(symbol.Demangle(s.Name), address-m.Bias-s.Address) + " in " + text
	}
	return text
}

// kindInModule tells a module's code, constants and data apart. Sections are
// finer than segments, in which ARM's linkers keep constants with the code.
func kindInModule(m *module.Module, address uint64) Area {
	image, offset := m.Image(), address-m.Bias
	segment := image.Segment(offset)
	switch {
	case segment == nil:
		return ""
	case segment.Writable:
		return StaticData
	case !segment.Executable:
		return Constants
	default:
		for _, s := range image.Sections {
			if s.Holds(offset) && s.Loaded && !s.Code {
				return Constants
			}
		}
	}
	return Code
}
