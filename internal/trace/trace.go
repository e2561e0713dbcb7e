// Package trace reads recorded calls. It streams them, so memory does not grow
// with their number, and prints nothing. The packages below it record, import,
// show and export traces.
package trace

import (
	"hash/maphash"
	"io"
	"sync"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace/values"
)

// Place is a line in a function. What is not known is zero.
type Place = tracefile.Place

// Trace is an open trace. It is safe for concurrent use.
type Trace struct {
	// Path names the file.
	Path string
	// Threads are those that made calls, in order of their first.
	Threads []*Thread
	// Functions are those that were called.
	Functions []*Function
	// Timed is false for an imported log.
	Timed bool
	// Last, unless zero, is how many of each thread's last calls were kept, besides their callers.
	Last int
	// HasValues means that calls may have arguments and results, which are the contents of memory.
	HasValues bool
	// Selections say which functions were chosen for recording, and Patched what became of those of each file without hooks.
	Selections []tracefile.Selection
	Patched    []tracefile.Patched
	// Crashes are those that the recorder saw.
	Crashes []tracefile.Crash
	// Lost counts the calls that are known to be missing.
	Lost uint64
	// Incomplete says which calls are missing and why, or is empty.
	Incomplete string
	// Warnings say which names could not be found, and what to do about it.
	Warnings []string
	// Progress, if set, is told of the bytes read. It may be called concurrently.
	Progress func(bytes int)

	file    io.ReaderAt
	size    int64
	closer  io.Closer
	modules []tracefile.Module
	layouts *values.Reader
	seed    maphash.Seed
	// endsEarly means that threads went on after their last events.
	endsEarly bool
	// sites is indexed by a site's number, as is callees, which holds the index of its function.
	sites   []*Site
	callees []int32
	// library holds each function's Library, close together.
	library []bool
	// matches holds the result of Trace.matching for each pattern.
	matches sync.Map
}

// Close closes the file.
func (t *Trace) Close() error {
	if t.closer == nil {
		return nil
	}
	return t.closer.Close()
}

// Notes returns the warnings, after one that says so if the trace is incomplete.
func (t *Trace) Notes() []string {
	if t.Incomplete == "" {
		return t.Warnings
	}
	note := t.Path + " is incomplete: " + t.Incomplete
	if t.Lost > 0 {
		note += "; it lacks " + terminal.Count(t.Lost, "call")
	}
	return append([]string{note}, t.Warnings...)
}

// Site returns the site of an event.
func (t *Trace) Site(e Event) *Site { return t.sites[e.site] }

// site returns nil for a number that is not defined.
func (t *Trace) site(number uint32) *Site {
	if uint(number) >= uint(len(t.sites)) {
		return nil
	}
	return t.sites[number]
}

// Thread is one thread of one program. After an exec it is another Thread with the same ID.
type Thread struct {
	Process, ID int
	// Name is the thread's, and Program the path of the executable.
	Name, Program string
	// Size is how many bytes one pass over its calls reads.
	Size int64

	clock   *clock
	stream  uint32
	extents []extent
	first   Event
	// resumedAt is what Trace.KeptFrom has found.
	resumed   sync.Once
	resumedAt int64
}

// Function is a function that was called.
type Function struct {
	// Index is its place in Trace.Functions.
	Index int
	// Name is the module and offset if there is no symbol.
	Name string
	// Shown is its short name, which no other function has unless it has the same Name too.
	Shown string
	// File and Line are where it is defined.
	File string
	Line int
	// Linkage is its mangled name, if the trace has one.
	Linkage string
	// Library means that it is not the program's own code.
	Library bool

	// short is what Shown is unless full names are asked for.
	short string
}

// Site is one call of a function in the source.
type Site struct {
	Function *Function
	// Caller is where the call is.
	Caller Place
	// ShownCaller is the short name of its function.
	ShownCaller string
	// Inlined means that the call left no frame.
	Inlined bool

	// inexact means that its calls may return unseen.
	inexact bool
	// name numbers the function's name, and within those of the functions around
	// the call, the one that holds the code last. within is empty if there are no lines.
	name   int32
	within []int32
	// shape is the same for sites that differ only in the machine code.
	shape uint64
}

// SameLine reports whether two sites differ only in the machine code.
func (s *Site) SameLine(other *Site) bool { return s.shape == other.shape }
