package process

import "github.com/backtrail/backtrail/internal/snapshot"

// Guide says where to stop an x86 program, and how to move it on from there.
// Its snapshots hold one thread, and can be read until the method returns.
type Guide interface {
	// Breakpoints is called when a process starts a program, and whenever its libraries change.
	Breakpoints(s *snapshot.Snapshot) []uint64
	// Stopped is called when a thread has made the last move that it was given,
	// or else has run into a breakpoint.
	Stopped(s *snapshot.Snapshot, moved bool) Move
}

// Move is what a stopped thread does next. The zero move lets it run.
type Move struct {
	// Step runs one instruction. Any signal handler runs unseen.
	Step bool
	// Until, if not empty, runs the thread until it is at one of those places, with its stack pointer no lower than now, or than UntilSP.
	Until   []uint64
	UntilSP uint64
	// Drop lists breakpoints that are no longer wanted.
	Drop []uint64
	// Done removes every breakpoint, for good.
	Done bool
}
