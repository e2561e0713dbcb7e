package module

import (
	stdpe "debug/pe"
	"slices"
	"sync"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/format/cfi"
	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/format/pdb"
	"github.com/backtrail/backtrail/internal/format/pe"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/symbol"
)

// sectionAlignment is what linkers round the size of an image up to.
const sectionAlignment = 4096

func (f *Finder) loadPE(file *mapped.File) (*Image, error) {
	parsed, err := pe.Parse(file.Data)
	if err != nil {
		return nil, err
	}
	return f.peImage(file.Path, parsed, func() (*Image, error) { return f.findPEDebug(file.Path, parsed) }), nil
}

// peImage makes an image of a PE file. findDebug returns its PDB, .sym or separate DWARF, or nil.
func (f *Finder) peImage(path string, file *pe.File, findDebug func() (*Image, error)) *Image {
	image := windowsImage(path, file.Machine, file.CodeView().ID, file.Sections)
	image.PE, image.PointerSize, image.Entry, image.End = file, file.PointerSize, uint64(file.Entry), uint64(file.Size)
	image.TimeStamp, image.PreferredBase = file.Timestamp, file.Base
	image.DebugOnly = !slices.ContainsFunc(image.Segments, func(s Segment) bool { return s.Executable && len(s.Data) > 0 })
	debug := sync.OnceValues(findDebug)
	own := sync.OnceValue(func() rule.Table { return peUnwindTable(file) })
	image.tables = []func() rule.Table{own, sync.OnceValue(func() rule.Table { return peDebugFrame(file) }), func() rule.Table {
		other, _ := debug()
		return other.onlyTable()
	}}
	image.symbols = sync.OnceValue(func() *symbol.Table {
		other, err := debug()
		return peSymbols(image, own, other, err)
	})
	return image
}

func (f *Finder) loadPDB(file *mapped.File) (*Image, error) {
	parsed, err := pdb.Parse(file.Data)
	if err != nil {
		return nil, err
	}
	image := windowsImage(file.Path, parsed.Machine, parsed.ID, parsed.Sections)
	image.PointerSize, image.DebugOnly = parsed.PointerSize(), true
	image.symbols = sync.OnceValue(func() *symbol.Table { return symbol.FromPDB(parsed) })
	image.tables = []func() rule.Table{func() rule.Table { return parsed }}
	return image, nil
}

func windowsImage(path string, machine uint16, id pe.DebugID, sections []pe.Section) *Image {
	image := &Image{Path: path, ID: id.Bytes(), Windows: true, Movable: true}
	image.Arch = cpus.ForPE(machine)
	for _, s := range sections {
		image.Segments = append(image.Segments, Segment{
			Address: uint64(s.Address), Size: uint64(s.Size), FileOffset: uint64(s.FileOffset), Data: s.Data,
			Writable: s.Writable(), Executable: s.Executable(),
		})
		image.End = max(image.End, (uint64(s.Address)+uint64(s.Size)+sectionAlignment-1)&^(sectionAlignment-1))
	}
	return image
}

// FromVirtual returns the image's own form of an address as a user gives it. For a
// PE file, GNU's tools and MAP files count from the preferred base; Microsoft's give RVAs.
func (m *Image) FromVirtual(address uint64) uint64 {
	if rva := address - m.PreferredBase; rva < m.End {
		return rva
	}
	return address
}

// onlyTable returns the unwind table of a PDB or a .sym file, or nil. The image may be nil.
func (m *Image) onlyTable() rule.Table {
	if m == nil || len(m.tables) != 1 {
		return nil
	}
	return m.tables[0]()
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

// shiftedTable is a table whose addresses are the image's plus a shift.
type shiftedTable struct {
	table rule.Table
	shift uint64
}

func (t shiftedTable) Rule(address uint64) (rule.Rule, bool) { return t.table.Rule(address + t.shift) }

func (t shiftedTable) Extent(address uint64) (start, end uint64, ok bool) {
	start, end, ok = t.table.Extent(address + t.shift)
	return start - t.shift, end - t.shift, ok
}

// peSymbols gathers a PE image's sources of names and lines. debug may be nil; missing may then say why.
func peSymbols(image *Image, unwind func() rule.Table, debug *Image, missing error) *symbol.Table {
	file, table := image.PE, &symbol.Table{Kind: symbol.None}
	trouble := &problems{owner: image.Path}
	trouble.add(missing)
	byTable := func(s symbol.Symbol) uint64 { return endByTable(unwind(), s) }
	if debug != nil && debug.PE == nil {
		table.Kind, table.Lines = debug.Symbols().Kind, slices.Clone(debug.Symbols().Lines)
		for _, names := range debug.Symbols().Names {
			table.Names = append(table.Names, symbol.Trimmed{Names: names, End: byTable})
		}
	} else if debug != nil {
		file = debug.PE
	}
	if hasPEDWARF(file) {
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
			Names: lazy(func() symbol.List { return symbol.FromExports(image.PE) }),
			End:   func(s symbol.Symbol) uint64 { return endOfExport(image, unwind(), s) },
		})
	trouble.more, table.Trouble = table.Trouble, []func() []error{trouble.list}
	return table
}

func hasPEDWARF(file *pe.File) bool { return file.Section(".debug_info") != nil }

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
