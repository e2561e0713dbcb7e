package unwind

import (
	"bytes"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
)

// describeStub marks an exact pc in a PLT stub or a linker's veneer, which has no frame of its own.
func (w *Walker) describeStub(at *site, image *module.Image) {
	address := at.pc.Address() - at.module.Bias
	start, thumb := w.stubStart(at, image, address)
	jump, jumps := image.Stub(start, thumb)
	// A plain jump in code with no bounds may be inside a function.
	jumps = jumps && (start == at.start || jump.Kind == cpu.Slot || jump.Address != start) && address <= jump.Address
	if at.stub = jumps || image.InPLT(address); jumps && at.method == "" {
		at.rule, at.method = w.entryRule(), Prologue
	}
}

// stubStart returns where the stub around an address would begin, and whether in Thumb state.
func (w *Walker) stubStart(at *site, image *module.Image, address uint64) (uint64, bool) {
	const bxPC, longest = "\x78\x47", 12
	for back := uint64(4); w.arch == cpu.ARM && !at.thumb && back <= longest; back += 4 {
		if bytes.HasPrefix(image.Bytes(address-back), []byte(bxPC)) {
			return address - back, true
		}
	}
	if at.start != 0 && !image.InPLT(address) {
		return at.start, at.thumb
	}
	return address, at.thumb
}
