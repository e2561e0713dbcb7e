package expr

import (
	"slices"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/value"
)

var (
	// unknownType is that of a variable which only a symbol table knows of.
	unknownType  = &debuginfo.Type{Name: "<no debug info>"}
	functionType = &debuginfo.Type{Kind: debuginfo.Function, Name: "void ()", Tag: "void ()"}
)

// valueOf reads a variable or a constant, wherever it is defined.
func (e *evaluator) valueOf(f found) value.Value {
	linkages := mangle(debuginfo.SplitName(f.Name))
	if f.Linkage != "" {
		linkages = []string{f.Linkage}
	}
	if wasDiscarded(f) {
		f.Location = nil
	} else if len(f.Location) == 0 {
		f = e.define(f, linkages)
	}
	// The linker gives the program a copy of each library variable that it uses, and the library then uses that too.
	if i := slices.IndexFunc(e.snap.Modules, func(m *module.Module) bool { return m.Main }); i >= 0 && f.External && !f.module.Main {
		if s, copied := e.snap.Modules[i].Image().Symbols().Exported(linkages[0]); copied && s.Data && exports(f.module, linkages[0]) {
			f.module, f.Location, f.Unit = e.snap.Modules[i], e.at(s.Address), nil
		}
	}
	return e.stack.Global(f.module, &f.Declared)
}

func exports(m *module.Module, linkage string) bool {
	_, ok := m.Image().Symbols().Exported(linkage)
	return ok
}

// wasDiscarded reports whether the linker left a thread-local out. It then has the offset of some other one, and no symbol.
func wasDiscarded(f found) bool {
	return f.Linkage != "" && dwarfexpr.IsThreadLocal(f.Location) && f.module.Image().Format == module.ELF &&
		len(f.module.Image().Symbols().ThreadLocals(f.Linkage)) == 0
}

// at is the location of one of an image's addresses.
func (e *evaluator) at(address uint64) []byte {
	return dwarfexpr.Expr{}.AddrOf(e.arch.Order.AppendUint(nil, address, e.arch.PointerSize))
}

// define finds where a variable is that a file only declares, or gives no location.
func (e *evaluator) define(f found, linkages []string) found {
	modules := []*module.Module{f.module}
	if f.External {
		modules = append(modules, e.modules(linkages[0])...)
	}
	bySymbol := func() bool {
		return slices.ContainsFunc(modules, func(m *module.Module) bool {
			location, ok := e.dataSymbol(m, linkages, m == f.module)
			if ok {
				f.module, f.Location, f.Unit = m, location, nil
			}
			return ok
		})
	}
	// A symbol is the quickest to find, but a definition may tell more of the type, as of `extern int all[]`.
	if f.External && f.Type.Size > 0 && bySymbol() {
		return f
	}
	same := func(d *debuginfo.Declared) bool {
		return isObject(d) && isDefined(d) && (f.External && d.External || f.Origin != nil && d.Origin == f.Origin)
	}
	for _, m := range modules {
		if directory := m.Image().Symbols().Directory(); directory != nil {
			if kept := best(directory.Find(debuginfo.SplitName(f.Name)), m, same); len(kept) > 0 {
				return kept[0]
			}
		}
	}
	// gcc gives no location for a thread-local on AArch64. Any other static without one was optimized out.
	isThreadLocal := func(linkage string) bool { return len(f.module.Image().Symbols().ThreadLocals(linkage)) > 0 }
	if f.External || slices.ContainsFunc(linkages, isThreadLocal) {
		bySymbol()
	}
	return f
}

// dataSymbol returns the location of the one variable that has one of some names. private allows those that the module keeps to itself.
func (e *evaluator) dataSymbol(m *module.Module, linkages []string, private bool) ([]byte, bool) {
	table := m.Image().Symbols()
	for _, linkage := range linkages {
		if s, ok := onlySymbol(table.Named(linkage), private); ok && s.Data {
			return e.at(s.Address), true
		}
		if s, ok := onlySymbol(table.ThreadLocals(linkage), private); ok {
			return dwarfexpr.Expr{}.Const(int64(s.Address)).ThreadLocal(), true
		}
	}
	return nil, false
}

func onlySymbol(symbols []symbol.Symbol, private bool) (symbol.Symbol, bool) {
	if i := slices.IndexFunc(symbols, func(s symbol.Symbol) bool { return !s.Local }); i >= 0 {
		return symbols[i], true
	}
	if private && len(symbols) == 1 {
		return symbols[0], true
	}
	return symbol.Symbol{}, false
}

// mangle returns what the linker may call a variable that is in no template: the name if it is external, then if it is static.
func mangle(path debuginfo.Path) []string {
	var scopes strings.Builder
	last := strconv.Itoa(len(path.Word())) + path.Word()
	for i, part := range path[:max(len(path), 1)-1] {
		if i == 0 && part == "std" {
			scopes.WriteString("St")
		} else {
			scopes.WriteString(strconv.Itoa(len(part)) + part)
		}
	}
	switch scopes.String() {
	case "":
		return []string{path.Word(), "_ZL" + last}
	case "St":
		return []string{"_ZSt" + last}
	}
	return []string{"_ZN" + scopes.String() + last + "E", "_ZN" + scopes.String() + "L" + last + "E"}
}

// symbolNamed finds a function, or a variable that has no debug info.
func (e *evaluator) symbolNamed(m *module.Module, n *node, want wanted) []found {
	d := debuginfo.Declared{Name: n.path.String(), Type: unknownType, External: true}
	if !want(&d) {
		return nil
	}
	var ok bool
	if d.Location, ok = e.dataSymbol(m, mangle(n.path), true); ok {
		return []found{{d, m}}
	}
	if s, ok := functionNamed(m, n.path); ok && (!s.Local || m.Main || m == e.frame.Module) {
		d.Type, d.Location, d.External = functionType, e.at(s.Address|uint64(s.Mode)), false
		return []found{{d, m}}
	}
	return nil
}

// functionNamed returns a function, unless it has overloads.
func functionNamed(m *module.Module, path debuginfo.Path) (symbol.Symbol, bool) {
	table := m.Image().Symbols()
	if s, ok := onlySymbol(table.Named(path.String()), true); ok {
		return s, !s.Data
	}
	var only symbol.Symbol
	for s := range table.All() {
		// The parts that a compiler splits off a function have a suffix such as .cold.
		if s.Data || !strings.Contains(s.Name, path.Word()) || strings.Contains(s.Name, ".cold") || s.Address == only.Address {
			continue
		}
		if name := debuginfo.SplitName(names.WithoutParameters(symbol.Demangle(s.Name))); path.Abbreviates(name) && (len(name) == len(path) || m.Main) {
			if only.Name != "" {
				return symbol.Symbol{}, false
			}
			only = s
		}
	}
	return only, only.Name != ""
}
