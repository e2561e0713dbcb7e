package symbol

import (
	"bytes"
	"cmp"
	stdelf "debug/elf"
	"iter"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/format/span"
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

// scanResult is what the symbols around an address tell of it.
type scanResult struct {
	// best has no size if no symbol with one covers the address.
	best Symbol
	// covering has all that do.
	covering []span.Span
}

// symbolLayout holds indexes in the table.
type symbolLayout struct {
	sized span.Map
	// shared has the symbols with a size that start where another does.
	shared []span.Span
	// starts has the functions without a size, each up to the end of its section; of aliases, the best is last.
	starts []span.Span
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

func (n *ELFNames) sort() *symbolLayout {
	layout := &symbolLayout{}
	sized := make([]span.Span, 0, n.table.Len())
	for i := range n.table.Len() {
		switch s := n.table.At(i); {
		case !n.defines(s):
		case n.address(s)+s.Size > n.address(s):
			sized = append(sized, span.Span{Low: n.address(s), High: n.address(s) + s.Size, Owner: uint64(i)})
		case !n.isData(s):
			layout.starts = append(layout.starts, span.Span{Low: n.address(s), High: n.codeEnd(s), Owner: uint64(i)})
		}
	}
	sized = span.Sorted(sized)
	layout.shared = sharingStarts(sized)
	layout.sized = span.NewMap(sized, func(a, b span.Span) bool { return n.compare(a, b) < 0 })
	slices.SortFunc(layout.starts, func(a, b span.Span) int { return -n.compare(a, b) })
	return layout
}

// compare puts first the innermost of two symbols and, of aliases, the one that
// programmers use: malloc before __libc_malloc, and raise before gsignal.
func (n *ELFNames) compare(a, b span.Span) int {
	if order := cmp.Or(cmp.Compare(b.Low, a.Low), cmp.Compare(a.High, b.High)); order != 0 {
		return order
	}
	x, y := n.drawbacks(a.Owner), n.drawbacks(b.Owner)
	return slices.Compare(x[:], y[:])
}

func (n *ELFNames) drawbacks(index uint64) [7]int {
	s := n.table.At(int(index))
	name, version, versioned := bytes.Cut(n.table.Name(s), []byte("@"))
	count := func(drawback bool) int {
		if drawback {
			return 1
		}
		return 0
	}
	return [...]int{
		count(s.Type == stdelf.STT_NOTYPE), count(versioned && !bytes.HasPrefix(version, []byte("@"))),
		count(s.Binding == stdelf.STB_LOCAL), len(name) - len(bytes.TrimLeft(name, "_")),
		count(s.Binding == stdelf.STB_WEAK), len(name), int(index),
	}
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

// impliedSize bounds a function that assembly code gave no size: by the next
// symbol, and by the unwind tables, which know of functions that have no symbol.
func (n *ELFNames) impliedSize(s elf.Symbol) uint64 {
	layout, start, end := n.layout(), n.address(s), n.codeEnd(s)
	for _, spans := range [][]span.Span{layout.starts, layout.sized} {
		if next := sort.Search(len(spans), func(i int) bool { return spans[i].Low > start }); next < len(spans) {
			end = min(end, spans[next].Low)
		}
	}
	if end <= start {
		return 0
	}
	if _, high, ok := n.extent(start); ok {
		return min(end, high) - start
	}
	if n.partial {
		return 1
	}
	return end - start
}

// At implements Names.
func (n *ELFNames) At(address uint64) (Symbol, bool) {
	if n.scans.Load() < scansBeforeSort {
		if found := n.scanned.Get(address, n.scan); found.best.Size > 0 {
			return found.best, true
		}
	}
	layout := n.layout()
	s, ok := layout.sized.Find(address)
	if !ok {
		after := sort.Search(len(layout.starts), func(i int) bool { return layout.starts[i].Low > address })
		if after == 0 {
			return Symbol{}, false
		}
		// A label inside a function ends with it.
		s = layout.starts[after-1]
		if _, inside := layout.sized.Find(s.Low); inside {
			return Symbol{}, false
		}
		if low, _, ok := n.extent(address); ok && low > s.Low {
			return Symbol{}, false
		}
	}
	found := n.symbol(int(s.Owner))
	if address-found.Address >= found.Size {
		return Symbol{}, false
	}
	return n.withSource(int(s.Owner), found), true
}

// scan finds the symbols with a size that cover an address, without sorting the table.
func (n *ELFNames) scan(address uint64) (found scanResult) {
	n.scans.Add(1)
	for i := range n.pages().Around(address) {
		s := n.table.At(i)
		this := span.Span{Low: n.address(s), High: n.address(s) + s.Size, Owner: uint64(i)}
		if this.Low <= address && address < this.High && n.defines(s) {
			found.covering = append(found.covering, this)
		}
	}
	if len(found.covering) > 0 {
		best := int(slices.MinFunc(found.covering, n.compare).Owner)
		found.best = n.withSource(best, n.symbol(best))
	}
	return found
}

// coinciding returns the symbols that have the bounds of the one at an address, if there are several.
func (n *ELFNames) coinciding(address uint64) (symbols []elf.Symbol) {
	var candidates []span.Span
	if n.scans.Load() < scansBeforeSort {
		candidates = n.scanned.Get(address, n.scan).covering
	} else {
		shared := n.layout().shared
		end := sort.Search(len(shared), func(i int) bool { return shared[i].Low > address })
		first := sort.Search(end, func(i int) bool { return shared[i].Low == shared[end-1].Low })
		candidates = shared[first:end]
	}
	if len(candidates) < 2 || !slices.ContainsFunc(candidates, func(s span.Span) bool { return address < s.High }) {
		return nil
	}
	best, _ := n.At(address)
	for _, s := range candidates {
		if s.Low == best.Address && s.High-s.Low == best.Size {
			symbols = append(symbols, n.table.At(int(s.Owner)))
		}
	}
	return symbols
}

// sharingStarts returns those of some sorted spans that start where another does.
func sharingStarts(spans []span.Span) (shared []span.Span) {
	for i, s := range spans {
		if i > 0 && spans[i-1].Low == s.Low || i+1 < len(spans) && spans[i+1].Low == s.Low {
			shared = append(shared, s)
		}
	}
	return shared
}

// withSource adds the name of the STT_FILE symbol that heads a local symbol, or all of them.
func (n *ELFNames) withSource(index int, found Symbol) Symbol {
	files := n.pages().Files
	if file, _ := slices.BinarySearch(files, index); file > 0 && (found.Local || len(files) == 1 && files[0] == 1) {
		found.Source = string(n.table.Name(n.table.At(files[file-1])))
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
