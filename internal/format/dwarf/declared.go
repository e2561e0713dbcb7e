package dwarf

import "iter"

// Checksum returns the MD5 of a file, or nil. GNU as writes zeros for one that it was not given.
func (h *lineHeader) Checksum(index uint64) []byte {
	if sum := h.files[index].md5; sum != nil && *sum != [len(sum)]byte{} {
		return sum[:]
	}
	return nil
}

// OuterFunctions yields the unit's functions that have code. It may pass over those in namespaces and classes.
func (u *Unit) OuterFunctions() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		u := u.split()
		for i, t := 0, u.outer(); i < len(t.functions); i++ {
			if !yield(u.read(t.functions[i].pos)) {
				return
			}
		}
	}
}
