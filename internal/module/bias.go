package module

import "iter"

// PageSize is the least alignment of a load address on any system.
const PageSize = 4096

// maxCodeSize bounds the search of a segment whose stated size is absurd.
const maxCodeSize = 1 << 32

// Biases yields every page-aligned bias that would put an address of a process in the image's code.
func (m *Image) Biases(address uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, s := range m.Segments {
			// A return address may lie just past the end.
			for into := (address - s.Address) % PageSize; s.Executable && into <= min(s.Size, maxCodeSize); into += PageSize {
				bias := address - s.Address - into
				if (bias == 0 || m.Movable) && !yield(bias) {
					return
				}
			}
		}
	}
}
