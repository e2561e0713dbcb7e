package snapshot

import (
	"slices"
	"sort"
)

// UnloadedAt returns the path of the library that the system remembers at an address
// where none is loaded now, or nothing.
func (s *Snapshot) UnloadedAt(address uint64) string {
	for _, region := range s.Unloaded {
		if address >= region.Start && address < region.End && s.ModuleAt(address) == nil {
			return region.Path
		}
	}
	return ""
}

// Vacated reports whether an address that cannot be used lies where a library or a
// stack may well have been. The kernel packs mappings together, so one that is gone
// leaves a hole near others, which bytes written at random seldom point into.
func (s *Snapshot) Vacated(address uint64) bool {
	// These exceed all but the largest libraries, and take in under 1% of the addresses for each hole.
	reach := uint64(256 << 20)
	if s.Arch.PointerSize == 4 {
		reach = 16 << 20
	}
	if s.UnloadedAt(address) != "" {
		return true
	}
	nearest, distance := s.nearestRegion(address)
	if nearest == nil || distance > reach || distance == 0 && (nearest.Readable || nearest.Executable) {
		return false
	}
	// Nothing is mapped beside the program, or beside the first stack.
	m := s.ModuleAt(nearest.Start)
	return (m == nil || !m.Main) && nearest.Path != "[stack]" && !slices.ContainsFunc(s.Threads, func(t *Thread) bool {
		return t.ID == s.Process && nearest.Writable && s.RegionAt(t.Registers.Value(s.Arch.SP)) == nearest
	})
}

func (s *Snapshot) nearestRegion(address uint64) (nearest *Region, distance uint64) {
	i := sort.Search(len(s.Regions), func(i int) bool { return s.Regions[i].Start > address })
	if i > 0 {
		nearest = &s.Regions[i-1]
		distance = address - min(address, nearest.End-1)
	}
	if i < len(s.Regions) && (nearest == nil || s.Regions[i].Start-address < distance) {
		return &s.Regions[i], s.Regions[i].Start - address
	}
	return nearest, distance
}
