package symbol

import (
	"bytes"
	"cmp"
	stdelf "debug/elf"
	"slices"
	"sort"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/format/span"
)

// This file finds an ELF symbol by address: by a scan for the first questions, and then by sorting the table.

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
