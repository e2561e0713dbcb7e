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
		want := module.Want{Path: listed.Path, Main: i == 0, Near: r.hints.Near}
		r.Modules = append(r.Modules, &module.Module{
			Path: listed.Path, Base: base, End: base + uint64(listed.Size), Bias: base, Main: want.Main,
			Load: func() (*module.Image, error) { return r.finder.Find(want) },
		})
	}
	slices.SortFunc(r.Modules, func(a, b *module.Module) int { return cmp.Compare(a.Base, b.Base) })
}
