// Package logs finds stack traces in any text, and names their frames.
//
// Package facts reads each line, whatever its layout. What a line says of one place in
// code is a mention. Neighbouring mentions gather into traces, in a block of held lines.
// When the block ends, each module's binary is found, and each reading of the mentions is
// tried against it: where it was loaded, what offsets count from, and whether return
// addresses were stepped back. Any fact can refute a reading. One that survives is taken
// only if its evidence is too good for chance.
//
// A producer is the program or handler that printed a trace. Some step a return address back, into its call,
// before they print it. To place a mention is to give it an address in a binary. A frame is above its caller.
//
// Evidence is counted in bits: n bits come about by chance once in 2^n tries. A shape
// (shapes.go) is a layout that we know. It lowers the bits demanded, so that one frame is enough.
//
// A microcontroller's dump of its registers and stack is no trace. It goes to package firmware (dumps.go).
package logs

import (
	"time"

	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/unwind"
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
	// Unreliable marks a frame that its producer doubts, as the kernel does with "?".
	Unreliable bool
	// These are set in the frames that were unwound from a dump.
	FoundBy   unwind.Method
	Cycle     unwind.Cycle
	LostBytes uint64
}

// Output receives a decoded log, in order.
type Output interface {
	// Text takes the log's own bytes, which are valid only during the call.
	Text(text []byte)
	// Frames takes the frames of the line that Text has just ended with.
	Frames(frames []Frame)
	// Fault takes what is proved by the dump that Text has just ended with.
	Fault(fault Fault)
	// Warn says why some frames have no names. Each thing is said once.
	Warn(message string)
	// Flush is called before each wait for input. Its error ends the decoding.
	Flush() error
}
