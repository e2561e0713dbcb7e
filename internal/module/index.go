package module

import (
	"fmt"
	"path/filepath"

	"github.com/backtrail/backtrail/internal/cache"
	"github.com/backtrail/backtrail/internal/cache/index"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/parallel"
	"github.com/backtrail/backtrail/internal/symbol"
)

// leastIndexed is the size of .debug_info below which reading it is about as quick as reading an index.
const leastIndexed = 1 << 20

// The parts of an index: the answers, then the inflated sections, which variables and call sites are read from.
const (
	blocksPart       = "blocks"
	recordsPart      = "records"
	nameUnitsPart    = "name units"
	nameRowsPart     = "name rows"
	supplementPrefix = "supplement"
)

func indexKey(debug *Image) index.Key {
	if debug.file.Info == nil || debug.unlinked || elfOf(debug).Section(".debug_info").Contents().Len() < leastIndexed || cache.Root() == "" {
		return ""
	}
	return index.KeyOf(debug.Path, debug.file.Info, debug.ID)
}

// indexed is a debug file's index, which it may not have yet.
type indexed struct {
	file *index.File
	// debug is the file's path, if it is worth an index, and supplement that of its dwz file, once found.
	debug, supplement string
}

func openIndex(debug *Image) *indexed {
	key := indexKey(debug)
	x := &indexed{file: index.Open(key)}
	if key != "" {
		x.debug = debug.Path
	}
	return x
}

func (x *indexed) close() error {
	if x == nil || x.file == nil {
		return nil
	}
	x.file.Touch()
	return x.file.Close()
}

// Unindexed returns the debug file that the image has read without a sound index, if one
// would have helped, and that file's dwz file. Either path may be empty.
func (m *Image) Unindexed() (debug, supplement string) {
	if e, ok := m.own.(*elfImage); ok && e.index != nil && (e.index.file == nil || e.index.file.Damaged()) {
		return e.index.debug, e.index.supplement
	}
	return "", ""
}

func (x *indexed) addTo(table *symbol.Table) {
	if x.file == nil {
		return
	}
	blocks, hasBlocks := x.file.Part(blocksPart)
	if records, ok := x.file.Part(recordsPart); ok && hasBlocks {
		table.UseIndex(&symbol.Index{Blocks: blocks, Records: records, Damaged: x.file.Damaged})
	}
	units, hasUnits := x.file.Part(nameUnitsPart)
	if rows, ok := x.file.Part(nameRowsPart); ok && hasUnits {
		table.UseNameIndex(debuginfo.NameIndex{Units: units, Rows: rows, Damaged: x.file.Damaged})
	}
}

// sections puts the index's inflated copies in front of a file's own sections.
func (x *indexed) sections(prefix string, own dwarf.Sections) dwarf.Sections {
	if x.file == nil {
		return own
	}
	return func(name string) dwarf.Section {
		section := own(name)
		if part, ok := x.file.Part(prefix + name); ok && section != nil && part.Len() == section.Len() {
			return storedSection{part, section}
		}
		return section
	}
}

// storedSection falls back on the debug file where the index is damaged.
type storedSection struct {
	index.Part
	own dwarf.Section
}

func (s storedSection) Range(offset, size uint64) []byte {
	if data := s.Part.Range(offset, size); data != nil {
		return data
	}
	return s.own.Range(offset, size)
}

// Stored tells the DWARF reader that there is nothing to inflate ahead.
func (storedSection) Stored() {}

// BuildIndex writes the index of a file that holds DWARF, unless it has one.
func BuildIndex(debug *Image) error {
	e, ok := debug.own.(*elfImage)
	if !ok || !debug.HasDWARF() || indexKey(debug) == "" {
		return fmt.Errorf("%s has no DWARF that an index would speed up", debug.Path)
	}
	sections := compressedSections("", e.parsed)
	if debug.Links().Supplement != "" {
		if supplement, err := e.finder.Supplement(debug, debug); err == nil {
			sections = append(sections, compressedSections(supplementPrefix, elfOf(supplement))...)
		}
	}
	needed := e.parsed.Section(".debug_info").Contents().Len() / 4
	for _, s := range sections {
		needed += s.Contents().Len()
	}
	source, _ := filepath.Abs(debug.Path)
	return index.Build(indexKey(debug), source, needed, func() []index.Contents {
		parts := make([]index.Contents, len(sections))
		parallel.For(len(sections), func(i int) {
			// A damaged section is stored empty, and so is never used.
			data, _ := sections[i].Data()
			parts[i] = index.Contents{Name: sections[i].part, Data: data}
		})
		if units, rows, ok := debuginfo.BuildNameIndex(debug.Symbols().DWARF); ok && len(debug.Symbols().Problems()) == 0 {
			parts = append([]index.Contents{{Name: nameUnitsPart, Data: units}, {Name: nameRowsPart, Data: rows}}, parts...)
		}
		if blocks, records, ok := debug.Symbols().BuildIndex(); ok {
			return append([]index.Contents{{Name: blocksPart, Data: blocks}, {Name: recordsPart, Data: records}}, parts...)
		}
		return parts
	})
}

type namedSection struct {
	*elf.Section
	part string
}

func compressedSections(prefix string, file *elf.File) (sections []namedSection) {
	for _, name := range dwarf.SectionNames() {
		if s := file.Section(name); s != nil && s.IsCompressed() {
			sections = append(sections, namedSection{s, prefix + name})
		}
	}
	return sections
}
