// Package snapshot is a process at one moment: threads with registers, readable
// memory, modules, and the fault. Each source of one has a package below this.
package snapshot

import (
	"sort"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/system"
)

// Snapshot is a process at one moment, wherever that came from.
type Snapshot struct {
	Arch    *cpu.Arch
	System  system.OS
	Process int
	// Program is the path or name of the executable.
	Program string
	Context Context
	// Threads has the crashed thread first.
	Threads []*Thread
	// HasEveryThread means that one which is not listed had exited.
	HasEveryThread bool
	// Emulated marks the registers as QEMU's, which a system call leaves as they were until it returns.
	Emulated bool
	// Patched is set by the first walk if `trace record` has written jumps over the code in memory.
	Patched bool
	Memory  Memory
	Live    Live
	// Regions and Modules are sorted by address. Regions is empty if the source has no map.
	Regions []Region
	Modules []*module.Module
	// Unloaded holds the libraries that the system remembers having unloaded.
	Unloaded []Region
	// Fault is nil if nothing crashed.
	Fault *Fault
	// Throws are the latest, the newest first, if the process RecordsThrows.
	Throws        []*Throw
	RecordsThrows bool
	// Warnings are whole sentences: a cause, and a remedy where there is one.
	Warnings []string
}

// Thread is one thread's state.
type Thread struct {
	ID        int
	Name      string
	Task      Task
	Registers cpu.Registers
	// Vector holds floating-point and vector registers by DWARF number, where the source has them.
	Vector cpu.VectorValues
	// Pointer is its thread pointer or, on Windows, the address of its TEB. It is zero where the source lacks it.
	Pointer uint64
}

// Region is one entry of the process's memory map.
type Region struct {
	Start, End                     uint64
	Readable, Writable, Executable bool
	// Path is a file's, or a name such as [vdso], [stack] or [heap], or empty.
	Path   string
	Offset uint64
	// Deleted marks a file that was removed or replaced after it was mapped.
	Deleted bool
	// Unlisted marks a region whose permissions the dump does not give.
	Unlisted bool
}

// Fault is what stopped the process.
type Fault struct {
	Thread int
	// Signal is the Linux signal number, and Code its si_code.
	Signal, Code int
	// HasCode tells a Code of zero from one that the source does not give.
	HasCode bool
	// Sender is the process that sent the signal, if Code says that one did.
	Sender int
	// Exception is the Windows exception code, with its Parameters. SIGSYS has one too: the system call.
	Exception  uint32
	Parameters []uint64
	// Trap is what firmware has in place of a signal.
	Trap *cpu.Trap
	// Check is the failed check of the C library for which Breakpad made up the exception, or nil.
	Check *FailedCheck
	// MayBePause means that the dump's writer also records the event with which it paused a healthy process.
	MayBePause bool
	// Address is the address at fault, if HasAddress.
	Address    uint64
	HasAddress bool
	// Timeout means that nothing crashed, but the program ran out of time.
	Timeout bool
	// Ending is set if the process did not die of the fault's signal.
	Ending Ending
	// Earlier is the last fault that the thread's own handler took, if the source saw one.
	Earlier *Fault
	// Registers are the thread's at an Earlier fault.
	Registers *cpu.Registers
}

// FailedCheck is a call that Microsoft's C library refused. Only its debug build gives the Condition and Function.
type FailedCheck struct {
	// PureCall is set for a call of a pure virtual function, and InvalidParameter for a function's own check.
	PureCall, InvalidParameter bool
	Condition, Function        string
}

// Convention returns how the process's functions call one another.
func (s *Snapshot) Convention() *cpu.Convention { return s.System.Convention(s.Arch) }

// ModuleAt returns the module that holds an address, or nil.
func (s *Snapshot) ModuleAt(address uint64) *module.Module {
	i := sort.Search(len(s.Modules), func(i int) bool { return s.Modules[i].Base > address })
	if i == 0 || address >= s.Modules[i-1].End {
		return nil
	}
	return s.Modules[i-1]
}

// RegionAt returns the region that holds an address, whatever its tag, or nil.
func (s *Snapshot) RegionAt(address uint64) *Region {
	address = s.Arch.Untag(address)
	i := sort.Search(len(s.Regions), func(i int) bool { return s.Regions[i].Start > address })
	if i == 0 || address >= s.Regions[i-1].End {
		return nil
	}
	return &s.Regions[i-1]
}
