package module

import (
	stdelf "debug/elf"
	"sync"

	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/format/span"
	"github.com/backtrail/backtrail/internal/symbol"
)

// elfSymbols gathers an image's sources of names and lines. Each reads its data on first use.
func (f *Finder) elfSymbols(image *Image, debug debugFile) *symbol.Table {
	table := &symbol.Table{Kind: symbol.None}
	trouble := &problems{owner: image.Path}
	trouble.add(debug.refusal)
	addSymbolTables(table, image, debug.ELF, trouble)
	if hasDWARF(debug.ELF) {
		if _, crc, ok := image.ELF.DebugLink(); ok && debug.ELF != image.ELF {
			debug.ELF.ExpectCRC(crc)
		}
		stored := f.openIndex(debug.image)
		config := f.dwarfConfig(image, debug.image, stored, trouble)
		config.Live = liveCode(image.ELF, table)
		table.AddDWARF(dwarf.New(config))
		stored.addTo(table)
		table.Kind = symbol.DWARF
	}
	if golang := symbol.FromGo(image.ELF); golang != nil {
		table.Lines, table.Names = append(table.Lines, golang), append(table.Names, golang)
		if table.Kind != symbol.DWARF {
			table.Kind = symbol.Go
		}
	}
	table.Names = append(table.Names, symbol.Lazy(sync.OnceValue(func() symbol.Names { return symbol.FromPLT(image.ELF) })))
	trouble.more, table.Trouble = table.Trouble, []func() []error{trouble.list}
	return table
}

func hasDWARF(file *elf.File) bool { return file != nil && file.Section(".debug_info") != nil }

func addSymbolTables(table *symbol.Table, image *Image, debug *elf.File, trouble *problems) {
	add := func(file *elf.File, kind stdelf.SectionType) {
		if names := symbol.FromSymtab(file, kind, image.tableExtent); names.HasFunctions() {
			table.Kind, table.Names = symbol.Symtab, append(table.Names, names)
		}
	}
	if debug != nil && debug != image.ELF {
		add(debug, stdelf.SHT_SYMTAB)
	}
	if len(table.Names) == 0 {
		add(image.ELF, stdelf.SHT_SYMTAB)
	}
	full := len(table.Names) > 0
	add(image.ELF, stdelf.SHT_DYNSYM)
	if !full && image.ELF.Section(".gnu_debugdata") != nil {
		table.Kind, table.Names = symbol.Symtab, append(table.Names, symbol.Lazy(sync.OnceValue(func() symbol.Names {
			mini, err := image.ELF.MiniDebugInfo()
			if trouble.add(err); mini == nil {
				return symbol.List(nil)
			}
			return symbol.FromSymtab(mini, stdelf.SHT_SYMTAB, image.tableExtent)
		})))
	}
}

// liveCode returns the test for ranges that the linker kept. It moves the others to
// address 0, where firmware also has real code: there, the symbols must bear a range out.
func liveCode(file *elf.File, table *symbol.Table) func(dwarf.Range) bool {
	var spans []span.Span
	for i := range file.Sections {
		if s := &file.Sections[i]; s.IsCode() && s.Address+s.Size > s.Address {
			spans = append(spans, span.Span{Low: s.Address, High: s.Address + s.Size})
		}
	}
	for _, s := range file.Segments {
		if len(file.Sections) == 0 && s.Type == stdelf.PT_LOAD && s.Flags&stdelf.PF_X != 0 && s.Address+s.MemorySize > s.Address {
			spans = append(spans, span.Span{Low: s.Address, High: s.Address + s.MemorySize})
		}
	}
	code := span.NewMap(spans, span.Lowest)
	return func(r dwarf.Range) bool {
		if _, ok := code.Find(r.Low); !ok || r.Low > 1 {
			return ok
		}
		first, named := table.At(r.Low)
		last, _ := table.At(r.High - 1)
		return named && !first.Data && (last.Address+last.Size == r.High || r.High-r.Low == 1)
	}
}

// tableExtent is Extent without the symbols, which use it to bound those that have no size.
func (m *Image) tableExtent(address uint64) (start, end uint64, ok bool) {
	for _, load := range m.tables {
		if table := load(); table != nil {
			if start, end, ok = table.Extent(address); ok {
				return start, end, true
			}
		}
	}
	return 0, 0, false
}
