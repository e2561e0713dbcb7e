package breakpad

import (
	"cmp"
	"slices"
)

// bounded is a record that covers some addresses.
type bounded interface{ bounds() (start, size uint64) }

func (s stretch) bounds() (start, size uint64) { return s.start, s.size }

func startOf[T bounded](record T) uint64 {
	start, _ := record.bounds()
	return start
}

// sortStretches sorts records, and keeps the first at each address.
func sortStretches[T bounded](records []T) []T {
	slices.SortStableFunc(records, func(a, b T) int { return cmp.Compare(startOf(a), startOf(b)) })
	return slices.CompactFunc(records, func(a, b T) bool { return startOf(a) == startOf(b) })
}

func firstAfter[T bounded](records []T, address uint64) int {
	i, found := slices.BinarySearchFunc(records, address, func(r T, address uint64) int { return cmp.Compare(startOf(r), address) })
	if found {
		return i + 1
	}
	return i
}

func covering[T bounded](records []T, address uint64) *T {
	if after := firstAfter(records, address); after > 0 {
		if start, size := records[after-1].bounds(); address-start < size {
			return &records[after-1]
		}
	}
	return nil
}

func lastEnd[T bounded](records []T) uint64 {
	if len(records) == 0 {
		return 0
	}
	start, size := records[len(records)-1].bounds()
	return start + size
}
