// Package minidump makes a snapshot from a minidump: Windows's, or one that
// Breakpad, Crashpad or our C runtime wrote on Linux.
package minidump

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/format/minidump"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/system"
	"github.com/backtrail/backtrail/internal/terminal"
)

// maxModules is far above the few thousand that the largest programs load.
const maxModules = 20_000

// reader fills a snapshot from a file.
type reader struct {
	*snapshot.Snapshot
	file   *minidump.File
	finder *locate.Finder
	hints  snapshot.Hints
}

// Is reports whether data starts as a minidump does.
func Is(data []byte) bool { return minidump.Is(data) }

// Read returns the snapshot in a minidump. It holds views of data.
func Read(data []byte, finder *locate.Finder, hints snapshot.Hints) (*snapshot.Snapshot, error) {
	file, err := minidump.Parse(data)
	if err != nil {
		return nil, err
	}
	if len(file.Modules) > maxModules {
		return nil, fmt.Errorf("it is damaged: it lists more than the limit of %s", terminal.Count(maxModules, "module"))
	}
	hints.WrittenIn(time.Unix(int64(file.Time), 0))
	r := reader{&snapshot.Snapshot{Process: int(file.Process)}, file, finder, hints}
	if err := r.identify(); err != nil {
		return nil, err
	}
	r.readMemory()
	r.readContext()
	if r.readThreads(); len(r.Threads) == 0 {
		return nil, errors.New("it is cut short or damaged: it holds no thread's registers")
	}
	if r.System == system.Windows {
		r.readWindows()
	} else {
		r.readLinux()
	}
	if file.CutShort {
		r.Warnings = append(r.Warnings, fmt.Sprintf(
			"The dump is cut short at %s, so frames may be missing; check that it was written and copied whole.",
			terminal.Size(uint64(len(data)))))
	}
	return r.Snapshot, nil
}

// identify sets the system and the CPU.
func (r *reader) identify() error {
	switch platform := r.file.Platform; {
	case platform <= minidump.WindowsNT:
		r.System = system.Windows
	case platform == minidump.MacOS || platform == minidump.IOS:
		return errors.New("it is from macOS or iOS, and only dumps from Windows and Linux can be read")
	case platform != minidump.Linux && platform != minidump.Android:
		return fmt.Errorf("it is from platform %#x, and only dumps from Windows and Linux can be read", platform)
	}
	r.Arch = cpus.ForMinidump(r.file.Processor, r.file.Order)
	switch {
	case r.Arch == nil && r.System == system.Linux:
		return fmt.Errorf("it is for processor type %d, and only %s can be unwound", r.file.Processor, cpus.Titles())
	case r.Convention() == nil:
		return fmt.Errorf("it is from Windows on processor type %d, and only x86 and x64 can be unwound there", r.file.Processor)
	}
	r.noticeWOW64()
	return nil
}

// address undoes the sign extension that 32-bit addresses get. It returns false for
// the 64-bit half of a WOW64 process.
func (r *reader) address(stored uint64) (uint64, bool) {
	address := r.Arch.Wrap(stored)
	return address, address == stored || int64(int32(stored)) == int64(stored)
}

func (r *reader) readMemory() {
	blocks := make([]snapshot.Block, 0, len(r.file.Memory))
	for _, stretch := range r.file.Memory {
		if address, ok := r.address(stretch.Address); ok {
			blocks = append(blocks, snapshot.Block{Address: address, Data: stretch.Data})
		}
	}
	r.Memory = snapshot.NewBlocks(blocks)
	for _, info := range r.file.Regions {
		address, ok := r.address(info.Address)
		if region, used := snapshot.RegionFromWindows(address, info.Size, info.State, info.Protection); ok && used {
			r.Regions = append(r.Regions, region)
		}
	}
	slices.SortFunc(r.Regions, func(a, b snapshot.Region) int { return cmp.Compare(a.Start, b.Start) })
}

// readThreads lists the threads, first the one that the exception is in.
func (r *reader) readThreads() {
	threads := r.file.Threads
	if e := r.file.Exception; e != nil {
		first := minidump.Thread{ID: e.Thread}
		if i := slices.IndexFunc(threads, func(t minidump.Thread) bool { return t.ID == e.Thread }); i >= 0 {
			first = threads[i]
			threads = slices.Delete(threads, i, i+1)
		}
		// The list shows the thread where it waited for the dump, deep in its handler.
		if atFault := (minidump.Thread{ID: e.Thread, Name: first.Name, TEB: first.TEB, Context: e.Context}); r.decode(atFault) != nil {
			first = atFault
		}
		if first.Context != nil {
			threads = slices.Insert(threads, 0, first)
		}
	}
	for _, listed := range threads {
		if thread := r.decode(listed); thread != nil {
			thread.Name, thread.Pointer = listed.Name, r.teb(listed)
			r.Threads = append(r.Threads, thread)
		}
	}
	// On Linux, a writer leaves out the threads that it cannot stop.
	r.HasEveryThread = r.System == system.Windows && len(threads) == len(r.Threads) && !r.file.CutShort
	if missing := len(threads) - len(r.Threads); missing > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("The dump lacks the registers of %s.%s",
			terminal.Count(missing, "thread"), r.wow64Remedy()))
	}
}

// teb returns zero on Linux, where writers leave the field unset or use it in ways of their own.
func (r *reader) teb(listed minidump.Thread) uint64 {
	if r.System != system.Windows {
		return 0
	}
	return r.Arch.Wrap(listed.TEB)
}

// decode returns nil if the dump lacks the thread's registers.
func (r *reader) decode(listed minidump.Thread) *snapshot.Thread {
	var thread *snapshot.Thread
	if r.isHosted(listed) {
		thread = r.decodeWOW64(listed)
	} else {
		thread = snapshot.ThreadFromContext(r.Arch, int(listed.ID), listed.Context)
	}
	if thread == nil || thread.Registers.Value(r.Arch.PC) == 0 && thread.Registers.Value(r.Arch.SP) == 0 {
		return nil
	}
	return thread
}

// exception returns the exception, if it is in a thread that we have.
func (r *reader) exception() *minidump.Exception {
	if e := r.file.Exception; e != nil && e.Code != 0 && int(e.Thread) == r.Threads[0].ID {
		return e
	}
	return nil
}
