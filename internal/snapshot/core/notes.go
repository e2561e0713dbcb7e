package core

import (
	"bytes"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// Note types, from <elf.h>.
const (
	noteStatus  = 1
	noteProcess = 3
	noteAuxv    = 6
	noteSiginfo = 0x53494749
	noteFiles   = 0x46494c45
)

// signalInStatus is the offset of pr_cursig, on every CPU.
const signalInStatus = 12

// notes gathers what a core's notes say. Each thread's notes follow its status,
// and the thread that took the signal comes first.
type notes struct {
	snapshot *snapshot.Snapshot
	auxv     []byte
	files    []snapshot.Region
	// status is the last thread's register set.
	status []byte
}

func (n *notes) read(file *elf.File) {
	s := n.snapshot
	for note := range file.Notes() {
		if note.Owner != "CORE" && note.Owner != "LINUX" {
			continue
		}
		switch note.Type {
		case noteStatus:
			n.readStatus(note.Data)
		case noteProcess:
			n.readProcess(note.Data)
		case noteAuxv:
			n.auxv = note.Data
		case noteFiles:
			n.readFiles(note.Data)
		case noteSiginfo:
			if len(s.Threads) == 1 && s.Fault != nil {
				if fault := snapshot.FaultFromSiginfo(s.Arch, s.Fault.Thread, note.Data); fault.Signal == s.Fault.Signal {
					s.Fault = fault
				}
			}
		case s.Arch.Linux.Threads.Note:
			if len(s.Threads) > 0 {
				s.Threads[len(s.Threads)-1].Pointer = s.Arch.Linux.Threads.ThreadPointer(n.status, note.Data)
			}
		case s.Arch.Vectors.Note:
			if len(s.Threads) > 0 {
				s.Threads[len(s.Threads)-1].Vector = s.Arch.Vectors.Split(note.Data)
			}
		}
	}
}

// readStatus reads a struct elf_prstatus.
func (n *notes) readStatus(data []byte) {
	s := n.snapshot
	word := uint64(s.Arch.PointerSize)
	c := cursor.At(data, s.Arch.Order, signalInStatus)
	signal := s.Arch.Linux.UsualSignal(int(c.U16()))
	c.Skip(2 + 2*word) // the pending and blocked signals
	thread := &snapshot.Thread{ID: int(c.Int(4))}
	c.Skip(12 + 8*word) // three more IDs, and four times
	thread.Task.NoteEntry(s.Arch, data[min(len(data), len(data)-c.Left()):])
	// gdb 13 cuts the set short for RISC-V, after the registers that a walk starts from.
	thread.Registers, _ = s.Arch.LinuxRegisters(c.Rest())
	for _, missing := range s.Arch.Linux.General[min(c.Left()/int(word), len(s.Arch.Linux.General)):] {
		thread.Registers.Forget(missing)
	}
	for _, needed := range []cpu.Register{s.Arch.PC, s.Arch.SP, s.Arch.Flags} {
		if _, ok := thread.Registers.Get(needed); !ok && needed != cpu.None {
			return
		}
	}
	n.status = c.Rest()
	thread.Pointer = s.Arch.Linux.Threads.ThreadPointer(n.status, nil)
	// gcore records the signal that paused a healthy process.
	if len(s.Threads) == 0 && snapshot.DumpsCore(signal) {
		s.Fault = &snapshot.Fault{Thread: thread.ID, Signal: signal}
	}
	s.Threads = append(s.Threads, thread)
}

// readProcess reads a struct elf_prpsinfo, from its end, where all CPUs agree.
func (n *notes) readProcess(data []byte) {
	const idsSize, nameSize, argumentsSize = 16, 16, 80
	c := cursor.At(data, n.snapshot.Arch.Order, uint64(len(data))-idsSize-nameSize-argumentsSize)
	n.snapshot.Process = int(c.Int(4))
	c.Skip(idsSize - 4)
	name, _, _ := bytes.Cut(c.Bytes(nameSize), []byte{0})
	n.snapshot.Program = string(name)
	n.snapshot.Context.CommandLine = snapshot.JoinArguments(string(c.Bytes(argumentsSize)))
}

// readFiles reads NT_FILE: a table of mappings, then their paths.
func (n *notes) readFiles(data []byte) {
	word := n.snapshot.Arch.PointerSize
	c := cursor.New(data, n.snapshot.Arch.Order)
	count, pageSize := c.Uint(word), c.Uint(word)
	table := c.Sub(min(count, uint64(len(data))) * 3 * uint64(word))
	for table.Left() > 0 && c.Left() > 0 {
		file := snapshot.Region{Start: table.Uint(word), End: table.Uint(word), Offset: table.Uint(word) * pageSize}
		file.Path, file.Deleted = strings.CutSuffix(string(c.CString()), " (deleted)")
		n.files = append(n.files, file)
	}
}
