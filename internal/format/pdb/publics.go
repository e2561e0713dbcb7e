package pdb

import (
	"encoding/binary"
	"iter"
	"sort"
	"sync"
)

const publicsHeaderSize = 28

// publics is the linker's external symbols, which are all that a stripped PDB keeps.
type publics struct {
	records stream
	// sorted holds the offsets of their records, in order of address.
	sorted func() []byte
}

func newPublics(index, records stream) publics {
	return publics{records, sync.OnceValue(func() []byte {
		header := index.cursor(0, publicsHeaderSize)
		return index.slice(publicsHeaderSize+header.U32(), header.U32())
	})}
}

func (p publics) count() int { return len(p.sorted()) / 4 }

func (p publics) offset(i int) uint32 { return binary.LittleEndian.Uint32(p.sorted()[4*i:]) }

// publicAddress returns a public's original address. Absolute symbols, which come last, have none.
func (f *File) publicAddress(i int) uint32 {
	c := f.publics.records.cursor(f.publics.offset(i)+8, 6)
	offset, section := c.U32(), c.U16()
	if int(section) > len(f.original) {
		return 1<<32 - 1
	}
	return f.address(offset, section)
}

func (f *File) publicName(i int) string {
	_, c := f.publics.records.record(f.publics.offset(i))
	c.Skip(10)
	return f.plainName(c.CString())
}

// firstPublic returns the index of the first public at or after an original address.
func (f *File) firstPublic(address uint32) int {
	return sort.Search(f.publics.count(), func(i int) bool { return f.publicAddress(i) >= address })
}

// PublicsAt yields the names of the publics that start at an address.
func (f *File) PublicsAt(address uint32) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := f.firstPublic(address); i < f.publics.count() && f.publicAddress(i) == address; i++ {
			if !yield(f.publicName(i)) {
				return
			}
		}
	}
}

// publicEnd returns where a public must have ended: at the next one, or with its object file's part.
func (f *File) publicEnd(start uint32) uint32 {
	end := start
	for _, s := range f.original {
		if start-s.Address < s.Size {
			end = s.Address + s.Size
		}
	}
	if part, ok := f.contributions().spans.Find(uint64(start)); ok {
		end = min(end, uint32(part.High))
	}
	if next := f.firstPublic(start + 1); next < f.publics.count() {
		end = min(end, f.publicAddress(next))
	}
	return max(end, start)
}

// PublicAt returns the public that covers an address.
func (f *File) PublicAt(address uint64) (Symbol, bool) {
	original := f.originalOf(address)
	after := f.firstPublic(original + 1)
	if original == 0 || after == 0 {
		return Symbol{}, false
	}
	start := f.publicAddress(after - 1)
	end := f.publicEnd(start)
	if original < start || original >= end {
		return Symbol{}, false
	}
	symbol := Symbol{Name: f.publicName(min(f.firstPublic(start), after-1)), Data: !f.isCode(start)}
	symbol.Address, symbol.Size = f.around(address, start, end-start)
	return symbol, true
}

// Publics yields every public.
func (f *File) Publics() iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		for i := range f.publics.count() {
			start := f.publicAddress(i)
			symbol := Symbol{f.publicName(i), f.imageAddress(start), uint64(f.publicEnd(start) - start), !f.isCode(start)}
			if symbol.Address != 0 && symbol.Size != 0 && !yield(symbol) {
				return
			}
		}
	}
}

func (f *File) isCode(original uint32) bool {
	for i := range f.original {
		if s := &f.original[i]; original-s.Address < s.Size {
			return s.Executable()
		}
	}
	return false
}
