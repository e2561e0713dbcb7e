package shadow

import (
	"os"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// WithoutLibraries returns a snapshot as its core would read on a machine that has only the program.
func WithoutLibraries(s *snapshot.Snapshot) *snapshot.Snapshot {
	bare := &snapshot.Snapshot{Arch: s.Arch, Memory: dumped{s}}
	for _, m := range s.Modules {
		if !m.Main {
			m = &module.Module{Path: m.Path, Base: m.Base, End: m.End, Bias: m.Bias, Load: func() (*module.Image, error) { return nil, os.ErrNotExist }}
		}
		bare.Modules = append(bare.Modules, m)
	}
	for _, r := range s.Regions {
		r.Unlisted = false
		bare.Regions = append(bare.Regions, r)
	}
	return bare
}

// dumped is the memory that a core keeps.
type dumped struct{ *snapshot.Snapshot }

func (d dumped) View(address uint64) []byte {
	if r := d.RegionAt(address); r == nil || r.Path != "" && !r.Writable {
		return nil
	}
	return d.Memory.View(address)
}
