package linkmap

import (
	"fmt"
	"slices"
	"sort"
	"strings"
)

// Layout is what a running module knows of its own addresses that its MAP file has too.
type Layout struct {
	// Starts and Ends are addresses at which an output section does.
	Starts, Ends []uint64
	// Functions holds the start and end of some, from the unwind tables.
	Functions [][2]uint64
	// Callees are the targets of some calls.
	Callees []uint64
	// TimeStamp is a Windows module's, or zero.
	TimeStamp uint32
}

// DifferenceFrom says what shows that the file is of another build, or returns nil.
func (f *File) DifferenceFrom(layout *Layout) error {
	if f.TimeStamp != 0 && layout.TimeStamp != 0 && f.TimeStamp != layout.TimeStamp {
		return fmt.Errorf("its time stamp is %08x, and %08x ran", f.TimeStamp, layout.TimeStamp)
	}
	if err := f.differenceInSections(layout); err != nil {
		return err
	}
	for _, function := range layout.Functions {
		// Assembly code may have a second entry, but then the file names its first too.
		start, end := function[0], function[1]
		for _, s := range f.stretchesIn(start, end) {
			if s.Address == start {
				break
			}
			if s.Address > start && isFunction(s) {
				return fmt.Errorf("it has %s at %#x, in the middle of a function that ran", s.Name, s.Address)
			}
		}
	}
	for _, callee := range layout.Callees {
		// The compiler's own routines call into the middle of one another.
		for _, s := range f.stretchesIn(callee, callee+1) {
			if s.Address != callee && s.Whole && isFunction(s) && !strings.HasPrefix(s.Name, "__") {
				return fmt.Errorf("it has %#x, where a function was called, in the middle of %s", callee, s.Name)
			}
		}
	}
	return nil
}

func (f *File) differenceInSections(layout *Layout) error {
	const page, sector = 4096, 512
	if len(f.Sections) == 0 {
		return nil
	}
	for _, start := range layout.Starts {
		if !slices.ContainsFunc(f.Sections, func(s Section) bool { return s.Address == start }) {
			return fmt.Errorf("none of its sections starts at %#x, as one did in the build that ran", start)
		}
	}
	for _, end := range layout.Ends {
		// lld may fill a segment to the end of its page, and GNU ld lists a Windows section as padded in the file.
		endsThere := func(s Section) bool {
			return s.end() == end || roundUp(s.end(), page) == end || f.Windows && s.end() == roundUp(end, sector)
		}
		if !slices.ContainsFunc(f.Sections, endsThere) {
			return fmt.Errorf("none of its sections ends at %#x, as one did in the build that ran", end)
		}
	}
	return nil
}

func roundUp(n, unit uint64) uint64 { return (n + unit - 1) &^ (unit - 1) }

// stretchesIn returns those that overlap a range of addresses.
func (f *File) stretchesIn(start, end uint64) []Stretch {
	all := f.Stretches
	all = all[sort.Search(len(all), func(i int) bool { return all[i].Address+all[i].Size > start }):]
	return all[:sort.Search(len(all), func(i int) bool { return all[i].Address >= end })]
}

// isFunction leaves out the stubs of a PLT, which share one entry of the unwind tables.
func isFunction(s Stretch) bool { return s.Name != "" && !s.Data && !strings.Contains(s.Name, "@") }
