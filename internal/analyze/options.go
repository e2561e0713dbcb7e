package analyze

import (
	"context"

	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/source"
)

// Options are backtrail.Options, which documents them. One converts to the other, so the compiler keeps them alike.
type Options struct {
	Files      []string
	Sysroot    string
	SymbolDirs []string
	Map        string
	SourceMap  []source.Move

	Locals, Anatomy, Page bool
	Print                 []string
	Thread                string
	Frame                 *int
	CrashedThreadOnly     bool

	Progress func(title string, total int64) (advance func(steps int), done func())
	Warn     func(message string)

	Unindexed func(debugFile, dwzFile string)
}

// NewFinder opens the files that the options name. The caller closes it.
func (o Options) NewFinder(ctx context.Context) (*locate.Finder, error) {
	return locate.NewFinder(ctx, locate.Options{
		Files: o.Files, Sysroot: o.Sysroot, SymbolDirs: o.SymbolDirs, Map: o.Map,
		Progress: o.Progress, Warn: o.Warn, Unindexed: o.Unindexed,
	})
}
