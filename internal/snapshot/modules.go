package snapshot

import (
	"bytes"
	"cmp"
	stdelf "debug/elf"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/module"
)

const (
	// maxMemoryImage bounds a module that is rebuilt from the process's memory.
	maxMemoryImage = 256 << 20
	// VDSO is the path of the kernel's own library.
	VDSO = "[vdso]"
)

// Hints help to find a Linux process's files.
type Hints struct {
	// Auxv is the auxiliary vector.
	Auxv []byte
	// Certain, if set, lists paths that lead to the very file that a region maps.
	Certain func(Region) []string
	// Near lists more folders to look in.
	Near []string
	// Taken, if set, is when the dump was written.
	Taken time.Time
}

// moduleSearch finds the ELF images of one snapshot.
type moduleSearch struct {
	*Snapshot
	finder *module.Finder
	hints  Hints
	auxv   auxv
}

// FindModules sets Modules, and Program, for a Linux process. It goes by the
// files that Regions names or, if that names none, by the dynamic linker's list.
// It opens only the files that it must; the rest wait for Module.Image.
func (s *Snapshot) FindModules(finder *module.Finder, hints Hints) {
	search := moduleSearch{s, finder, hints, parseAuxv(hints.Auxv, s.Arch.PointerSize)}
	search.fromRegions()
	if len(s.Modules) == 0 {
		search.fromLinkMap()
	}
	search.addVDSO()
	if i := slices.IndexFunc(s.Modules, func(m *module.Module) bool { return m.Main }); i >= 0 {
		s.Program = s.Modules[i].Path
	}
}

func (s *moduleSearch) add(m *module.Module) {
	at, _ := slices.BinarySearchFunc(s.Modules, m, func(a, b *module.Module) int { return cmp.Compare(a.Base, b.Base) })
	s.Modules = slices.Insert(s.Modules, at, m)
}

func (s *moduleSearch) fromRegions() {
	for i := 0; i < len(s.Regions); i++ {
		first := s.Regions[i]
		if first.Offset != 0 || !strings.HasPrefix(first.Path, "/") {
			continue
		}
		header := s.headerAt(first.Start)
		end, mayHoldCode := s.extentOfFile(i, header)
		if !mayHoldCode || header == nil && len(s.Memory.View(first.Start)) > 0 {
			continue
		}
		want := module.Want{Path: first.Path, Main: first.Start <= s.auxv[AtEntry] && s.auxv[AtEntry] < end}
		if s.hints.Certain != nil {
			want.Certain = s.hints.Certain(first)
		}
		m := s.newModule(want, first.Start, header)
		m.End = max(m.End, end)
		s.add(m)
		for i+1 < len(s.Regions) && s.Regions[i+1].Start < end {
			i++
		}
	}
}

// extentOfFile returns where the mappings of the file in a region end, and
// whether it was loaded as code and not merely mapped.
func (s *moduleSearch) extentOfFile(first int, header *elf.File) (end uint64, mayHoldCode bool) {
	base, path := s.Regions[first].Start, s.Regions[first].Path
	var limit uint64
	if header != nil {
		low, high := header.Span()
		limit = base + high - low
	}
	for i, r := range s.Regions[first:] {
		if header != nil && r.Start >= limit || header == nil && i > 0 && r.Offset == 0 && r.Path != "" {
			break
		}
		if r.Path == path {
			end, mayHoldCode = r.End, mayHoldCode || r.Executable || r.Unlisted
		} else if r.Path != "" {
			break
		}
	}
	return end, mayHoldCode
}

// headerAt returns the ELF headers at an address, if memory holds them.
func (s *moduleSearch) headerAt(base uint64) *elf.File {
	header, err := elf.Parse(Read(s.Memory, base, module.PageSize))
	if err != nil || header.Segment(stdelf.PT_LOAD) == nil {
		return nil
	}
	return header
}

// newModule returns the module whose first byte is at base. Its header may be nil.
func (s *moduleSearch) newModule(want module.Want, base uint64, header *elf.File) *module.Module {
	m := &module.Module{Path: want.Path, Base: base, Main: want.Main}
	if header != nil {
		m.ID = bytes.Clone(header.BuildID())
		want.Start, _ = header.Span()
	}
	want.ID, want.Near = m.ID, s.hints.Near
	if len(want.ID) == 0 {
		want.Fits = func(image *module.Image) error { return s.fitsWithoutID(image, want.Path, header) }
	}
	m.Load = func() (*module.Image, error) {
		image, err := s.finder.Find(want)
		if image == nil || image.DebugOnly {
			if copied := s.copyFromMemory(m, header); copied != nil {
				return copied, nil
			}
		}
		if image == nil && want.Main {
			return s.finder.MapInstead(header, err)
		}
		return image, err
	}
	if header != nil {
		low, high := header.Span()
		m.Bias, m.End = base-low, base+high-low
	} else if image := m.Image(); image.End > 0 {
		m.Bias, m.End = base-image.Start, base+image.End-image.Start
	} else {
		m.Bias = base
	}
	return m
}

// fitsWithoutID checks a file against what else there is: the first page, which
// cores keep, and the time. The header may be nil.
func (s *moduleSearch) fitsWithoutID(image *module.Image, path string, header *elf.File) error {
	if image.Arch != s.Arch || image.ELF == nil {
		return errors.New("it is for another CPU")
	}
	if header != nil && !image.DebugOnly && !sameFirstPage(header, image.ELF) {
		return errors.New("its headers differ from those in memory")
	}
	if taken := s.hints.Taken; !taken.IsZero() && image.Path == path && !s.finder.IsGiven(image) && image.Modified.After(taken) {
		return errors.New("it was changed after the crash, and no build ID can vouch for it")
	}
	return nil
}

// sameFirstPage compares all but the ELF header, which stripping changes.
func sameFirstPage(loaded, file *elf.File) bool {
	const headerSize = 64
	if loaded.Entry != file.Entry || !slices.Equal(loaded.Segments, file.Segments) {
		return false
	}
	first := loaded.Segment(stdelf.PT_LOAD)
	if first.Flags&stdelf.PF_W != 0 || first.FileSize < headerSize {
		return true
	}
	return bytes.HasPrefix(file.Range(headerSize, module.PageSize), loaded.Range(headerSize, first.FileSize-headerSize))
}

// copyFromMemory rebuilds a module's file from its segments, if memory holds all of its code.
func (s *moduleSearch) copyFromMemory(m *module.Module, header *elf.File) *module.Image {
	if header == nil {
		return nil
	}
	var data []byte
	for _, segment := range header.Segments {
		if segment.Type != stdelf.PT_LOAD {
			continue
		}
		if segment.Offset > maxMemoryImage || segment.FileSize > maxMemoryImage-segment.Offset {
			return nil
		}
		contents := Read(s.Memory, m.Bias+segment.Address, int(segment.FileSize))
		if uint64(len(contents)) < segment.FileSize {
			return nil
		}
		data = append(data, make([]byte, max(0, int(segment.Offset+segment.FileSize)-len(data)))...)
		copy(data[segment.Offset:], contents)
	}
	image, _ := s.finder.FromBytes(m.Path, data)
	return image
}

func (s *moduleSearch) addVDSO() {
	base := s.auxv[atVDSO]
	region, header := s.RegionAt(base), s.headerAt(base)
	if region == nil || header == nil {
		return
	}
	low, _ := header.Span()
	region.Path = VDSO
	s.add(&module.Module{
		Path: VDSO, ID: bytes.Clone(header.BuildID()), Base: base, End: region.End, Bias: base - low,
		Load: func() (*module.Image, error) {
			return s.finder.FromBytes(VDSO, bytes.Clone(Read(s.Memory, base, int(min(region.End-base, maxMemoryImage)))))
		},
	})
}
