// Package core makes a snapshot from a Linux ELF core, as the kernel, gcore and
// QEMU write them. See core(5) and <linux/elfcore.h>.
package core

import (
	"cmp"
	stdelf "debug/elf"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/terminal"
)

const cutShortRemedy = "raise `ulimit -c`, or systemd-coredump's ExternalSizeMax, and check that the disk had room"

// ErrProgram means that an ELF file is of another type than a core.
var ErrProgram = errors.New("it is a program or library, not a core; pass the core itself, and this file with -e")

// Read returns the snapshot in a core. It holds views of data.
func Read(data []byte, finder *locate.Finder, hints snapshot.Hints) (*snapshot.Snapshot, error) {
	file, err := elf.Parse(data)
	if err != nil {
		return nil, err
	}
	if file.Type != stdelf.ET_CORE {
		return nil, ErrProgram
	}
	s := &snapshot.Snapshot{Arch: cpus.ForELF(file)}
	if s.Arch == nil {
		return nil, unsupported(file)
	}
	n := notes{snapshot: s}
	n.read(file)
	whole := loadMemory(s, file)
	cutShort := whole > uint64(len(data))
	if len(s.Threads) == 0 {
		if cutShort {
			return nil, fmt.Errorf("it is cut short at %s of %s, before any thread's registers; %s",
				terminal.Size(uint64(len(data))), terminal.Size(whole), cutShortRemedy)
		}
		return nil, errors.New("it holds no thread's registers, so it is damaged or not from Linux")
	}
	if cutShort {
		s.Warnings = append(s.Warnings, fmt.Sprintf("The core is cut short at %s of %s, so frames may be missing; %s.",
			terminal.Size(uint64(len(data))), terminal.Size(whole), cutShortRemedy))
	}
	// The kernel names no sections, and QEMU lists no files.
	byDebugger := file.Section("note0") != nil
	s.HasEveryThread, s.Emulated = !cutShort, !byDebugger && len(n.files) == 0
	if s.Fault != nil {
		s.Fault.MayBePause = byDebugger
	}
	if !byDebugger {
		for _, thread := range s.Threads {
			thread.Task.InnerID = thread.ID
		}
	}
	if arch := cpus.FirmwareFor(file); arch != nil && byDebugger && len(n.auxv) == 0 && len(n.files) == 0 {
		readFirmware(s, file, arch, finder)
		return s, nil
	}
	s.Regions = nameRegions(s.Regions, n.files)
	hints.Auxv = n.auxv
	s.FindModules(finder, hints)
	return s, nil
}

// unsupported says what can be told of a core whose registers we cannot read.
func unsupported(file *elf.File) error {
	order, end := "little", ""
	if file.Order == cursor.Big {
		order = "big"
	}
	for note := range file.Notes() {
		if c := cursor.At(note.Data, file.Order, signalInStatus); note.Type == noteStatus && end == "" {
			end = fmt.Sprintf(" that got signal %d", c.U16())
		}
	}
	return fmt.Errorf("it is the core of a %d-bit %s-endian %s program%s, but only the usual kinds of %s can be unwound",
		8*file.WordSize, order, strings.TrimPrefix(file.Machine.String(), "EM_"), end, cpus.Titles())
}

// loadMemory sets Memory and Regions, and returns the size that the file should have.
func loadMemory(s *snapshot.Snapshot, file *elf.File) (size uint64) {
	var blocks []snapshot.Block
	for _, segment := range file.Segments {
		if segment.FileSize > 0 {
			size = max(size, segment.Offset+segment.FileSize)
		}
		if segment.Type != stdelf.PT_LOAD {
			continue
		}
		blocks = append(blocks, snapshot.Block{Address: segment.Address, Data: file.Range(segment.Offset, segment.FileSize)})
		s.Regions = append(s.Regions, snapshot.Region{
			Start: segment.Address, End: segment.Address + segment.MemorySize,
			Readable:   segment.Flags&stdelf.PF_R != 0,
			Writable:   segment.Flags&stdelf.PF_W != 0,
			Executable: segment.Flags&stdelf.PF_X != 0,
		})
	}
	s.Memory = snapshot.NewBlocks(blocks)
	return size
}

// nameRegions joins the segments with the list of mapped files. gcore writes no
// segment for a mapping whose contents it leaves out.
func nameRegions(regions, files []snapshot.Region) []snapshot.Region {
	byStart := func(a, b snapshot.Region) int { return cmp.Compare(a.Start, b.Start) }
	slices.SortFunc(regions, byStart)
	listed := len(regions)
	for _, file := range files {
		if i, ok := slices.BinarySearchFunc(regions[:listed], file, byStart); ok {
			regions[i].Path, regions[i].Offset, regions[i].Deleted = file.Path, file.Offset, file.Deleted
		} else {
			file.Readable, file.Unlisted = true, true
			regions = append(regions, file)
		}
	}
	slices.SortFunc(regions, byStart)
	return regions
}
