package snapshot

import (
	"bytes"
	"cmp"
	stdelf "debug/elf"
	"errors"
	"slices"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/module"
)

const (
	maxLinkedModules = 10_000
	maxPathLength    = 4096
)

var errLayout = errors.New("it is laid out differently from what was in memory")

// fromLinkMap places the program by the auxiliary vector, and its libraries by
// the dynamic linker's list. QEMU's cores, and those of old kernels, name no files.
func (s *moduleSearch) fromLinkMap() {
	path, _ := s.CString(s.auxv[AtExecPath], maxPathLength)
	want := module.Want{Path: cmp.Or(path, s.Program), Main: true}
	program := s.place(want, s.auxv[atProgramHeaders], func(image *module.Image) (uint64, bool) {
		return s.auxv[AtEntry] - image.Entry&^1 - s.auxv[AtEntry]&1, uint64(len(image.ELF.Segments)) == s.auxv[atHeaderCount]
	})
	if program == nil {
		return
	}
	size := uint64(s.Arch.PointerSize)
	seen := map[uint64]bool{0: true}
	for link := s.firstLink(program); !seen[link] && len(seen) < maxLinkedModules; link, _ = s.Pointer(link + 3*size) {
		seen[link] = true
		bias, _ := s.Pointer(link)
		name, _ := s.Pointer(link + size)
		dynamic, _ := s.Pointer(link + 2*size)
		path, whole := s.CString(name, maxPathLength)
		if !whole || path == "" || s.ModuleAt(dynamic) != nil || bias == s.auxv[atVDSO] {
			continue
		}
		s.place(module.Want{Path: path}, bias, func(image *module.Image) (uint64, bool) {
			segment := image.ELF.Segment(stdelf.PT_DYNAMIC)
			return bias, segment != nil && s.Arch.Wrap(bias+segment.Address) == dynamic
		})
	}
}

// place adds the module whose first page holds an address. For a candidate
// file, locate gives the bias, and whether the file can be the one.
func (s *moduleSearch) place(want module.Want, address uint64, locate func(*module.Image) (uint64, bool)) *module.Module {
	base := address &^ (module.PageSize - 1)
	region := s.RegionAt(base)
	if region == nil {
		return nil
	}
	if header := s.headerAt(base); header != nil {
		m := s.newModule(want, base, header)
		s.add(m)
		return m
	}
	want.Near = s.hints.Near
	want.Fits = func(image *module.Image) error {
		if err := s.fitsWithoutID(image, want.Path, nil); err != nil {
			return err
		}
		if bias, ok := locate(image); !ok || s.Arch.Wrap(bias+image.Start) != base || !s.sameData(image, bias) {
			return errLayout
		}
		return nil
	}
	m := &module.Module{Path: want.Path, Main: want.Main, Base: base, End: region.End, Bias: base}
	m.Load = func() (*module.Image, error) { return s.finder.Find(want) }
	if image := m.Image(); image.End > 0 {
		m.ID, m.Bias, m.End = image.ID, base-image.Start, base+image.End-image.Start
	}
	s.add(m)
	return m
}

// sameData compares a file with what the dump kept of it. A writable segment is
// mapped from the start of its first page, so memory holds the bytes of the file
// that come before it, and the program never writes to those.
func (s *moduleSearch) sameData(image *module.Image, bias uint64) bool {
	return image.DebugOnly || !slices.ContainsFunc(image.Segments, func(segment module.Segment) bool {
		lead := min(segment.Address%module.PageSize, segment.FileOffset)
		loaded := Read(s.Memory, s.Arch.Wrap(bias+segment.Address-lead), int(lead))
		isZero := !slices.ContainsFunc(loaded, func(b byte) bool { return b != 0 })
		return segment.Writable && segment.FileOffset > module.PageSize && !isZero &&
			!bytes.HasPrefix(image.ELF.Range(segment.FileOffset-lead, lead), loaded)
	})
}

// firstLink follows the program's DT_DEBUG entry to the head of the list of modules.
func (s *moduleSearch) firstLink(program *module.Module) uint64 {
	file := cmp.Or(s.headerAt(program.Base), program.Image().ELF)
	if file == nil || file.Segment(stdelf.PT_DYNAMIC) == nil {
		return 0
	}
	dynamic, size := file.Segment(stdelf.PT_DYNAMIC), s.Arch.PointerSize
	entries := Read(s.Memory, program.Bias+dynamic.Address, int(min(dynamic.FileSize, module.PageSize)))
	for c := cursor.New(entries, cursor.Little); c.Left() > 0; {
		if tag, value := c.Uint(size), c.Uint(size); tag == uint64(stdelf.DT_DEBUG) {
			link, _ := s.Pointer(value + uint64(size))
			return link
		}
	}
	return 0
}
