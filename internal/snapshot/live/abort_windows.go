package live

import (
	"slices"
	"strings"

	"golang.org/x/sys/windows"

	"github.com/backtrail/backtrail/internal/format/pe"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
)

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
	path := d.imagePath(base)
	if d.removed || !slices.Contains(cRuntimes, strings.ToLower(module.BaseName(path))) {
		return
	}
	file, err := pe.Loaded(func(address, size uint32) []byte {
		data := make([]byte, size)
		n, _ := d.ReadAt(data, int64(base)+int64(address))
		return data[:n]
	}).Parse()
	if err != nil {
		return
	}
	for _, export := range file.Exports() {
		address, first := base+uint64(export.Address), make([]byte, 1)
		if !slices.Contains(abortFunctions, string(export.Name)) || d.isAbort(address) {
			continue
		}
		if _, err := d.ReadAt(first, int64(address)); err == nil {
			const int3 = 0xcc
			if d.replaced == nil {
				d.replaced = map[uint64]byte{}
			}
			d.replaced[address] = first[0]
			d.patch(address, int3)
		}
	}
}

func (a *aborts) isAbort(address uint64) bool {
	_, ok := a.replaced[address]
	return ok
}

func (d *debuggee) patch(address uint64, value byte) {
	_ = windows.WriteProcessMemory(d.handle, uintptr(address), &value, 1, nil)
	_, _, _ = flushInstructionCache.Call(uintptr(d.handle), uintptr(address), 1)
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
	setPC(tid, d.arch, address)
	if d.aborted != nil {
		return
	}
	if c := w.read(d, snapshot.FaultFromException(d.arch, int(tid), fatalAppExit, nil)); c != nil {
		c.memory.copyStacks(c.Snapshot)
		// The text of an assertion is a constant, which the program's file holds.
		d.aborted = c.Snapshot
	}
}
