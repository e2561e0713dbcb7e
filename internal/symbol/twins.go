package symbol

import (
	"slices"
	"sort"
	"strings"

	"github.com/backtrail/backtrail/internal/format/span"
	"github.com/backtrail/backtrail/internal/names"
)

// Twins returns the other functions whose code is that of the outermost frame at an address. A linker that folds
// identical functions keeps the debug info of only one, so any of them may be the one that ran.
func (t *Table) Twins(address uint64, outermost Frame) (twins []string) {
	linkages := t.sharingCode(address, outermost.Linkage)
	if len(linkages) < 2 {
		return nil
	}
	// The forms of one constructor, or of one template, are all the same lines of source.
	seen := map[string]bool{names.Bare(outermost.Function): true, names.Bare(t.demangle(outermost.Linkage)): true}
	for _, linkage := range linkages {
		function := t.demangle(linkage)
		if bare := names.Bare(function); !seen[bare] && !strings.Contains(function, "thunk to ") {
			seen[bare], twins = true, append(twins, function)
		}
	}
	slices.Sort(twins)
	return twins
}

// sharingCode returns the linkage names of all the functions that cover an address.
func (t *Table) sharingCode(address uint64, linkage string) []string {
	for _, lines := range t.Lines {
		if source, ok := lines.(*pdbSource); ok {
			return source.sharingCode(address)
		}
	}
	// One function of C's often has several names.
	if !isMangled(linkage) {
		return nil
	}
	for table := range t.elfTables() {
		return table.sharingCode(address)
	}
	return nil
}

func (n *ELFNames) sharingCode(address uint64) (linkages []string) {
	s, ok := n.At(address)
	if !ok {
		return nil
	}
	add := func(index int) {
		if other := n.table.At(index); n.address(other) == s.Address && other.Size == s.Size && n.defines(other) {
			linkages = append(linkages, string(n.name(other)))
		}
	}
	if n.scans.Load() < scansBeforeSort {
		for index := range n.table.Around(address) {
			add(index)
		}
	} else {
		shared := n.layout().shared
		for i := sort.Search(len(shared), func(i int) bool { return shared[i].Low >= s.Address }); i < len(shared) && shared[i].Low == s.Address; i++ {
			add(int(shared[i].Owner))
		}
	}
	return slices.DeleteFunc(linkages, func(name string) bool { return !isMangled(name) })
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

func (p *pdbSource) sharingCode(address uint64) []string {
	s, ok := p.At(address)
	if !ok {
		return nil
	}
	return slices.Collect(p.file.PublicsAt(uint32(s.Address)))
}
