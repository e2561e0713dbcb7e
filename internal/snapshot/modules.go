package snapshot

import (
	"bytes"
	"cmp"
	stdelf "debug/elf"
	"slices"
	"strings"
	"time"

	"github.com/backtrail/backtrail/internal/locate"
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
	// Written is a time by which the dump had been written, and Arrived is when its
	// file was last written or moved. Either is zero if it is not known.
	Written, Arrived time.Time
}

// WrittenIn takes account of a second in which the dump says that it was written.
func (h *Hints) WrittenIn(second time.Time) {
	// A board with no clock starts in 1970, or in 2000.
	const clockWasSet = 2005
	if end := second.Add(time.Second); end.Year() >= clockWasSet && (h.Written.IsZero() || end.Before(h.Written)) {
		h.Written = end
	}
}

// moduleSearch finds the ELF images of one snapshot.
type moduleSearch struct {
	*Snapshot
	finder *locate.Finder
	hints  Hints
	auxv   auxv
}

// FindModules sets Modules, Program and Context for a Linux process. It goes by the
// files that Regions names or, if that names none, by the dynamic linker's list.
// It opens only the files that it must; the rest wait for Module.Image.
func (s *Snapshot) FindModules(finder *locate.Finder, hints Hints) {
	search := moduleSearch{s, finder, hints, parseAuxv(hints.Auxv, s.Arch)}
	search.fromRegions()
	if len(s.Modules) == 0 {
		search.fromLinkMap()
	}
	search.addVDSO()
	search.readContext()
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
		want := locate.Want{Path: first.Path, Main: first.Start <= s.auxv[AtEntry] && s.auxv[AtEntry] < end}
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
func (s *moduleSearch) extentOfFile(first int, h *header) (end uint64, mayHoldCode bool) {
	path := s.Regions[first].Path
	limit, tableOffset := ^uint64(0), uint64(0)
	if h.hasSegments() {
		limit, tableOffset = h.end, ^uint64(0)
	} else if h != nil {
		tableOffset = h.SegmentTable.Offset
	}
	// Several segments may start in a file's first page. It is mapped anew only after the last has been.
	passedTable := false
	for _, r := range s.Regions[first:] {
		if r.Start >= limit || r.Path != "" && (r.Path != path || r.Offset == 0 && passedTable) {
			break
		}
		if r.Path == path {
			end, mayHoldCode = r.End, mayHoldCode || r.Executable || r.Unlisted
			passedTable = r.Offset+r.End-r.Start > tableOffset
		}
	}
	return end, mayHoldCode
}

// newModule returns the module whose first byte is at base. Its header may be nil.
func (s *moduleSearch) newModule(want locate.Want, base uint64, h *header) *module.Module {
	m := &module.Module{Path: want.Path, Base: base, Bias: base, Main: want.Main}
	if h != nil {
		m.ID, m.Bias, m.End, want.Start = h.id, h.bias, h.end, base-h.bias
	}
	want.ID, want.Near = m.ID, s.hints.Near
	if len(want.ID) == 0 {
		want.Fits = func(image *module.Image) error { return s.fitsWithoutID(image, want, base, h) }
	}
	m.Load = func() (*module.Image, error) {
		image, err := s.finder.Find(want)
		if image == nil || image.DebugOnly {
			if copied := s.copyFromMemory(m, h); copied != nil {
				return copied, nil
			}
		}
		if image == nil && want.Main {
			return s.finder.MapInstead(h.file(), err)
		}
		return image, err
	}
	if !h.hasSegments() && m.Image().End > 0 {
		m.Bias, m.End = base-m.Image().Start, base+m.Image().End-m.Image().Start
	}
	return m
}

// copyFromMemory rebuilds a module's file from its segments, if memory holds all of its code.
func (s *moduleSearch) copyFromMemory(m *module.Module, h *header) *module.Image {
	if !h.hasSegments() {
		return nil
	}
	var data []byte
	for _, segment := range h.Segments {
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
	region.Path = VDSO
	s.add(&module.Module{
		Path: VDSO, ID: header.id, Base: base, End: region.End, Bias: header.bias,
		Load: func() (*module.Image, error) {
			return s.finder.FromBytes(VDSO, bytes.Clone(Read(s.Memory, base, int(min(region.End-base, maxMemoryImage)))))
		},
	})
}
