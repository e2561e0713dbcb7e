package pdb

import (
	"encoding/binary"
	"math"
	"sort"
)

// omap translates addresses in an image whose code was rearranged after linking,
// as that of Windows itself is. It is sorted pairs of a start and where it goes.
// The records of a PDB keep the addresses from before, which are called original.
type omap []byte

func (m omap) pair(i int) (from, to uint32) {
	return binary.LittleEndian.Uint32(m[8*i:]), binary.LittleEndian.Uint32(m[8*i+4:])
}

// translate returns an address's counterpart, or zero, and how many bytes before
// and from it moved with it.
func (m omap) translate(address uint32) (moved, before, after uint32) {
	if len(m) == 0 {
		return address, address, math.MaxUint32 - address
	}
	next := sort.Search(len(m)/8, func(i int) bool {
		from, _ := m.pair(i)
		return from > address
	})
	after = math.MaxUint32 - address
	if next < len(m)/8 {
		from, _ := m.pair(next)
		after = from - address
	}
	if next == 0 {
		return 0, 0, after
	}
	from, to := m.pair(next - 1)
	if to == 0 {
		return 0, 0, after
	}
	return to + address - from, address - from, after
}

// originalOf returns the address that records know one of the image's by, or zero.
func (f *File) originalOf(address uint64) uint32 {
	if address > math.MaxUint32 {
		return 0
	}
	original, _, _ := f.toSource.translate(uint32(address))
	return original
}

// imageAddress is the reverse of originalOf.
func (f *File) imageAddress(original uint32) uint64 {
	address, _, _ := f.fromSource.translate(original)
	return uint64(address)
}

// around returns the part of an original range that lies in one piece around an address in it.
func (f *File) around(address uint64, start, size uint32) (uint64, uint64) {
	original, before, after := f.toSource.translate(uint32(address))
	before, after = min(before, original-start), min(after, start+size-original)
	return address - uint64(before), uint64(before) + uint64(after)
}
