package snapshot

import (
	"bytes"
	"cmp"
	stdelf "debug/elf"
	"slices"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/module"
)

// maxSegmentTable bounds the program headers that are read from memory.
const maxSegmentTable = 64 << 10

// header is what memory shows of a loaded ELF file.
type header struct {
	// File's Data is its first page. BOLT and patchelf move the program headers out
	// of that, which is all that the kernel dumps, so it may have no Segments.
	*elf.File
	id   []byte
	bias uint64
	// end is where its last segment ends in memory, or zero.
	end uint64
}

func (h *header) hasSegments() bool { return h != nil && len(h.Segments) > 0 }

func (h *header) file() *elf.File {
	if h == nil {
		return nil
	}
	return h.File
}

// headerAt returns the headers of the file that is loaded at an address, or nil if memory holds none.
func (s *Snapshot) headerAt(base uint64) *header {
	file, err := elf.ParseHeader(Read(s.Memory, base, module.PageSize))
	if err != nil || file.Type != stdelf.ET_EXEC && file.Type != stdelf.ET_DYN || file.SegmentTable.Count == 0 {
		return nil
	}
	h, table := &header{File: file}, file.SegmentTable
	s.readSegments(file, s.addressOfOffset(base, table.Offset), table)
	holdsTable := func(p elf.Segment) bool { return p.Type == stdelf.PT_LOAD && table.Offset-p.Offset < p.FileSize }
	switch inFirstPage := table.Offset+table.Count*table.EntrySize <= uint64(len(file.Data)); {
	case inFirstPage && file.Segment(stdelf.PT_LOAD) == nil:
		return nil
	case inFirstPage || slices.ContainsFunc(file.Segments, holdsTable):
		start, end := file.Span()
		h.bias, h.end, h.id = base-start, base-start+end, s.buildID(file, base-start)
	default:
		if file.Type == stdelf.ET_DYN {
			h.bias = base
		}
		file.Segments, h.id = nil, bytes.Clone(file.FindBuildID(file.Data))
	}
	return h
}

// ProgramHeaders returns a module's ELF file for the sake of its segments, from memory or else from disk. It may return nil.
func (s *Snapshot) ProgramHeaders(m *module.Module) *elf.File {
	if h := s.headerAt(m.Base); h.hasSegments() {
		return h.File
	}
	file, _ := elf.Parse(m.Image().Contents)
	return file
}

// readSegments gives a file the program headers at an address, if memory holds them.
func (s *Snapshot) readSegments(file *elf.File, address uint64, table elf.Table) {
	table.Offset = 0
	_ = file.ReadSegments(Read(s.Memory, address, int(min(table.Count*table.EntrySize, maxSegmentTable))), table)
}

// addressOfOffset returns where a byte of the file that is loaded at base is mapped.
func (s *Snapshot) addressOfOffset(base, offset uint64) uint64 {
	if first := s.RegionAt(base); first != nil && first.Path != "" && offset >= module.PageSize {
		at, _ := slices.BinarySearchFunc(s.Regions, base, func(r Region, base uint64) int { return cmp.Compare(r.Start, base) })
		for _, r := range s.Regions[at:] {
			if r.Path == first.Path && offset-r.Offset < r.End-r.Start {
				return r.Start + offset - r.Offset
			} else if r.Path != first.Path && r.Path != "" {
				break
			}
		}
	}
	return base + offset
}

func (s *Snapshot) buildID(file *elf.File, bias uint64) []byte {
	if id := file.BuildID(); id != nil {
		return bytes.Clone(id)
	}
	// patchelf moves the notes to a segment of its own.
	for _, p := range file.Segments {
		if p.Type != stdelf.PT_NOTE {
			continue
		}
		if id := file.FindBuildID(Read(s.Memory, bias+p.Address, int(min(p.FileSize, module.PageSize)))); id != nil {
			return bytes.Clone(id)
		}
	}
	return nil
}
