package value

import (
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/symbol"
)

// maxVirtualFunctions bounds the entries of a virtual table that are asked for their class.
const maxVirtualFunctions = 64

// Dynamic returns the whole C++ object that this one is a base of, as its virtual table tells. If there
// is no other, or the table's class has no such base at this address, it returns the value itself.
func (v Value) Dynamic() Value {
	if v.Kind != debuginfo.Struct || !v.inMemory() {
		return v
	}
	f, word := v.frame, uint64(v.frame.arch.PointerSize)
	table, _ := f.snap.Uint(v.address, int(word))
	class := f.tables.Get(table, f.classOfTable)
	if class == nil || class.Tag == v.Tag {
		return v
	}
	// The Itanium ABI keeps the way to the whole object two words before the functions.
	toTop, _ := f.snap.Uint(table-2*word, int(word))
	budget := maxSearched
	if whole := f.At(f.arch.Wrap(v.address+toTop), class); whole.hasBase(v, &budget) {
		return whole
	}
	return v
}

func (v Value) hasBase(base Value, budget *int) bool {
	for _, m := range membersOf(v.Complete()) {
		if *budget--; !m.Base || *budget < 0 {
			continue
		}
		if part := v.Member(m); part.inMemory() && part.address == base.address && part.Tag == base.Tag || part.hasBase(base, budget) {
			return true
		}
	}
	return false
}

// classOfTable returns the class whose objects have some pointer to a virtual table, or nil.
func (p *Process) classOfTable(table uint64) *debuginfo.Type {
	m := p.snap.ModuleAt(table)
	if m == nil {
		return nil
	}
	// A class that has virtual bases but no virtual function points at the end of its table.
	symbols := m.Image().Symbols()
	s, ok := symbols.At(table - 1 - m.Bias)
	if !ok || !strings.HasPrefix(s.Name, "_ZTV") {
		return nil
	}
	name := strings.TrimPrefix(symbol.Demangle(s.Name), "vtable for ")
	if class := p.classOfMethods(m, name, table, s.Address+s.Size+m.Bias); class != nil {
		return class.Complete()
	}
	if strings.Contains(name, "(anonymous namespace)") {
		return nil // each source file may have one of that name
	}
	return symbols.Type(name)
}

// classOfMethods takes a class from the `this` of a method in its table, which saves searching for it by name.
func (p *Process) classOfMethods(m *module.Module, name string, from, to uint64) *debuginfo.Type {
	word := uint64(p.arch.PointerSize)
	for at := from; at < min(to, from+maxVirtualFunctions*word); at += word {
		method, _ := p.snap.Uint(at, int(word))
		if p.snap.ModuleAt(method) != m || !strings.HasPrefix(p.functionAt(method), name+"::") {
			continue
		}
		scope := m.Image().Symbols().Scope(p.arch.PlaceOf(method).Address-m.Bias, debuginfo.Arguments)
		if scope == nil || len(scope.Frames) == 0 {
			continue
		}
		// A linker may have folded the method into one of another class.
		arguments := scope.Frames[len(scope.Frames)-1]
		if len(arguments) > 0 && arguments[0].Name == "this" && arguments[0].Type.Kind == debuginfo.Pointer {
			if class := arguments[0].Type.Element(); sameClass(name, class.Tag) {
				return class
			}
		}
	}
	return nil
}

// sameClass compares the demangler's name for a class with the debug info's, which leaves out the function that it is in.
func sameClass(demangled, declared string) bool {
	return demangled == declared || strings.HasSuffix(demangled, "::"+declared)
}
