package process

import "github.com/backtrail/backtrail/internal/snapshot"

// abortStatus is the exit code of a program that aborts.
const abortStatus = 3

// The C runtimes, and their functions that may end a program with no exception for us to see.
var (
	cRuntimes      = []string{"msvcrt.dll", "ucrtbase.dll", "ucrtbased.dll"}
	abortFunctions = []string{"abort", "_assert", "_wassert"}
)

// aborts catches those functions with breakpoints. A handler may still rescue the
// program, so what they show is kept until it has really ended that way.
type aborts struct {
	// replaced holds the byte that each breakpoint stands in place of.
	replaced map[uint64]byte
	removed  bool
	aborted  *snapshot.Snapshot
}

func (d *debuggee) watchAborts(base uint64) {
	for _, address := range d.exports(base, cRuntimes, abortFunctions) {
		first := make([]byte, 1)
		if _, err := d.ReadAt(first, int64(address)); err != nil || d.removed || d.isAbort(address) {
			continue
		}
		if d.replaced == nil {
			d.replaced = map[uint64]byte{}
		}
		d.replaced[address] = first[0]
		d.patch(address, d.Arch.Tracing.Breakpoint)
	}
}

func (a *aborts) isAbort(address uint64) bool {
	_, ok := a.replaced[address]
	return ok
}

func (d *debuggee) removeBreakpoints() {
	for address, value := range d.replaced {
		d.patch(address, value)
	}
	d.removed = true
}

// onAbort keeps a snapshot of the first abort, and lets it take its course.
func (w *watcher) onAbort(d *debuggee, tid uint32, address uint64) {
	d.removeBreakpoints()
	setPC(d.Process, tid, address)
	if d.aborted != nil {
		return
	}
	if c := w.read(d, snapshot.FaultFromException(d.Arch, int(tid), fatalAppExit, nil)); c != nil {
		c.CopyStacks(c.Threads)
		// The text of an assertion is a constant, which the program's file holds.
		d.aborted = c.Snapshot
	}
}
