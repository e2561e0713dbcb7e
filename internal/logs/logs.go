// Package logs finds stack traces in any text, and names their frames.
//
// A shape (shapes.go) turns a line into sites: what the log says of each frame.
// Sites gather into traces in a block of held lines. When the block ends, each
// module's binary is found, tested against the trace, and only then believed.
package logs

import (
	"time"

	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/symbol"
)

// Options say where binaries are, and how long to wait for the rest of a trace.
type Options struct {
	// Open returns a new finder. It is called again when files have changed under a long run.
	Open func() (*locate.Finder, error)
	// Near lists more folders to look in, such as the one that holds the log.
	Near []string
	// Wait is how long the input may be silent before a held trace is given out. Zero waits for ever.
	Wait time.Duration
}

// Frame is one address in a log. What is not known is nil or zero.
type Frame struct {
	// Line is the log's, counted from 1.
	Line int
	// PC is as the log has it, and Offset the same place in the module.
	PC, Offset *uint64
	SP         uint64
	Module     string
	// Calls is the chain of inlined calls, innermost first.
	Calls []symbol.Frame
	// Trampoline marks the frame that returns from a signal handler.
	Trampoline bool
}

// Output receives a decoded log, in order.
type Output interface {
	// Text takes the log's own bytes, which are valid only during the call.
	Text(text []byte)
	// Frames takes the frames of the line that Text has just ended with.
	Frames(frames []Frame)
	// Warn says why some frames have no names. Each thing is said once.
	Warn(message string)
	// Flush is called before each wait for input. Its error ends the decoding.
	Flush() error
}
