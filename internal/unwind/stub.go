package unwind

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
)

// describeStub marks an exact pc in a PLT stub or a linker's veneer, which has no frame of its own.
func (w *Walker) describeStub(at *Point, image *module.Image) {
	place := at.PC.Less(at.Module.Bias).Place()
	start := w.stubStart(at, image, place)
	jump, jumps := image.Code().Stub(start)
	last, _ := w.Arch.Decode(image.Bytes(jump.Address), place.At(jump.Address))
	// A plain jump in code with no bounds may be inside a function.
	jumps = jumps && (!last.Direct || start.Address == at.Start || w.leavesCompactMode(image, start.Address)) && place.Address <= jump.Address
	if at.stub = jumps || image.InPLT(place.Address); jumps && at.Method != CFI {
		at.Rule, at.Method = w.Arch.EntryRule(), Prologue
	}
}

// stubStart returns where the stub around a place would begin.
func (w *Walker) stubStart(at *Point, image *module.Image, place cpu.Place) cpu.Place {
	const longest = 12
	for back := uint64(0); back <= longest && (back == 0 || place.Mode == cpu.Standard); back += 4 {
		if w.leavesCompactMode(image, place.Address-back) {
			return cpu.Place{Address: place.Address - back, Mode: cpu.Compact}
		}
	}
	if at.Start != 0 && !image.InPLT(place.Address) {
		return place.At(at.Start)
	}
	return place
}

// leavesCompactMode reports whether an address holds the jump by which Thumb code enters a stub in ARM code.
func (w *Walker) leavesCompactMode(image *module.Image, address uint64) bool {
	if !w.Arch.HasModes() {
		return false
	}
	in, _ := w.Arch.Decode(image.Bytes(address), cpu.Place{Address: address, Mode: cpu.Compact})
	return in.SwitchesMode(cpu.Compact)
}
