package cli

import (
	"errors"
	"os"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
	"github.com/backtrail/backtrail/internal/trace/record"
	"github.com/backtrail/backtrail/internal/trace/view"
)

// writeTracedCrash reports a crash, and then the calls that led to it.
func (f *reportFlags) writeTracedCrash(s *snapshot.Snapshot, finder *locate.Finder, recorder *record.Recorder) error {
	built, err := f.writeCrash(s, finder)
	if crash := built.Crash; crash != nil {
		recorder.Crashed(tracefile.Crash{PID: uint32(s.Process), Thread: uint32(s.Fault.Thread), Signal: crash.Signal, Kind: crash.Kind})
	}
	t := recorder.LastCalls(s.Process, s.Fault.Thread)
	if t == nil {
		return err
	}
	if f.full {
		t.ShowFullNames()
	}
	show := view.Options{
		Filter: trace.Filter{Fold: !f.full}, Sources: f.options.SourceMap, Palette: f.color.palette(os.Stderr),
		Unfolded: f.full, Full: f.full, Width: terminal.WidthOf(os.Stderr),
	}
	return errors.Join(err, view.LastCalls(stderr, t, show))
}
