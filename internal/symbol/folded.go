package symbol

import (
	stdelf "debug/elf"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/origin"
)

// A linker or a compiler may fold functions whose code is the same into one copy. Each keeps
// its symbol, but the debug info describes that copy as only one of them.

// Caller is the call that led to a frame. The zero value stands for one that is not known.
type Caller struct {
	Table  *Table
	Return uint64
}

// LookupUnfolded is Lookup, with the outermost frame passed through Unfold.
func (t *Table) LookupUnfolded(address uint64, caller Caller) []Frame {
	chain := t.Lookup(address, nil)
	if last := len(chain) - 1; last >= 0 {
		chain[last] = t.Unfold(address, chain[last], caller)
	}
	return chain
}

// Unfold takes the outermost frame at an address. If other functions share its code, it returns
// the one that the caller's debug info names, or else the same frame with the others as its caveat.
// It passes over functions that are all a library's, and the forms of one template or constructor.
func (t *Table) Unfold(address uint64, described Frame, caller Caller) Frame {
	start, linkages := t.sharingCode(address, described.Linkage)
	if len(linkages) < 2 {
		return described
	}
	// DWARF and the demangler may spell one name in two ways.
	spellings := []string{definition(described.Function), definition(t.demangle(described.Linkage))}
	seen := map[string]bool{spellings[0]: true, spellings[1]: true}
	var others []string
	anyOwn := isOwn(described)
	for _, linkage := range linkages {
		function := t.demangle(linkage)
		if source := definition(function); !seen[source] && !strings.Contains(function, "thunk to ") {
			seen[source], others = true, append(others, function)
			anyOwn = anyOwn || isOwn(Frame{Function: function, Linkage: linkage})
		}
	}
	if len(others) == 0 || !anyOwn {
		return described
	}
	switch called := t.calledBy(caller, start, linkages); {
	case called == "":
		slices.Sort(others)
		described.Caveat = &names.Caveat{SameCode: others}
	case !slices.Contains(spellings, definition(t.demangle(called))):
		described.Caveat = &names.Caveat{FoldedInto: described.Function}
		described.Function, described.Linkage = t.demangle(called), called
	}
	return described
}

// definition is the same for functions that come from the same lines of source: the forms of a template, but not overloads.
func definition(function string) string {
	name, _, _ := strings.Cut(names.WithoutParameters(function), "operator")
	if strings.Contains(name, "<") {
		return names.Bare(function)
	}
	return function
}

// symbolOf returns the linkage name of the function at an address, given its name in the source.
func (t *Table) symbolOf(address uint64, name string) (string, bool) {
	s, ok := t.At(address)
	if ok && !strings.Contains(s.Name, name) {
		_, linkages := t.sharingCode(address, s.Name)
		if i := slices.IndexFunc(linkages, func(linkage string) bool { return strings.Contains(linkage, name) }); i >= 0 {
			return linkages[i], true
		}
	}
	return s.Name, ok
}

func isOwn(f Frame) bool {
	return origin.Of(origin.Code{Function: f.Function, Linkage: f.Linkage, File: f.File}) == origin.Own
}

// calledBy returns which of the functions that start at an address a call site proves to be running, or "".
func (t *Table) calledBy(caller Caller, start uint64, linkages []string) string {
	if caller.Table == nil {
		return ""
	}
	site, ok := caller.Table.CallSite(caller.Return)
	// rustc merges functions before it describes the calls of them, so those all name the one that it kept.
	if !ok || site.Entry.Unit().Language() == languageRust || caller.Table.isFolded(caller.Return-1) {
		return ""
	}
	// By way of a tail call, one of them may have led to another.
	if tailCalls, _ := t.TailCalls(start); len(tailCalls) > 0 || caller.Table == t && site.HasTarget && site.Target != start {
		return ""
	}
	matching := slices.DeleteFunc(slices.Clone(linkages), func(linkage string) bool {
		// GCC gives no linkage name for a C++ function that only its own file can call.
		return withoutClone(linkage) != site.Callee && !strings.HasSuffix("::"+names.Bare(t.demangle(linkage)), "::"+site.Callee)
	})
	if len(matching) == 0 || !t.areOneFunction(matching) {
		return ""
	}
	return matching[0]
}

const languageRust = 0x1c // DW_LANG_Rust

// isFolded reports whether the code at an address is several functions'. Its call sites are then those of only one.
func (t *Table) isFolded(address uint64) bool {
	s, _ := t.At(address)
	_, linkages := t.sharingCode(address, s.Name)
	return !t.areOneFunction(linkages)
}

// areOneFunction is true of a function's clones, and of the forms of a constructor.
func (t *Table) areOneFunction(linkages []string) bool {
	return !slices.ContainsFunc(linkages, func(other string) bool { return t.demangle(other) != t.demangle(linkages[0]) })
}

// sharingCode returns the start of a function that covers an address, and the linkage names of all that have its code.
func (t *Table) sharingCode(address uint64, linkage string) (start uint64, linkages []string) {
	for _, lines := range t.Lines {
		if source, ok := lines.(*pdbSource); ok {
			if s, ok := source.At(address); ok {
				return s.Address, slices.Collect(source.file.PublicsAt(uint32(s.Address)))
			}
			return 0, nil
		}
	}
	for table := range t.elfTables() {
		for _, s := range table.coinciding(address) {
			if name := string(table.name(s)); isMangled(name) || !mayBeAlias(s, table.table.Name(s)) {
				start, linkages = table.address(s), append(linkages, name)
			}
		}
		break
	}
	if !isMangled(linkage) && !slices.ContainsFunc(linkages, func(name string) bool { return withoutClone(name) == withoutClone(linkage) }) {
		return 0, nil
	}
	return start, linkages
}

// mayBeAlias knows the ways in which C gives one function a second name: a weak symbol, a reserved name, or a version.
func mayBeAlias(s elf.Symbol, name []byte) bool {
	return s.Type != stdelf.STT_FUNC || s.Binding == stdelf.STB_WEAK || len(name) == 0 || name[0] == '_' || slices.Contains(name, '@')
}
