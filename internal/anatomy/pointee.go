package anatomy

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/report"
)

func (f *frame) pointsAt(address uint64) string { return f.of.PointsAt(f.Index, address) }

// PointsAt says what is at an address, or nothing if it is not in the process. The frame with the index from is "this frame".
func (s *Stack) PointsAt(from int, address uint64) string {
	address = s.snap.Arch.Untag(address)
	if index, ok := s.frameAt(address); ok {
		return s.describeSlot(from, index, address)
	}
	switch kind := s.KindAt(address); kind {
	case report.RegionCode:
		return s.describeCode(cpu.Exact(address))
	case report.RegionStaticData, report.RegionConstants:
		return s.describeData(address, kind)
	case report.RegionStack:
		if s.Values.Environment.Holds(address) {
			return "the environment"
		}
		if owner := s.threadOn(s.snap.RegionAt(address)); owner != nil && owner != s.stack.Thread {
			return fmt.Sprintf("the stack of thread %d", owner.ID)
		}
		return "the stack"
	case report.RegionHeap:
		return "the heap"
	case report.RegionAnonymous:
		return "the heap, or other mapped memory"
	case report.RegionFile:
		return "a mapping of " + names.Base(s.snap.RegionAt(address).Path)
	}
	return ""
}

// frameAt finds the frame of this stack that holds an address.
func (s *Stack) frameAt(address uint64) (int, bool) {
	frames := s.stack.Frames
	if s.byAddress == nil {
		s.byAddress = []int{}
		for i := range frames {
			if frames[i].State != nil && frames[i].State.CFA != 0 {
				s.byAddress = append(s.byAddress, i)
			}
		}
		slices.SortStableFunc(s.byAddress, func(a, b int) int { return cmp.Compare(frames[a].State.CFA, frames[b].State.CFA) })
	}
	above := sort.Search(len(s.byAddress), func(i int) bool { return frames[s.byAddress[i]].State.CFA > address })
	// An address just above a frame's CFA may be one of its arguments.
	for _, index := range s.byAddress[max(above-1, 0):min(above+1, len(s.byAddress))] {
		if cfa := frames[index].State.CFA; max(cfa, address)-min(cfa, address) <= maxFrameSize && s.frame(index).extent.holds(address) {
			return index, true
		}
	}
	return 0, false
}

func (s *Stack) describeSlot(from, index int, address uint64) string {
	owner := "this frame"
	if index != from {
		owner = "an unnamed frame"
		if function := s.stack.Frames[index].Function(); function != "" {
			owner = s.Shorten(function) + "'s frame"
		}
	}
	for _, slot := range s.frame(index).slots {
		if address-slot.Address >= slot.Size {
			continue
		}
		return withOffset(cmp.Or(slot.Purpose(), slot.Name), address-slot.Address) + " in " + owner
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
func (p *Process) describeCode(pc cpu.PC) string {
	m := p.snap.ModuleAt(pc.Lookup())
	if m == nil {
		if p.KindAt(pc.Lookup()) == report.RegionCode {
			return "code"
		}
		return ""
	}
	chain := m.Image().Symbols().Lookup(pc.Lookup()-m.Bias, nil)
	switch {
	case len(chain) == 0 || chain[0].Function == "":
		return fmt.Sprintf("code at %s+%#x", names.Base(m.Path), pc.Address()-m.Bias)
	case chain[0].Line == 0:
		return p.Shorten(chain[0].Function) + " in " + names.Base(m.Path)
	}
	return fmt.Sprintf("%s at %s:%d", p.Shorten(chain[0].Function), names.Base(chain[0].File), chain[0].Line)
}

func (p *Process) describeData(address uint64, kind string) string {
	m := p.snap.ModuleAt(address)
	text := kind
	if !m.Main {
		text += " of " + names.Base(m.Path)
	}
	if s, ok := m.Image().Symbols().At(address - m.Bias); ok && s.Data {
		return withOffset(symbol.Demangle(s.Name), address-m.Bias-s.Address) + " in " + text
	}
	return text
}
