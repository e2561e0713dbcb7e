package module

import (
	stdpe "debug/pe"
	"sync"

	"github.com/backtrail/backtrail/internal/codeflow"
	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/format/cfi"
	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/format/pdb"
	"github.com/backtrail/backtrail/internal/format/pe"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/system"
)

// sectionAlignment is what linkers round the size of an image up to.
const sectionAlignment = 4096

// peImage is the reader of a PE file.
type peImage struct {
	silent
	*Image
	parsed *pe.File
}

func loadPE(file *mapped.File, finder Finder) (*Image, error) {
	parsed, err := pe.Parse(file.Data)
	if err != nil {
		return nil, err
	}
	return FromPE(file.Path, parsed, finder.DebugFile), nil
}

// FromPE makes an image of a PE file, which may be in a process's memory.
// findDebug returns its PDB, .sym or separate DWARF, or nil.
func FromPE(path string, file *pe.File, findDebug func(*Image) (*Image, error)) *Image {
	image := windowsImage(path, PE, file.Machine, file.CodeView().ID, file.Sections)
	p := &peImage{Image: image, parsed: file}
	image.own, image.PointerSize, image.Entry, image.End = p, file.PointerSize, uint64(file.Entry), uint64(file.Size)
	image.TimeStamp, image.Checksum, image.PreferredBase = file.Timestamp, file.Checksum, file.Base
	image.DebugOnly = !image.HasCode()
	debug := sync.OnceValues(func() (*Image, error) { return findDebug(image) })
	own := sync.OnceValue(func() rule.Table { return peUnwindTable(file) })
	image.tables = []func() rule.Table{own, sync.OnceValue(func() rule.Table { return peDebugFrame(file) }), func() rule.Table {
		other, _ := debug()
		return other.onlyTable()
	}}
	image.symbols = sync.OnceValue(func() *symbol.Table {
		other, err := debug()
		return p.readSymbols(own, other, err)
	})
	return image
}

func (p *peImage) has(section string) bool { return p.parsed.Section(section) != nil }

func (p *peImage) links() Links {
	links := Links{PDB: p.parsed.CodeView()}
	if name, crc, ok := p.parsed.DebugLink(); ok {
		links.Debug, links.DebugCRC = name, crc
	}
	return links
}

func (p *peImage) describeCode(code *codeflow.Source) {
	if convention := p.System.Convention(p.Arch); convention != nil {
		code.CalleesPop = convention.CalleesPop
		if p.PointerSize == 4 {
			// 32-bit code counts from the base that it was linked for.
			code.Base = p.PreferredBase
		}
	}
}

func loadPDB(file *mapped.File, _ Finder) (*Image, error) {
	parsed, err := pdb.Parse(file.Data)
	if err != nil {
		return nil, err
	}
	image := windowsImage(file.Path, PDB, parsed.Machine, parsed.ID, parsed.Sections)
	image.PointerSize, image.DebugOnly = parsed.PointerSize(), true
	image.symbols = sync.OnceValue(func() *symbol.Table { return symbol.FromPDB(parsed) })
	image.tables = []func() rule.Table{func() rule.Table { return parsed }}
	return image, nil
}

func windowsImage(path string, format Format, machine uint16, id pe.DebugID, sections []pe.Section) *Image {
	image := &Image{Path: path, ID: id.Bytes(), Format: format, System: system.Windows, Arch: cpus.ForPE(machine), Movable: true}
	for _, s := range sections {
		image.Segments = append(image.Segments, Segment{
			Address: uint64(s.Address), Size: uint64(s.Size), FileOffset: uint64(s.FileOffset), Data: s.Data,
			Writable: s.Writable(), Executable: s.Executable(),
		})
		image.End = max(image.End, (uint64(s.Address)+uint64(s.Size)+sectionAlignment-1)&^(sectionAlignment-1))
	}
	return image
}

// peUnwindTable returns an x64 image's .pdata, or the .eh_frame that MinGW gives x86 code.
func peUnwindTable(file *pe.File) rule.Table {
	if table := file.Unwind(); table != nil {
		return table
	}
	// Without a string table, a section's name has eight letters.
	for _, name := range []string{".eh_frame", ".eh_fram"} {
		if s := file.Section(name); s != nil {
			return cfi.New(cfi.Section{Data: s.Data, Address: uint64(s.Address), PointerSize: file.PointerSize, EH: true})
		}
	}
	return nil
}

func peDebugFrame(file *pe.File) rule.Table {
	s := file.Section(".debug_frame")
	if s == nil || file.Machine != stdpe.IMAGE_FILE_MACHINE_I386 {
		return nil
	}
	return shiftedTable{cfi.New(cfi.Section{Data: s.Data, PointerSize: file.PointerSize}), file.Base}
}

// readSymbols gathers the sources of names and lines. debug may be nil; missing may then say why.
func (p *peImage) readSymbols(unwind func() rule.Table, debug *Image, missing error) *symbol.Table {
	file, table := p.parsed, &symbol.Table{Kind: symbol.None}
	trouble := &problems{owner: p.Path}
	trouble.add(missing)
	byTable := func(s symbol.Symbol) uint64 { return endByTable(unwind(), s) }
	if debug != nil && debug.Format != PE {
		table.Kind = debug.Symbols().Kind
		table.AddDescribed(debug.Symbols())
		for _, names := range debug.Symbols().Names {
			table.Names = append(table.Names, symbol.Trimmed{Names: names, End: byTable})
		}
	} else if debug != nil {
		file = debug.own.(*peImage).parsed
	}
	if file.Section(".debug_info") != nil {
		table.AddDWARF(peDWARF(file))
		if table.Kind == symbol.None {
			table.Kind = symbol.DWARF
		}
	}
	if table.Kind == symbol.None && file.HasSymbols() {
		table.Kind = symbol.Symtab
	}
	lazy := func(read func() symbol.List) symbol.Names {
		return symbol.Lazy(sync.OnceValue(func() symbol.Names { return read() }))
	}
	table.Names = append(table.Names,
		symbol.Trimmed{Names: lazy(func() symbol.List { return symbol.FromCOFF(file) }), End: byTable},
		symbol.Trimmed{
			Names: lazy(func() symbol.List { return symbol.FromExports(p.parsed) }),
			End:   func(s symbol.Symbol) uint64 { return endOfExport(p.Image, unwind(), s) },
		})
	trouble.more, table.Trouble = table.Trouble, []func() []error{trouble.list}
	return table
}

func peDWARF(file *pe.File) *dwarf.Data {
	return dwarf.New(dwarf.Config{
		Base: file.Base,
		Sections: func(name string) dwarf.Section {
			if s := file.Section(name); s != nil {
				return dwarf.Bytes(s.Data)
			}
			return nil
		},
		Live: func(r dwarf.Range) bool {
			s := file.SectionAt(uint32(r.Low))
			return r.Low < uint64(file.Size) && s != nil && s.Executable()
		},
	})
}

// endByTable ends a function that has no size of its own where the unwind table does. The table may be nil.
func endByTable(table rule.Table, s symbol.Symbol) uint64 {
	if table != nil {
		if _, end, ok := table.Extent(s.Address); ok {
			return end
		}
	}
	return s.Address + s.Size
}

// endOfExport is endByTable for a name that is followed by any number of functions without one.
func endOfExport(image *Image, table rule.Table, s symbol.Symbol) uint64 {
	if table != nil {
		if _, end, ok := table.Extent(s.Address); ok {
			return end
		}
	}
	code := image.Bytes(s.Address)
	return s.Address + pe.FunctionSize(code[:min(uint64(len(code)), s.Size)], image.PointerSize)
}

// ThreadIndex returns the address of the variable in which Windows numbers the image's thread-local block.
func (m *Image) ThreadIndex() (uint64, bool) {
	p, ok := m.own.(*peImage)
	if !ok {
		return 0, false
	}
	return p.parsed.ThreadIndex()
}
