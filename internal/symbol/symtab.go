package symbol

import (
	"bytes"
	stdelf "debug/elf"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/parallel"
)

// Extent returns the bounds that unwind tables give the function around an address.
type Extent func(address uint64) (start, end uint64, ok bool)

// ELFNames is an ELF file's SHT_SYMTAB or SHT_DYNSYM. It is sorted once it has been asked often.
type ELFNames struct {
	file   *elf.File
	table  elf.SymbolTable
	extent Extent
	// partial is set if functions may be missing, so that the next symbol is no bound for one without a size.
	partial bool
	// hasModes is set if the lowest bit of a function's address gives its instruction set, in either byte order.
	hasModes bool

	layout func() *symbolLayout
	byName func() map[string][]int
	pages  func() *elf.SymbolPages
	// searches and scans count the questions by name and by address that were answered without those.
	searches, scans atomic.Int32
	scanned         parallel.Memo[uint64, scanResult]
}

// About so many plain searches by name cost as much as making a map, and so many scans for an address as sorting.
const searchesBeforeMap, scansBeforeSort = 8, 256

// FromSymtab returns the functions and variables in a table. extent may be nil.
func FromSymtab(file *elf.File, kind stdelf.SectionType, extent Extent) *ELFNames {
	if extent == nil {
		extent = func(uint64) (uint64, uint64, bool) { return 0, 0, false }
	}
	n := &ELFNames{file: file, table: file.Symbols(kind), extent: extent, partial: kind == stdelf.SHT_DYNSYM}
	n.hasModes = slices.ContainsFunc(cpus.All, func(arch *cpu.Arch) bool { return arch.ELF.Machine == file.Machine && arch.HasModes() })
	n.layout, n.byName, n.pages = sync.OnceValue(n.sort), sync.OnceValue(n.mapNames), sync.OnceValue(n.table.Pages)
	return n
}

// HasFunctions reports whether the table defines any function.
func (n *ELFNames) HasFunctions() bool {
	for i := range n.table.Len() {
		if s := n.table.At(i); n.defines(s) && !n.isData(s) {
			return true
		}
	}
	return false
}

// defines reports whether a symbol names a place in the image.
func (n *ELFNames) defines(s elf.Symbol) bool {
	if s.Section == stdelf.SHN_UNDEF || s.Section == stdelf.SHN_COMMON || s.NameOffset == 0 {
		return false
	}
	if s.Type == stdelf.STT_NOTYPE {
		// $a, $t, $d and $x only mark kinds of contents; .L labels and annobin's notes are not names either.
		name := n.table.Name(s)
		return s.Section != stdelf.SHN_ABS && len(name) > 0 && name[0] != '$' && name[0] != '.'
	}
	return s.Type == stdelf.STT_FUNC || s.Type == stdelf.STT_OBJECT || s.Type == stdelf.STT_GNU_IFUNC
}

func (n *ELFNames) isData(s elf.Symbol) bool {
	return s.Type == stdelf.STT_OBJECT || s.Type == stdelf.STT_NOTYPE && n.codeEnd(s) == 0
}

// codeEnd returns the end of the code that a symbol is in, or 0.
func (n *ELFNames) codeEnd(s elf.Symbol) uint64 {
	if int(s.Section) < len(n.file.Sections) {
		if section := &n.file.Sections[s.Section]; section.IsCode() && s.Value-section.Address < section.Size {
			return section.Address + section.Size
		}
		return 0
	}
	for _, segment := range n.file.Segments {
		if segment.Flags&stdelf.PF_X != 0 && s.Value-segment.Address < segment.MemorySize {
			return segment.Address + segment.MemorySize
		}
	}
	return 0
}

func (n *ELFNames) address(s elf.Symbol) uint64 {
	if n.hasModes && (s.Type == stdelf.STT_FUNC || s.Type == stdelf.STT_GNU_IFUNC) {
		return s.Value &^ 1
	}
	return s.Value
}

// name leaves out the version that .symtab may give, as in memcpy@@GLIBC_2.14.
func (n *ELFNames) name(s elf.Symbol) []byte {
	name := n.table.Name(s)
	if at := bytes.IndexByte(name, '@'); at > 0 {
		return name[:at]
	}
	return name
}

func (n *ELFNames) symbol(index int) Symbol {
	s := n.table.At(index)
	found := Symbol{
		Name: string(n.name(s)), Address: n.address(s), Size: s.Size,
		Data: n.isData(s), Mode: cpu.Mode(s.Value - n.address(s)), Local: s.Binding == stdelf.STB_LOCAL,
	}
	if found.Size == 0 && !found.Data {
		found.Size = n.impliedSize(s)
	}
	return found
}

// Named implements Names.
func (n *ELFNames) Named(name string) []Symbol {
	var found []Symbol
	if n.searches.Load() >= searchesBeforeMap {
		for _, index := range n.byName()[name] {
			found = append(found, n.symbol(index))
		}
		return found
	}
	n.searches.Add(1)
	for index := range n.table.WithPrefix(name) {
		if s := n.table.At(index); string(n.name(s)) == name && n.defines(s) {
			found = append(found, n.symbol(index))
		}
	}
	return found
}

func (n *ELFNames) mapNames() map[string][]int {
	indexes := make(map[string][]int, n.table.Len())
	for i := range n.table.Len() {
		if s := n.table.At(i); n.defines(s) {
			name := string(n.name(s))
			indexes[name] = append(indexes[name], i)
		}
	}
	return indexes
}

// All yields every symbol.
func (n *ELFNames) All() iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		for i := range n.table.Len() {
			if n.defines(n.table.At(i)) && !yield(n.symbol(i)) {
				return
			}
		}
	}
}
