package elf

import (
	"bytes"
	"debug/elf"
	"iter"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// SymbolTable is a .symtab or .dynsym section. Its zero value is empty.
type SymbolTable struct {
	entries, names []byte
	order          cursor.Order
	wordSize       int
	// sections is set in an object file, whose values count from a section, and
	// extended holds the indexes that are too large for a symbol.
	sections []Section
	extended []byte
}

// Symbol is one entry of a symbol table.
type Symbol struct {
	// NameOffset is for SymbolTable.Name, which most symbols never need.
	NameOffset  uint32
	Value, Size uint64
	Type        elf.SymType
	Binding     elf.SymBind
	Section     elf.SectionIndex
}

// Symbols returns the table of a type, SHT_SYMTAB or SHT_DYNSYM.
func (f *File) Symbols(kind elf.SectionType) SymbolTable {
	for i := range f.Sections {
		if s := &f.Sections[i]; s.Type == kind && uint64(s.Link) < uint64(len(f.Sections)) {
			names := &f.Sections[s.Link]
			table := SymbolTable{entries: f.Range(s.Offset, s.Size), names: f.Range(names.Offset, names.Size), order: f.Order, wordSize: f.WordSize}
			if f.Type == elf.ET_REL {
				table.sections = f.Sections
				table.extended, _ = f.Section(".symtab_shndx").Data()
			}
			return table
		}
	}
	if kind == elf.SHT_DYNSYM && len(f.Sections) == 0 {
		return f.dynamicSymbols()
	}
	return SymbolTable{}
}

func (t *SymbolTable) entrySize() int { return 8 + 2*t.wordSize }

// Len returns the number of symbols.
func (t *SymbolTable) Len() int { return len(t.entries) / t.entrySize() }

// At returns a symbol by its index.
func (t *SymbolTable) At(index int) Symbol {
	c := cursor.At(t.entries, t.order, uint64(index)*uint64(t.entrySize()))
	s := Symbol{NameOffset: c.U32()}
	if t.wordSize == 4 {
		s.Value, s.Size = uint64(c.U32()), uint64(c.U32())
	}
	info := c.U8()
	c.Skip(1)
	s.Type, s.Binding, s.Section = elf.ST_TYPE(info), elf.ST_BIND(info), elf.SectionIndex(c.U16())
	if t.wordSize == 8 {
		s.Value, s.Size = c.U64(), c.U64()
	}
	section := uint64(s.Section)
	if s.Section == elf.SHN_XINDEX {
		extended := cursor.At(t.extended, t.order, 4*uint64(index))
		section = uint64(extended.U32())
	}
	if (s.Section < elf.SHN_LORESERVE || s.Section == elf.SHN_XINDEX) && section < uint64(len(t.sections)) {
		s.Value += t.sections[section].Address
	}
	return s
}

// Name returns a symbol's name.
func (t *SymbolTable) Name(s Symbol) []byte { return cursor.StringAt(t.names, uint64(s.NameOffset)) }

// WithPrefix yields the index of each symbol whose name starts with some text.
func (t *SymbolTable) WithPrefix(prefix string) iter.Seq[int] {
	return func(yield func(int) bool) {
		// Most tables lack the name, and one pass in order is far quicker than a jump to each.
		if !bytes.Contains(t.names, []byte(prefix)) {
			return
		}
		for i, c := 0, cursor.New(t.entries, t.order); c.Left() >= t.entrySize(); i++ {
			name := t.names[min(uint64(c.U32()), uint64(len(t.names))):]
			if len(name) >= len(prefix) && string(name[:len(prefix)]) == prefix && !yield(i) {
				return
			}
			c.Skip(uint64(t.entrySize() - 4))
		}
	}
}
