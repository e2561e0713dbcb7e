package symbol

import (
	"bytes"
	"cmp"
	stddwarf "debug/dwarf"
	"iter"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/parallel"
)

// All yields every symbol of the sources that can list theirs. One may come more than once.
func (t *Table) All() iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		for _, names := range t.Names {
			for s := range allOf(names) {
				if !yield(s) {
					return
				}
			}
		}
	}
}

// Demangled returns the symbols that demangle to a name.
func (t *Table) Demangled(name string) []Symbol {
	return t.byDemangled.Get(struct{}{}, func(struct{}) map[string][]Symbol {
		symbols := map[string][]Symbol{}
		for s := range t.All() {
			if demangled := DemangleExactly(s.Name); demangled != s.Name {
				symbols[demangled] = append(symbols[demangled], s)
			}
		}
		return symbols
	})[name]
}

// Declaration returns where the source defines a variable.
func (t *Table) Declaration(s Symbol) (file string, line int) {
	if !s.Data || t.DWARF == nil {
		return "", 0
	}
	e := t.statics.Get(t.DWARF, findStatics)[s.Address]
	number, _ := e.Inherited(stddwarf.AttrDeclLine).Uint()
	return e.Inherited(stddwarf.AttrDeclFile).File(), int(number)
}

// findStatics returns the variables that have a fixed address.
func findStatics(data *dwarf.Data) map[uint64]dwarf.Entry {
	found := map[uint64]dwarf.Entry{}
	for unit := range data.Units() {
		unit.Root().Walk(func(e dwarf.Entry, _ int) bool {
			if e.Tag() != stddwarf.TagVariable {
				return true
			}
			if address, ok := e.Attr(stddwarf.AttrLocation).StaticAddress(); ok {
				found[address] = e
			}
			return false
		})
	}
	return found
}

// Instance is one copy of a function's code.
type Instance struct {
	// Ranges has the entry first.
	Ranges []dwarf.Range
	// Depth counts the calls that it was inlined through: it is 0 for a function with code of its own.
	Depth int
}

// Instances returns the copies of the functions whose demangled names match, in
// order of address, those that are not inlined first. Only names that hold hint are tried.
func (t *Table) Instances(hint string, matches func(function string) bool) []Instance {
	found := t.describedInstances(hint, matches)
	described := map[uint64]bool{}
	for _, instance := range found {
		for _, r := range instance.Ranges {
			described[r.Low] = described[r.Low] || instance.Depth == 0
		}
	}
	for s := range t.All() {
		if !s.Data && !described[s.Address] && strings.Contains(s.Name, hint) && (matches(s.Name) || matches(Demangle(s.Name))) {
			found, described[s.Address] = append(found, Instance{Ranges: []dwarf.Range{{Low: s.Address, High: s.Address + s.Size}}}), true
		}
	}
	slices.SortFunc(found, func(a, b Instance) int {
		return cmp.Or(cmp.Compare(min(a.Depth, 1), min(b.Depth, 1)), cmp.Compare(a.Ranges[0].Low, b.Ranges[0].Low), cmp.Compare(a.Depth, b.Depth))
	})
	// Several units may describe one copy.
	return slices.CompactFunc(found, func(a, b Instance) bool { return a.Depth == b.Depth && a.Ranges[0] == b.Ranges[0] })
}

func (t *Table) describedInstances(hint string, matches func(string) bool) []Instance {
	return gather(t, func(code dwarf.Code) (found []Instance) {
		for call := range code.Unit.Calls() {
			if !bytes.Contains(call.Entry.Inherited(stddwarf.AttrName).Text(), []byte(hint)) {
				continue
			}
			instance, name := Instance{Ranges: call.Entry.Ranges(nil)}, t.source.nameOf(call.Entry)
			for caller := call.Caller; caller != nil; caller = caller.Caller {
				instance.Depth++
			}
			if len(instance.Ranges) > 0 && matches(t.source.readable(name, name.linkage)) {
				found = append(found, instance)
			}
		}
		return found
	})
}

// gather searches every unit that has code, on all cores.
func gather[T any](t *Table, search func(dwarf.Code) []T) []T {
	if t.DWARF == nil {
		return nil
	}
	units := t.DWARF.Code()
	found := make([][]T, len(units))
	parallel.For(len(units), func(i int) { found[i] = search(units[i]) })
	return slices.Concat(found...)
}

// LineCode is a stretch of the code that a source line became.
type LineCode struct {
	dwarf.Range
	File string
	Line int
}

// CodeOfLines returns the code of every line, from a number on, of the files that match. A line's
// code includes that of the calls which were inlined there.
func (t *Table) CodeOfLines(matches func(path string) bool, first int) []LineCode {
	found := gather(t, func(code dwarf.Code) []LineCode { return unitCode(code.Unit, matches, first) })
	if len(found) > 0 || t.Kind == DWARF {
		return found
	}
	// Other formats cannot be searched by line, so the file's functions are read through.
	var chain []Frame
	inFile := func(f Frame) bool { return f.File != "" && matches(f.File) }
	for s := range t.All() {
		if chain = t.LookupLinkage(s.Address, chain[:0]); s.Data || !slices.ContainsFunc(chain, inFile) {
			continue
		}
		for address := s.Address; address < s.Address+min(s.Size, maxFunctionSize); address++ {
			chain = t.LookupLinkage(address, chain[:0])
			for _, f := range chain {
				if f.Line >= first && inFile(f) {
					found = append(found, LineCode{dwarf.Range{Low: address, High: address + 1}, f.File, f.Line})
				}
			}
		}
	}
	return found
}

// maxFunctionSize bounds how much of one function is read through, byte by byte.
const maxFunctionSize = 1 << 20

func unitCode(unit *dwarf.Unit, matches func(path string) bool, first int) (found []LineCode) {
	lines, files := unit.Lines(), map[uint32]string{}
	for i := range lines.FileCount() {
		if path := lines.File(uint64(i)); path != "" && matches(path) {
			files[uint32(i)] = path
		}
	}
	if len(files) == 0 {
		return nil
	}
	for row, end := range lines.Rows() {
		if path, ok := files[row.File]; ok && int(row.Line) >= first && end > row.Address {
			found = append(found, LineCode{dwarf.Range{Low: row.Address, High: end}, path, int(row.Line)})
		}
	}
	for call := range unit.Calls() {
		if path, ok := files[call.File]; ok && call.Caller != nil && int(call.Line) >= first {
			for _, r := range call.Entry.Ranges(nil) {
				found = append(found, LineCode{r, path, int(call.Line)})
			}
		}
	}
	return found
}
