package module

import (
	"bytes"
	"cmp"
	stdelf "debug/elf"
	"errors"
	"sync"

	"github.com/backtrail/backtrail/internal/codeflow"
	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/format/cfi"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/symbol"
)

// elfImage is the reader of an ELF file.
type elfImage struct {
	*Image
	parsed *elf.File
	finder Finder
	// debug returns the file that holds the DWARF, or at least the full symbol table.
	debug func() (*Image, error)
	// index is that of the debug file, once its DWARF has been read.
	index *indexed
}

// elfOf returns the file of an ELF image, and nil for any other, or for none.
func elfOf(image *Image) *elf.File {
	if image == nil || image.Format != ELF {
		return nil
	}
	return image.own.(*elfImage).parsed
}

func loadELF(file *mapped.File, finder Finder) (*Image, error) {
	parsed, err := elf.Parse(file.Data)
	if err != nil {
		return nil, err
	}
	if parsed.Type == stdelf.ET_CORE {
		return nil, errors.New("it is a core, not a program; read it with `backtrail core`")
	}
	parsed.Forget = file.Forget
	image := &Image{
		Path: file.Path, ID: bytes.Clone(parsed.BuildID()), Format: ELF,
		Arch: cpus.ForELF(parsed), PointerSize: parsed.WordSize, Entry: parsed.Entry,
		Movable: parsed.Type == stdelf.ET_DYN, unlinked: parsed.Type == stdelf.ET_REL, NeedsLoader: parsed.Segment(stdelf.PT_INTERP) != nil,
	}
	image.Start, image.End = parsed.Span()
	e := &elfImage{Image: image, parsed: parsed, finder: finder}
	e.readSections()
	e.readSegments()
	e.debug = sync.OnceValues(func() (*Image, error) { return finder.DebugFile(image) })
	symFile := sync.OnceValue(e.findSymFile)
	image.own, image.symbols = e, sync.OnceValue(func() *symbol.Table { return addSymFile(e.readSymbols(), symFile()) })
	image.tables = []func() rule.Table{
		sync.OnceValue(func() rule.Table { return cfi.EHFrame(parsed) }),
		sync.OnceValue(e.debugFrame),
		sync.OnceValue(e.armTable),
		func() rule.Table { return symFile().onlyTable() },
	}
	return image, nil
}

func (e *elfImage) readSections() {
	e.Sections = make([]Section, len(e.parsed.Sections))
	sawCode := false
	for i := range e.Sections {
		s := &e.parsed.Sections[i]
		e.Sections[i] = Section{s.Name, s.Address, s.Size, s.Flags&stdelf.SHF_ALLOC != 0, s.IsCode()}
		if s.IsCode() && !sawCode {
			// That is what objcopy --only-keep-debug leaves.
			e.DebugOnly, sawCode = s.Type == stdelf.SHT_NOBITS, true
		}
		if isPLT(e.Sections[i]) && s.Type != stdelf.SHT_NOBITS && e.parsed.Section(s.Name) == s {
			e.plts = append(e.plts, e.Sections[i])
		}
	}
}

func (e *elfImage) readSegments() {
	for _, s := range e.parsed.Segments {
		if s.Type != stdelf.PT_LOAD {
			continue
		}
		segment := Segment{
			Address: s.Address, Size: s.MemorySize, FileOffset: s.Offset,
			Writable: s.Flags&stdelf.PF_W != 0, Executable: s.Flags&stdelf.PF_X != 0,
		}
		if !e.DebugOnly {
			segment.Data = e.parsed.Range(s.Offset, s.FileSize)
		}
		e.Segments = append(e.Segments, segment)
	}
}

func (e *elfImage) debugFrame() rule.Table {
	if own := cfi.DebugFrame(e.parsed); own != nil {
		return own
	}
	debug, _ := e.debug()
	return cfi.DebugFrame(elfOf(debug))
}

// findSymFile returns the Breakpad file that stands in for DWARF, if that is missing.
func (e *elfImage) findSymFile() *Image {
	if debug, _ := e.debug(); debug != nil && debug.HasDWARF() {
		return nil
	}
	return e.finder.SymFile(e.Image)
}

func (e *elfImage) has(section string) bool { return e.parsed.Section(section) != nil }

func (e *elfImage) links() (links Links) {
	if name, crc, ok := e.parsed.DebugLink(); ok {
		links.Debug, links.DebugCRC = name, crc
	}
	links.Supplement, links.SupplementID = e.parsed.SupplementLink()
	return links
}

func (e *elfImage) export(name string) (uint64, bool) {
	symbols := e.parsed.Symbols(stdelf.SHT_DYNSYM)
	for i := range symbols.WithPrefix(name) {
		if s := symbols.At(i); s.Section != stdelf.SHN_UNDEF && s.Type == stdelf.STT_FUNC && string(symbols.Name(s)) == name {
			return s.Value, true
		}
	}
	return 0, false
}

// Defines reports whether an ELF image gives its loader a function or a variable of some name. Unlike Symbols, it reads no other file.
func (m *Image) Defines(name string) bool {
	if m.Format != ELF {
		return false
	}
	symbols := elfOf(m).Symbols(stdelf.SHT_DYNSYM)
	for i := range symbols.WithPrefix(name) {
		if s := symbols.At(i); s.Section != stdelf.SHN_UNDEF && string(symbols.Name(s)) == name {
			return true
		}
	}
	return false
}

// IsResolver reports whether an address is that of the code that picks an indirect function.
func (m *Image) IsResolver(address uint64) bool {
	if m.Format != ELF {
		return false
	}
	for _, kind := range []stdelf.SectionType{stdelf.SHT_DYNSYM, stdelf.SHT_SYMTAB} {
		symbols := elfOf(m).Symbols(kind)
		for i := range symbols.Len() {
			if s := symbols.At(i); s.Value == address && s.Type == stdelf.STT_GNU_IFUNC {
				return true
			}
		}
	}
	return false
}

func (e *elfImage) describeCode(code *codeflow.Source) {
	code.Entry = e.Entry
	if got := cmp.Or(e.parsed.Section(".got.plt"), e.parsed.Section(".got")); got != nil {
		code.GOT = got.Address
	}
	if e.Arch != nil && e.Arch.GlobalPointer != 0 {
		e.describeOwnGOT(code)
	}
}

func (e *elfImage) close() error { return errors.Join(e.index.close(), e.parsed.Close()) }
