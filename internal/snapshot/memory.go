package snapshot

import (
	"bytes"
	"cmp"
	"slices"
	"sort"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// Memory is a process's memory. It is safe for concurrent use.
type Memory interface {
	// View returns the bytes that start at an address, for as long as they are
	// conveniently at hand: at least one, or none if the address is unreadable.
	// The caller must not change them.
	View(address uint64) []byte
}

// Block is a stretch of memory whose contents are at hand.
type Block struct {
	Address uint64
	Data    []byte
}

// Blocks is memory made of blocks.
type Blocks []Block

// NewBlocks sorts blocks in place, and drops those that lie inside another.
func NewBlocks(blocks []Block) Blocks {
	slices.SortFunc(blocks, func(a, b Block) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(len(b.Data), len(a.Data)))
	})
	var covered uint64
	return slices.DeleteFunc(blocks, func(b Block) bool {
		end := b.Address + uint64(len(b.Data))
		if len(b.Data) == 0 || end <= covered {
			return true
		}
		covered = end
		return false
	})
}

// View implements Memory.
func (b Blocks) View(address uint64) []byte {
	i := sort.Search(len(b), func(i int) bool { return b[i].Address > address })
	if i == 0 || address-b[i-1].Address >= uint64(len(b[i-1].Data)) {
		return nil
	}
	return b[i-1].Data[address-b[i-1].Address:]
}

// View returns the bytes at an address, whatever its tag. Dumps leave out code and
// constants, so those come from the module's file.
func (s *Snapshot) View(address uint64) []byte {
	address = s.Arch.Untag(address)
	if data := s.Memory.View(address); len(data) > 0 {
		return data
	}
	if m := s.ModuleAt(address); m != nil {
		if segment := m.Image().Segment(address - m.Bias); segment != nil && !segment.Writable {
			return m.Image().Bytes(address - m.Bias)
		}
	}
	return nil
}

// Read returns up to size bytes at an address: fewer if memory ends. The caller must not change them.
func Read(memory Memory, address uint64, size int) []byte {
	data := memory.View(address)
	if len(data) >= size {
		return data[:size]
	}
	data = slices.Clone(data)
	for len(data) > 0 && len(data) < size {
		more := memory.View(address + uint64(len(data)))
		if len(more) == 0 {
			break
		}
		data = append(data, more[:min(len(more), size-len(data))]...)
	}
	return data
}

// Uint reads an unsigned integer of up to 8 bytes.
func (s *Snapshot) Uint(address uint64, size int) (uint64, bool) {
	data := Read(s, address, size)
	if len(data) != size || size > 8 {
		return 0, false
	}
	c := cursor.New(data, s.Arch.Order)
	return c.Uint(size), true
}

// Pointer reads a pointer.
func (s *Snapshot) Pointer(address uint64) (uint64, bool) { return s.Uint(address, s.Arch.PointerSize) }

// CString reads up to limit bytes of a string, and reports whether it found the NUL.
func (s *Snapshot) CString(address uint64, limit int) (text string, whole bool) {
	data, _, whole := bytes.Cut(Read(s, address, limit), []byte{0})
	return string(data), whole
}
