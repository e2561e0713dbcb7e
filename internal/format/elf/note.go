package elf

import (
	"bytes"
	"debug/elf"
	"iter"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

const noteBuildID = 3

// Note is one entry of a note segment or section.
type Note struct {
	Owner string
	Type  uint32
	Data  []byte
}

// Notes yields every whole note.
func (f *File) Notes() iter.Seq[Note] {
	return func(yield func(Note) bool) {
		// A separate debug file keeps program headers that no longer describe it,
		// so sections are trusted first.
		found := false
		for i := range f.Sections {
			if s := &f.Sections[i]; s.Type == elf.SHT_NOTE {
				found = true
				if !readNotes(f.Range(s.Offset, s.Size), f.Order, s.Alignment, yield) {
					return
				}
			}
		}
		for _, s := range f.Segments {
			if !found && s.Type == elf.PT_NOTE && !readNotes(f.Range(s.Offset, s.FileSize), f.Order, s.Alignment, yield) {
				return
			}
		}
	}
}

func readNotes(data []byte, order cursor.Order, alignment uint64, yield func(Note) bool) bool {
	padding := 4
	if alignment == 8 {
		padding = 8
	}
	for c := cursor.New(data, order); c.Left() > 0; c.Align(padding) {
		ownerSize, size, kind := c.U32(), c.U32(), c.U32()
		owner := bytes.TrimRight(c.Bytes(uint64(ownerSize)), "\x00")
		c.Align(padding)
		contents := c.Bytes(uint64(size))
		if c.Err() == nil && !yield(Note{string(owner), kind, contents}) {
			return false
		}
	}
	return true
}

// BuildID returns the GNU build ID, or nil.
func (f *File) BuildID() []byte {
	for note := range f.Notes() {
		if note.Owner == "GNU" && note.Type == noteBuildID {
			return note.Data
		}
	}
	return nil
}

// FindBuildID returns the GNU build ID among some of the file's bytes, where no header says which of them are notes.
func (f *File) FindBuildID(data []byte) []byte {
	const sizesBefore, leastSize, mostSize = 12, 4, 64
	for at := sizesBefore; at+4 <= len(data); at += 4 {
		if string(data[at:at+4]) != "GNU\x00" {
			continue
		}
		c := cursor.At(data, f.Order, uint64(at-sizesBefore))
		ownerSize, size, kind := c.U32(), c.U32(), c.U32()
		if c.Skip(4); ownerSize == 4 && kind == noteBuildID && size >= leastSize && size <= mostSize {
			return c.Bytes(uint64(size))
		}
	}
	return nil
}
