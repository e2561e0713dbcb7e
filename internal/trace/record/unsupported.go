//go:build !linux

package record

import (
	"context"
	"errors"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/trace"
)

var errUnsupported = errors.New("calls can be recorded only on Linux; a trace made there can be read here")

// Recorder records only on Linux.
type Recorder struct{}

// Start fails.
func Start(Options) (*Recorder, error) { return nil, errUnsupported }

// Environment returns what it is given.
func (*Recorder) Environment(env []string) []string { return env }

// Executed returns what it is given.
func (*Recorder) Executed(_ int, env []string) []string { return env }

// Stopped does nothing.
func (*Recorder) Stopped(int, bool) {}

// Ending does nothing.
func (*Recorder) Ending(int) {}

// Outlives does nothing.
func (*Recorder) Outlives(int) {}

// Crashed does nothing.
func (*Recorder) Crashed(tracefile.Crash) {}

// LastCalls returns no trace.
func (*Recorder) LastCalls(int, int) *trace.Trace { return nil }

// Wait returns at once.
func (*Recorder) Wait(context.Context) int { return 0 }

// Finish fails.
func (*Recorder) Finish() (Result, error) { return Result{}, errUnsupported }

// BuildHooks fails.
func BuildHooks() (library []byte, arch string, err error) {
	return nil, "", errors.New("the hooks can be built only on Linux")
}
