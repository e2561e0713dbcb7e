package signals

import (
	"bytes"
	stdelf "debug/elf"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/procfs"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// At start-up the Go runtime replaces most ignored signals by its handler, and unblocks a few.
// It keeps what it found, but has no API for that. This file gets at both, also in a stripped binary.

// Inheritance is how signals stood when this process was started, and so must stand for the program.
type Inheritance struct {
	// Ignored is indexed by signal.
	Ignored [Max + 1]bool
	Blocked Set
}

// Inherited undoes what the Go runtime did.
var Inherited = sync.OnceValue(func() Inheritance {
	const ignore = 1 // SIG_IGN
	start := Inheritance{Blocked: startMask}
	for s, handler := range replacedHandlers() {
		if s > 0 && (handler == ignore || swapAction(unix.Signal(s), nil).Handler == ignore) {
			start.Ignored[s] = true
		}
	}
	return start
})

// startMask is read before anything forks, since that overwrites a thread's copy of it.
var startMask = func() Set {
	pin()
	current := SetMask(All())
	afterFork()
	return SetMask(current)
}()

// The runtime promises to keep these two; see go.dev/issue/67401. afterFork gives
// the thread the mask that it was started with, and undoes a pin.

//go:linkname pin runtime.procPin
func pin() int

//go:linkname afterFork syscall.runtime_AfterFork
func afterFork()

// replacedHandlers returns the runtime's table of the handlers that it has replaced, by
// signal. We have it replace one of ours, and look for that among its variables.
func replacedHandlers() (table [Max + 1]uintptr) {
	// Go leaves the job-control signals alone until it is asked for one.
	const probe = unix.SIGTTIN
	previous := swapAction(probe, new(inboxAction()))
	signal.Notify(make(chan os.Signal, 1), probe)
	signal.Ignore(probe)
	swapAction(probe, &previous)

	const wordSize = uint64(unsafe.Sizeof(inboxHandler))
	self, marker := os.Getpid(), unsafe.Slice((*byte)(unsafe.Pointer(&inboxHandler)), wordSize)
	const chunk = 64 << 10
	for start, end := zeroedVariables(); start < end; start += chunk {
		if at := bytes.Index(procfs.Memory(self, start, int(min(chunk, end-start))), marker); at >= 0 {
			into := unsafe.Slice((*byte)(unsafe.Pointer(&table)), unsafe.Sizeof(table))
			copy(into, procfs.Memory(self, start+uint64(at)-uint64(probe)*wordSize, len(into)))
			break
		}
	}
	return table
}

// zeroedVariables returns where this process has its .bss.
func zeroedVariables() (start, end uint64) {
	elf.Peek("/proc/self/exe", func(file *elf.File) {
		auxv := []byte(procfs.Text(os.Getpid(), "auxv"))
		bias := snapshot.AuxiliaryValue(auxv, cpus.Named(runtime.GOARCH), snapshot.AtEntry) - file.Entry
		for _, segment := range file.Segments {
			if segment.Type == stdelf.PT_LOAD && segment.MemorySize > segment.FileSize {
				start, end = (bias+segment.Address+segment.FileSize+7)&^7, bias+segment.Address+segment.MemorySize
			}
		}
	})
	return start, end
}
