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
	last, _ := w.arch.Decode(image.Bytes(jump.Address), jump.Address, at.thumb)
	_, plain := last.Target()
	// A plain jump in code with no bounds may be inside a function.
	jumps = jumps && (!plain || start == at.start || w.switchesToARM(image, start)) && address <= jump.Address
	if at.stub = jumps || image.InPLT(address); jumps && at.method != CFI {
		at.rule, at.method = w.entryRule(), Prologue
	}
}

// stubStart returns where the stub around an address would begin, and whether in Thumb state.
func (w *Walker) stubStart(at *site, image *module.Image, address uint64) (uint64, bool) {
	const longest = 12
	for back := uint64(0); back <= longest && (back == 0 || !at.thumb); back += 4 {
		if w.switchesToARM(image, address-back) {
			return address - back, true
		}
	}
	if at.start != 0 && !image.InPLT(address) {
		return at.start, at.thumb
	}
	return address, at.thumb
}

// switchesToARM reports whether `bx pc` is at an address, as it is where Thumb code enters a stub.
func (w *Walker) switchesToARM(image *module.Image, address uint64) bool {
	return w.arch == cpu.ARM && bytes.HasPrefix(image.Bytes(address), []byte("\x78\x47"))
}
