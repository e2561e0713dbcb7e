package minidump

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/format/pe"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
)

func (r *reader) readWindows() {
	r.Fault = r.windowsFault()
	for _, gone := range r.file.Unloaded {
		if base, ok := r.address(gone.Base); ok {
			r.Unloaded = append(r.Unloaded, snapshot.Region{Start: base, End: base + uint64(gone.Size), Path: gone.Path})
		}
	}
	for i, listed := range r.file.Modules {
		base, ok := r.address(listed.Base)
		if !ok {
			continue
		}
		if i == 0 {
			r.Program = listed.Path
		}
		r.Modules = append(r.Modules, r.finder.WindowsModule(locate.LoadedPE{
			Path: listed.Path, Base: base, Size: listed.Size, Checksum: listed.Checksum, Timestamp: listed.Timestamp,
			CodeView: listed.CodeView, Version: pe.Version(listed.VersionHigh, listed.VersionLow),
			Main: i == 0, Near: r.hints.Near, Memory: r.Memory.View,
		}))
	}
	slices.SortFunc(r.Modules, func(a, b *module.Module) int { return cmp.Compare(a.Base, b.Base) })
}
