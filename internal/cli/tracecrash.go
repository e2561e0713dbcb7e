package cli

import (
	"errors"
	"os"

	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/trace/record"
	"github.com/backtrail/backtrail/internal/trace/view"
)

// writeTracedCrash reports a crash, and then the calls that led to it.
func (f *reportFlags) writeTracedCrash(s *snapshot.Snapshot, finder *locate.Finder, recorder *record.Recorder) error {
	err := f.writeCrash(s, finder)
	t := recorder.LastCalls(s.Process, s.Fault.Thread)
	if t == nil {
		return err
	}
	if f.full {
		t.ShowFullNames()
	}
	show := view.Options{Sources: f.options.SourceMap, Palette: f.color.palette(os.Stderr), Unfolded: true, FullPaths: f.full}
	return errors.Join(err, view.LastCalls(stderr, t, show))
}
