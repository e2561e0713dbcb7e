package module

import (
	"time"

	"github.com/backtrail/backtrail/internal/source"
)

// Compiled implements source.Build.
func (m *Image) Compiled(address uint64, path string) source.Record {
	return m.Symbols().Compiled(address, path)
}

// Built implements source.Build.
func (m *Image) Built() time.Time { return m.Modified }
