package minidump

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
)

func (r *reader) readWindows() {
	// crashpadRequested is the code of a dump that the program asked Crashpad for.
	const crashpadRequested = 0x0517a7ed
	if e := r.exception(); e != nil && e.Code != crashpadRequested {
		r.Fault = snapshot.FaultFromException(r.Arch, int(e.Thread), e.Code, e.Parameters)
	}
	for i, listed := range r.file.Modules {
		base, ok := r.address(listed.Base)
		if !ok {
			continue
		}
		if i == 0 {
			r.Program = listed.Path
		}
		r.Modules = append(r.Modules, r.finder.WindowsModule(module.LoadedPE{
			Path: listed.Path, Base: base, Size: listed.Size, Checksum: listed.Checksum, Timestamp: listed.Timestamp,
			CodeView: listed.CodeView, Main: i == 0, Near: r.hints.Near, Memory: r.Memory.View,
		}))
	}
	slices.SortFunc(r.Modules, func(a, b *module.Module) int { return cmp.Compare(a.Base, b.Base) })
}
