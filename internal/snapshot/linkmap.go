package snapshot

import (
	"cmp"
	stdelf "debug/elf"
	"errors"
	"slices"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/locate"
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
	want := locate.Want{Path: cmp.Or(path, s.Program), Main: true}
	program := s.place(want, s.programStart(), func(file *elf.File) (uint64, bool) {
		return s.Arch.PlaceOf(s.auxv[AtEntry]).Address - s.Arch.PlaceOf(file.Entry).Address, uint64(len(file.Segments)) == s.auxv[atHeaderCount]
	})
	if program == nil {
		return
	}
	size := uint64(s.Arch.PointerSize)
	for _, link := range s.links(program) {
		bias, _ := s.Pointer(link)
		name, _ := s.Pointer(link + size)
		dynamic, _ := s.Pointer(link + 2*size)
		path, whole := s.CString(name, maxPathLength)
		if !whole || path == "" || s.ModuleAt(dynamic) != nil || bias == s.auxv[atVDSO] {
			continue
		}
		s.place(locate.Want{Path: path}, bias, func(file *elf.File) (uint64, bool) {
			segment := file.Segment(stdelf.PT_DYNAMIC)
			return bias, segment != nil && s.Arch.Wrap(bias+segment.Address) == dynamic
		})
	}
}

// programStart returns an address in the program's first page, where its program headers usually are.
func (s *moduleSearch) programStart() uint64 {
	table, file := s.auxv[atProgramHeaders], &elf.File{Order: s.Arch.Order, WordSize: s.Arch.PointerSize}
	s.readSegments(file, table, elf.Table{EntrySize: s.auxv[atHeaderSize], Count: s.auxv[atHeaderCount]})
	if own := file.Segment(stdelf.PT_PHDR); own != nil {
		start, _ := file.Span()
		return table - own.Address + start
	}
	return table
}

// place adds the module whose first page holds an address. For a candidate
// file, biasOf gives its bias, and whether the file can be the one.
func (s *moduleSearch) place(want locate.Want, address uint64, biasOf func(*elf.File) (uint64, bool)) *module.Module {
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
		if err := s.fitsWithoutID(image, want, base, nil); err != nil {
			return err
		}
		file, _ := elf.Parse(image.Contents) // fitsWithoutID has parsed it.
		if bias, ok := biasOf(file); !ok || s.Arch.Wrap(bias+image.Start) != base {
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

// LoadOrder returns the modules as the dynamic linker lists them, with nil for one that is not known.
func (s *Snapshot) LoadOrder() (order []*module.Module) {
	if i := slices.IndexFunc(s.Modules, func(m *module.Module) bool { return m.Main }); i >= 0 {
		for _, link := range s.links(s.Modules[i]) {
			dynamic, _ := s.Pointer(link + 2*uint64(s.Arch.PointerSize))
			order = append(order, s.ModuleAt(dynamic))
		}
	}
	return order
}

// links returns the address of each struct link_map in the dynamic linker's list.
func (s *Snapshot) links(program *module.Module) (links []uint64) {
	seen := map[uint64]bool{0: true}
	for link := s.firstLink(program); !seen[link] && len(seen) < maxLinkedModules; link, _ = s.Pointer(link + 3*uint64(s.Arch.PointerSize)) {
		seen[link], links = true, append(links, link)
	}
	return links
}

// firstLink follows the program's DT_DEBUG entry to the head of the list of modules.
func (s *Snapshot) firstLink(program *module.Module) uint64 {
	file := s.ProgramHeaders(program)
	if file == nil || file.Segment(stdelf.PT_DYNAMIC) == nil {
		return 0
	}
	dynamic := file.Segment(stdelf.PT_DYNAMIC)
	word, entry := uint64(s.Arch.PointerSize), program.Bias+dynamic.Address
	for tag, value := range file.Dynamic(Read(s, entry, int(min(dynamic.FileSize, module.PageSize)))) {
		var debug uint64
		switch tag {
		case stdelf.DT_DEBUG:
			debug = value
		case s.Arch.ELF.DebugSlot:
			debug, _ = s.Pointer(program.Bias + value)
		case s.Arch.ELF.RelativeDebugSlot:
			debug, _ = s.Pointer(s.Arch.Wrap(entry + value))
		}
		if link, _ := s.Pointer(debug + word); debug != 0 {
			return link
		}
		entry += 2 * word
	}
	return 0
}
