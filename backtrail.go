// Package backtrail tells how a C, C++ or Rust program got to where it is. It runs
// programs, reads cores, minidumps and live processes, names addresses, decodes the stack
// traces in logs, and reads recorded calls.
//
// Everything goes through a [Reader], which is safe for concurrent use and prints nothing.
package backtrail

import (
	"context"

	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/report"
)

// The types that a Reader's methods give. Package [report] documents their fields, and has the rest.
type (
	// Report is everything that is known of a process.
	Report = report.Report
	// Crash is why a process stopped.
	Crash = report.Crash
	// Thread is one thread's stack.
	Thread = report.Thread
	// Frame is one call in progress. An inlined call is a frame of its own.
	Frame = report.Frame
	// Module is a loaded program or library.
	Module = report.Module
	// Address is a number that JSON holds as a hex string.
	Address = report.Address
	// TextOptions say how the text form looks.
	TextOptions = report.TextOptions
	// Summary is many dumps, grouped by crash.
	Summary = report.Summary
	// Group is the dumps of one crash.
	Group = report.Group
)

// SourceMove says that the sources under Old are now under New.
type SourceMove = struct{ Old, New string }

// Options say where files are, and how much a report holds. The zero value is ready to use.
type Options struct {
	// Files are binaries, debug files and PDBs to use.
	Files []string
	// Sysroot is the root of the machine or container that the program ran on.
	Sysroot string
	// SymbolDirs are folders to search for binaries, debug files, PDBs and .sym files.
	SymbolDirs []string
	// Map is a linker MAP file for the main program.
	Map string
	// SourceMap says where sources have moved to. The first move that fits a path is taken.
	SourceMap []SourceMove

	// Locals adds each frame's variables, and Anatomy its slots. Page adds what
	// Report.WriteHTML shows. Each brings memory contents, which may hold secrets, into the report.
	Locals, Anatomy, Page bool
	// Print lists expressions, whose values go in Report.Values. They too are memory contents.
	Print []string
	// Thread and Frame say where Print and Locals look. Thread is an ID or a name, and the first thread
	// if it is empty. Frame is one of [report.Thread.Numbers]. If it is nil, each expression finds its own.
	Thread string
	Frame  *int
	// CrashedThreadOnly saves walking the other threads of a process that crashed.
	CrashedThreadOnly bool

	// Progress, if set, is told of each long job. Warn, if set, is told of problems
	// that do not stop the work, such as a failed download. Both may be called concurrently.
	Progress func(title string, total int64) (advance func(steps int), done func())
	Warn     func(message string)

	// Unindexed, if set, is told of each large debug file that was read without an index, as the
	// reader lets it go. dwzFile is the file that it shares entries with, or empty.
	Unindexed func(debugFile, dwzFile string)
}

// Reader reads dumps, processes, logs and traces. Its calls share each binary's
// symbols, until that is rebuilt.
type Reader struct {
	options Options
	finder  *locate.Finder
}

// Open returns a reader. The context bounds its downloads from symbol servers, of
// which there are none unless DEBUGINFOD_URLS or _NT_SYMBOL_PATH is set.
func Open(ctx context.Context, options Options) (*Reader, error) {
	finder, err := options.newFinder(ctx)
	if err != nil {
		return nil, err
	}
	return &Reader{options, finder}, nil
}

func (o *Options) newFinder(ctx context.Context) (*locate.Finder, error) {
	return locate.NewFinder(ctx, locate.Options{
		Files: o.Files, Sysroot: o.Sysroot, SymbolDirs: o.SymbolDirs, Map: o.Map, Progress: o.Progress, Warn: o.Warn, Unindexed: o.Unindexed,
	})
}

// Close releases the reader's files, once no call is in progress. What it has returned stays valid.
func (r *Reader) Close() error { return r.finder.Close() }
