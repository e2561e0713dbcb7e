package snapshot

import (
	"iter"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/module"
)

// Variables yields the address and value of each word of a module's writable data, for finding a
// runtime's variable by what it holds. Of a large segment it yields the end, since runtimes are linked last.
func (s *Snapshot) Variables(m *module.Module) iter.Seq2[uint64, uint64] {
	const mostSearched = 16 << 20
	size := uint64(s.Arch.PointerSize)
	return func(yield func(address, value uint64) bool) {
		for _, segment := range m.Image().Segments {
			end := m.Bias + segment.Address + segment.Size
			for at := (end - min(segment.Size, mostSearched)) &^ (size - 1); segment.Writable && at < end; {
				words := cursor.New(s.Memory.View(at), s.Arch.Order)
				if words.Left() < int(size) {
					at += min(module.PageSize-at%module.PageSize, end-at)
				}
				for ; words.Left() >= int(size) && at < end; at += size {
					if !yield(at, words.Uint(int(size))) {
						return
					}
				}
			}
		}
	}
}
