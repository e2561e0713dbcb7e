package module

import (
	stdelf "debug/elf"
	"sync"

	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/format/span"
	"github.com/backtrail/backtrail/internal/symbol"
)

// readSymbols gathers the sources of names and lines. Each reads its data on first use.
func (e *elfImage) readSymbols() *symbol.Table {
	table, trouble := &symbol.Table{Kind: symbol.None}, &problems{owner: e.Path}
	debug, refusal := e.debug()
	trouble.add(refusal)
	e.addSymbolTables(table, elfOf(debug), trouble)
	if debug != nil && debug.HasDWARF() {
		if _, crc, ok := e.parsed.DebugLink(); ok && debug != e.Image {
			elfOf(debug).ExpectCRC(crc)
		}
		e.index = openIndex(debug)
		config := e.dwarfConfig(debug, trouble)
		config.Live = liveCode(e.parsed, table)
		table.AddDWARF(dwarf.New(config))
		e.index.addTo(table)
		table.Kind = symbol.DWARF
	}
	if golang := symbol.FromGo(e.parsed); golang != nil {
		table.Lines, table.Names = append(table.Lines, golang), append(table.Names, golang)
		if table.Kind != symbol.DWARF {
			table.Kind = symbol.Go
		}
	}
	table.Names = append(table.Names, e.stubNames())
	trouble.more, table.Trouble = table.Trouble, []func() []error{trouble.list}
	return table
}

// dwarfConfig says where the DWARF is, and how to find the parts that are in other files.
func (e *elfImage) dwarfConfig(debug *Image, trouble *problems) dwarf.Config {
	sections := func(file *Image) dwarf.Sections { return trouble.sections(elfOf(file)) }
	return dwarf.Config{
		Sections: e.index.sections("", sections(debug)),
		Order:    elfOf(debug).Order,
		Supplement: func() (dwarf.Sections, error) {
			supplement, err := e.finder.Supplement(e.Image, debug)
			if err != nil {
				return nil, err
			}
			e.index.supplement = supplement.Path
			return e.index.sections(supplementPrefix, sections(supplement)), nil
		},
		HasSupplement: debug.Links().Supplement != "",
		Package: func() dwarf.Sections {
			if file := e.finder.Package(e.Image, debug); file != nil {
				return sections(file)
			}
			return nil
		},
		Split: func(name, dir string, accept func(dwarf.Sections) bool) error {
			return e.finder.Split(e.Image, name, dir, func(file *Image) bool { return accept(sections(file)) })
		},
	}
}

func (e *elfImage) addSymbolTables(table *symbol.Table, debug *elf.File, trouble *problems) {
	add := func(file *elf.File, kind stdelf.SectionType) {
		if names := symbol.FromSymtab(file, kind, e.tableExtent); names.HasFunctions() {
			table.Kind, table.Names = symbol.Symtab, append(table.Names, names)
		}
	}
	if debug != nil && debug != e.parsed {
		add(debug, stdelf.SHT_SYMTAB)
	}
	if len(table.Names) == 0 {
		add(e.parsed, stdelf.SHT_SYMTAB)
	}
	full := len(table.Names) > 0
	add(e.parsed, stdelf.SHT_DYNSYM)
	if !full && e.parsed.Section(".gnu_debugdata") != nil {
		table.Kind, table.Names = symbol.Symtab, append(table.Names, symbol.Lazy(sync.OnceValue(func() symbol.Names {
			mini, err := e.parsed.MiniDebugInfo()
			if trouble.add(err); mini == nil {
				return symbol.List(nil)
			}
			return symbol.FromSymtab(mini, stdelf.SHT_SYMTAB, e.tableExtent)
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
