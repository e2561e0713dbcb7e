// Package record drains the buffers of running programs into a trace file,
// and names their calls while their files are still the ones that ran.
package record

import "github.com/backtrail/backtrail/internal/locate"

// Options say what to record, and where.
type Options struct {
	// Program is the name of the program that will be run.
	Program string
	// Path is the trace. An earlier one is replaced only when a program starts recording.
	Path string
	// Last, unless zero, is how many of each thread's last calls to keep.
	Last uint32
	// Paused starts each program with recording off.
	Paused bool
	// Only and Exclude are regular expressions that choose the functions to record.
	Only, Exclude []string
	// Args are regular expressions that choose those whose arguments and results are recorded too.
	Args []string
	// Libcalls records the calls into shared libraries.
	Libcalls bool
	// Hooks, if set, is a library that BuildHooks has written. No compiler is then needed.
	Hooks string
	// Finder finds the programs' files. Their images are kept until the recording ends.
	Finder *locate.Finder
}

// Result says what came of a recording.
type Result struct {
	// Written is false if nothing could be recorded. An earlier trace is then untouched.
	Written bool
	// Size is the file's.
	Size int64
	// Patched has a sentence for each file that had no hooks. Partial is set if one tells of a shortfall.
	Patched []string
	Partial bool
	// Warnings say what is missing, and why.
	Warnings []string
}
