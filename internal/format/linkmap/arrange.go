package linkmap

import (
	"cmp"
	"slices"
	"sort"
	"strings"
)

// arrange turns input sections and symbols into stretches.
func (l *listing) arrange() {
	l.rebase()
	for i := range l.symbols {
		if s := &l.symbols[i]; l.thumb && !s.Data {
			s.Address &^= 1
		}
	}
	// Of the names at one address, prefer one with a size, and then the one that programmers use.
	underscores := func(s Stretch) int { return len(s.Name) - len(strings.TrimLeft(s.Name, "_")) }
	slices.SortStableFunc(l.symbols, func(a, b Stretch) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(b.Size, a.Size), underscores(a)-underscores(b), len(a.Name)-len(b.Name))
	})
	rest := l.symbols
	for _, input := range withoutOverlays(l.inputs) {
		first := sort.Search(len(rest), func(i int) bool { return rest[i].Address >= input.Address })
		end := sort.Search(len(rest), func(i int) bool { return rest[i].Address >= input.end() })
		l.addLoose(rest[:first], input.Address)
		l.divide(input, rest[first:end])
		rest = rest[end:]
	}
	l.addLoose(rest, ^uint64(0))
}

// rebase turns a Windows program's addresses into RVAs.
func (l *listing) rebase() {
	for i := range l.symbols {
		l.symbols[i].Address -= l.Base
	}
	for _, sections := range [][]Section{l.Sections, l.inputs} {
		for i := range sections {
			sections[i].Address -= l.Base
		}
	}
}

// withoutOverlays sorts input sections. Where several share their addresses,
// nothing says which was in memory, so they become one that has no names.
func withoutOverlays(inputs []Section) []Section {
	inputs = slices.DeleteFunc(inputs, func(s Section) bool { return s.end() <= s.Address })
	slices.SortStableFunc(inputs, func(a, b Section) int { return cmp.Compare(a.Address, b.Address) })
	var apart []Section
	for _, input := range inputs {
		last := len(apart) - 1
		switch {
		case last < 0 || apart[last].end() <= input.Address:
			apart = append(apart, input)
		case input.Data:
			// Merged strings are listed at their size before merging.
		case apart[last].Data:
			apart[last].Size = input.Address - apart[last].Address
			apart = append(apart, input)
		default:
			apart[last] = Section{Name: overlay, Address: apart[last].Address, Size: max(apart[last].end(), input.end()) - apart[last].Address}
		}
	}
	return apart
}

const overlay = "<overlay>"

// addLoose adds the symbols with a size that lie outside every input section, and below a limit.
func (l *listing) addLoose(symbols []Stretch, limit uint64) {
	for _, s := range symbols {
		last := len(l.Stretches) - 1
		if s.Size == 0 || last >= 0 && s.Address-l.Stretches[last].Address < l.Stretches[last].Size {
			continue
		}
		s.Size, s.Whole = min(s.Size, limit-s.Address), true
		l.Stretches = append(l.Stretches, s)
	}
}

// divide shares an input section among its symbols, so that none reaches past it.
func (l *listing) divide(input Section, symbols []Stretch) {
	if input.Name == overlay || input.Size == 0 {
		return
	}
	own := functionOf(input.Name)
	// Linkers put their own veneers in .text.thunk and .text.__stub.
	if len(symbols) == 0 && own != "" && input.object != "<internal>" && input.object != "linker stubs" {
		symbols = []Stretch{{Name: own, Address: input.Address}}
	}
	alone := len(symbols) > 0 && symbols[len(symbols)-1].Address == input.Address
	at := input.Address
	gap := func(end uint64) {
		if at < end && input.object != "" {
			l.Stretches = append(l.Stretches, Stretch{Object: input.object, Address: at, Size: end - at, Data: input.Data})
		}
	}
	for len(symbols) > 0 {
		s, count := pickName(symbols, own)
		if symbols = symbols[count:]; s.Address < at {
			continue // a label inside a function
		}
		gap(s.Address)
		isOwn := alone && own != "" && (s.Name == own || l.Windows && s.Name == "_"+own || strings.HasPrefix(own, "_Z")) && !strings.HasPrefix(input.Name, ".text.unlikely.")
		if s.Whole = s.Size > 0 || l.complete || isOwn; s.Size == 0 && len(symbols) > 0 {
			s.Size = symbols[0].Address - s.Address
		} else if s.Size == 0 || s.Size > input.end()-s.Address {
			s.Size = input.end() - s.Address
		}
		s.Object, s.Data = cmp.Or(s.Object, input.object), s.Data || input.Data
		l.Stretches, at = append(l.Stretches, s), s.Address+s.Size
	}
	gap(input.end())
}

// pickName returns the best of the symbols at the first address, and how many there are.
func pickName(symbols []Stretch, own string) (best Stretch, count int) {
	best = symbols[0]
	for count = 1; count < len(symbols) && symbols[count].Address == best.Address; count++ {
		alias := symbols[count].Name
		if alias == own {
			alias, best.Name = best.Name, own
		}
		best.Aliases = append(best.Aliases, alias)
	}
	return best, count
}

// functionOf returns the function that -ffunction-sections named an input section after, or "".
func functionOf(section string) string {
	for _, prefix := range []string{".text.unlikely.", ".text.startup.", ".text.exit.", ".text.hot.", ".text.split.", ".text.", ".gnu.linkonce.t.", "i."} {
		name, ok := strings.CutPrefix(section+".", prefix)
		if name = strings.TrimSuffix(name, "."); ok && (name == "" || '0' <= name[0] && name[0] <= '9') {
			return ""
		} else if ok {
			return name
		}
	}
	// Microsoft's groups, such as .text$mn, have shorter names.
	if name, ok := strings.CutPrefix(section, ".text$"); ok && len(name) > 2 {
		return name
	}
	return ""
}
