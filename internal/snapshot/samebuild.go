package snapshot

import (
	"bytes"
	stdelf "debug/elf"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/module"
)

// Without a build ID, bytes can show that a file is not the one that ran, but never that
// it is: renaming a function, or moving a line, changes none that are loaded. So a
// file that backtrail came upon by itself must also be as old as the dump.

const (
	// comparedPages is how many pages of each segment are compared, spread evenly.
	comparedPages = 256
	// copyTime allows for a program that was copied just after its dump.
	copyTime = time.Second
)

var (
	errHeaders = errors.New("its headers differ from those in memory")
	errBytes   = errors.New("its contents differ from those in memory")
	errNewer   = errors.New("it was changed after the crash, and no build ID can vouch for it")
)

// fitsWithoutID says why a file is not that of the module at base. The header may be nil.
func (s *moduleSearch) fitsWithoutID(image *module.Image, want locate.Want, base uint64, h *header) error {
	file, err := elf.Parse(image.Contents)
	if err != nil || image.Arch != s.Arch {
		return errors.New("it is for another CPU")
	}
	atHome, region := mapped.SameFile(image.Path, want.Path), s.RegionAt(base)
	replaced := atHome && region != nil && region.Deleted
	live, given := s.hints.Certain != nil, s.finder.IsGiven(image)
	if live && (slices.Contains(want.Certain, image.Path) || atHome && !replaced && len(want.Certain) == 0) {
		return nil // It is the very file.
	}
	if h != nil && !sameHeaders(h.File, file, image.DebugOnly) {
		return errHeaders
	}
	if !image.DebugOnly && !file.HasTextRelocations() && !s.sameBytes(image, base-image.Start) {
		return errBytes
	}
	var doubt error
	if image.HasCode() {
		if !s.sameFunctionTables(image, base-image.Start) {
			return errTables
		}
		if doubtful, refuted := s.weighStacks(image, base-image.Start); refuted {
			return errStack
		} else if doubtful {
			doubt = errStack
		}
	}
	switch {
	case doubt != nil:
	case replaced:
		doubt = errors.New("it took the place of that one while it ran")
	case h != nil && !image.DebugOnly && !sameUnloadedParts(h.File, file):
		doubt = errors.New("its symbols or debug info differ from those of the file in memory")
	case !live:
		doubt = s.doubtOfAge(image, atHome)
	}
	if doubt == nil || !given || live && replaced {
		return doubt
	}
	if atHome && !s.hints.Written.IsZero() || errors.Is(doubt, errStack) {
		s.finder.Warn(fmt.Errorf("%s is used on your word, though %w", image.Path, doubt))
	}
	return nil
}

// doubtOfAge checks a file that is where the program had it, or beside the dump. The user vouches for the rest.
func (s *moduleSearch) doubtOfAge(image *module.Image, atHome bool) error {
	h := &s.hints
	switch {
	case !atHome && !slices.ContainsFunc(h.Near, func(dir string) bool { return mapped.SameFile(dir, filepath.Dir(image.Path)) }):
	case h.Written.IsZero():
		return fmt.Errorf("%w: it has no build ID, and a piped dump has no date to hold it against", locate.ErrUnproved)
	case atHome && (image.Modified.After(h.Written) || !h.Arrived.IsZero() && image.Changed.After(h.Arrived)):
		return errNewer
	case image.Modified.After(h.Written.Add(copyTime)):
		return errNewer
	}
	return nil
}

// sameHeaders compares what stripping leaves alone, and a debug file keeps.
func sameHeaders(loaded, file *elf.File, debugOnly bool) bool {
	return loaded.Entry == file.Entry && loaded.SegmentTable.Count == file.SegmentTable.Count &&
		(len(loaded.Segments) == 0 || slices.EqualFunc(loaded.Segments, file.Segments, func(a, b elf.Segment) bool {
			return a == b || debugOnly && (a.Type != stdelf.PT_LOAD || a.Address == b.Address && a.MemorySize == b.MemorySize)
		}))
}

// sameUnloadedParts compares where the section headers are. They follow the symbols and
// the debug info, so they move when those change. Stripping changes their number too.
func sameUnloadedParts(loaded, file *elf.File) bool {
	return loaded.SectionTable.Count != file.SectionTable.Count || loaded.SectionTable == file.SectionTable
}

// sameBytes compares a file with what memory holds of it, where no program writes.
func (s *moduleSearch) sameBytes(image *module.Image, bias uint64) bool {
	const headerSize = 64
	for _, segment := range image.Segments {
		if segment.Writable {
			if !s.sameLead(image, segment, bias) {
				return false
			}
			continue
		}
		size := uint64(len(segment.Data))
		stride := (size/module.PageSize/comparedPages + 1) * module.PageSize
		// Stripping changes the ELF header.
		for at := headerSize - min(segment.FileOffset, headerSize); at < size; at = (at + stride) &^ (module.PageSize - 1) {
			own := segment.Data[at:min(at+module.PageSize, size)]
			loaded := Read(s.Memory, s.Arch.Wrap(bias+segment.Address+at), len(own))
			if !isBlank(loaded) && !bytes.HasPrefix(own, loaded) && (!segment.Executable || segment.FileOffset+at == headerSize || isOtherCode(own, loaded)) {
				return false
			}
		}
	}
	return true
}

// sameLead compares the bytes that come before a writable segment in its first page, and are mapped with it.
func (s *moduleSearch) sameLead(image *module.Image, segment module.Segment, bias uint64) bool {
	lead := min(segment.Address%module.PageSize, segment.FileOffset)
	loaded := Read(s.Memory, s.Arch.Wrap(bias+segment.Address-lead), int(lead))
	shared := image.Segment(segment.Address-lead) != nil
	own := image.Contents[min(segment.FileOffset-lead, uint64(len(image.Contents))):]
	return segment.FileOffset <= module.PageSize || shared || isBlank(loaded) || bytes.HasPrefix(own, loaded)
}

// isBlank is true of what a dump gives for memory that it could not read.
func isBlank(data []byte) bool { return len(bytes.TrimLeft(data, "\x00")) == 0 }

// isOtherCode tells code that has moved from code with breakpoints or hooks, which take 16 bytes at most.
func isOtherCode(own, loaded []byte) bool {
	const blockSize = 64
	differing := 0
	for i, b := range loaded {
		if i%blockSize == 0 {
			differing = 0
		}
		if b != own[i] {
			differing++
		}
		if differing > blockSize/2 {
			return true
		}
	}
	return false
}
