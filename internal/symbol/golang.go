package symbol

import (
	stdelf "debug/elf"
	"debug/gosym"
	"iter"
	"sync"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/elf"
)

// GoTable is the table of functions and lines that Go's runtime needs, and so no stripping removes.
type GoTable struct {
	load func() *gosym.Table
	// mu guards the table's caches.
	mu sync.Mutex
}

// Words of the runtime's moduledata, as from Go 1.16.
const (
	goNamesWord = 1
	goTextWord  = 22
)

// FromGo returns the table of a Go program, or nil if the file is not one.
func FromGo(file *elf.File) *GoTable {
	if file.Section(".go.buildinfo") == nil && file.Section(".gopclntab") == nil {
		return nil
	}
	return &GoTable{load: sync.OnceValue(func() *gosym.Table {
		table, err := gosym.NewTable(nil, gosym.NewLineTable(findGoTable(file)))
		if err != nil {
			return &gosym.Table{}
		}
		return table
	})}
}

// findGoTable returns the table and the address that its offsets count from. With
// cgo that is not the start of .text, so both come from the runtime's moduledata.
func findGoTable(file *elf.File) (table []byte, text uint64) {
	for _, name := range []string{".go.module", ".noptrdata"} {
		words := loadedWords(file, file.Section(name))
		for i := 0; i+goTextWord < len(words); i++ {
			// The record starts with two pointers: to the table's header, and to the names just after it.
			if gap := words[i+goNamesWord] - words[i]; gap == 0 || gap > 0x100 {
				continue
			}
			header := cursor.New(file.At(words[i]), file.Order)
			if magic := header.U32(); magic>>4 == 0xfffffff && header.U16() == 0 {
				return file.At(words[i]), words[i+goTextWord]
			}
		}
	}
	// Before Go 1.16 the table holds whole addresses.
	table, _ = file.Section(".gopclntab").Data()
	if header := cursor.New(table, file.Order); header.U32() == 0xfffffffb {
		return table, 0
	}
	return nil, 0
}

// loadedWords returns a section as it is once loaded at address 0.
func loadedWords(file *elf.File, section *elf.Section) []uint64 {
	data, _ := section.Data()
	words := make([]uint64, len(data)/file.WordSize)
	c := cursor.New(data, file.Order)
	for i := range words {
		words[i] = c.Uint(file.WordSize)
	}
	for i := range file.Sections {
		if s := &file.Sections[i]; s.Type == stdelf.SHT_RELA && len(words) > 0 {
			for r := range file.Relocations(s) {
				if index := (r.Offset - section.Address) / uint64(file.WordSize); r.Symbol == 0 && index < uint64(len(words)) {
					words[index] = r.Addend
				}
			}
		}
	}
	return words
}

// Lookup implements Lines.
func (g *GoTable) Lookup(address uint64, chain []Frame) []Frame {
	g.mu.Lock()
	defer g.mu.Unlock()
	file, line, function := g.load().PCToLine(address)
	if function == nil || line <= 0 {
		return chain
	}
	return append(chain, Frame{Function: function.Name, Linkage: function.Name, File: file, Line: line})
}

func goSymbol(f *gosym.Func) Symbol {
	return Symbol{Name: f.Name, Address: f.Entry, Size: f.End - f.Entry}
}

// At implements Names.
func (g *GoTable) At(address uint64) (Symbol, bool) {
	if f := g.load().PCToFunc(address); f != nil {
		return goSymbol(f), true
	}
	return Symbol{}, false
}

// Named implements Names.
func (g *GoTable) Named(name string) []Symbol {
	if f := g.load().LookupFunc(name); f != nil {
		return []Symbol{goSymbol(f)}
	}
	return nil
}

// All yields every function.
func (g *GoTable) All() iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		for i := range g.load().Funcs {
			if !yield(goSymbol(&g.load().Funcs[i])) {
				return
			}
		}
	}
}
