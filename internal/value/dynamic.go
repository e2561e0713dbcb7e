package value

import (
	"bytes"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/msvcname"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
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
	f := v.frame
	pointer, _ := f.snap.Uint(v.address, f.arch.PointerSize)
	if f.snap.ModuleAt(pointer) == nil {
		return v
	}
	table := f.tables.Get(pointer, f.readTable)
	if table.class == nil || table.class.Tag == v.Tag {
		return v
	}
	budget := maxSearched
	if whole := f.At(f.arch.Wrap(v.address-table.offset), table.class); whole.hasBase(v, &budget) {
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

// virtualTable is what a vtable tells of the objects that point at it: their class, or nil, and where in them that pointer is.
type virtualTable struct {
	class  *debuginfo.Type
	offset uint64
}

func (p *Process) readTable(pointer uint64) virtualTable {
	m, word := p.snap.ModuleAt(pointer), p.word()
	read := func(address, size uint64) uint64 {
		n, _ := p.snap.Uint(address, int(size))
		return n
	}
	// In the Itanium ABI, the way to the whole object and a pointer to its std::type_info come before the functions.
	toTop, description := read(pointer-2*word, word), read(pointer-word, word)
	// A class that has virtual bases but no virtual function points at the end of its table.
	symbols := m.Image().Symbols()
	if s, ok := symbols.At(pointer - 1 - m.Bias); ok && strings.HasPrefix(s.Name, "_ZTV") {
		name := strings.TrimPrefix(symbol.Demangle(s.Name), "vtable for ")
		if class := p.classOfMethods(m, name, pointer, s.Address+s.Size+m.Bias); class != nil {
			return virtualTable{class.Complete(), -toTop}
		}
		return virtualTable{symbols.Type(name), -toTop}
	}
	if p.snap.ModuleAt(description) == nil {
		return virtualTable{}
	}
	// GCC puts a star before a name that is private to its file.
	mangled := "_ZTS" + strings.TrimPrefix(p.nameAt(read(description+word, word)), "*")
	if name, ok := strings.CutPrefix(symbol.Demangle(mangled), "typeinfo name for "); ok {
		return virtualTable{symbols.Type(name), -toTop}
	}
	// MSVC's description has a version, two offsets, and where the std::type_info is: from version 1 on, within the image.
	info := read(description+12, 4)
	if read(description, 4) == 1 {
		info += m.Bias
	}
	if name, ok := msvcname.TypeName(p.nameAt(info + 2*word)); ok {
		return virtualTable{symbols.Type(name), read(description+4, 4)}
	}
	return virtualTable{}
}

// nameAt reads a type's mangled name.
func (p *Process) nameAt(address uint64) string {
	const longest = 4096
	if p.snap.ModuleAt(address) == nil {
		return ""
	}
	name, _, _ := bytes.Cut(snapshot.Read(p.snap, address, longest), []byte{0})
	return string(name)
}

// classOfMethods takes a class from the `this` of a method in its table, which saves searching for it by name.
func (p *Process) classOfMethods(m *module.Module, name string, from, to uint64) *debuginfo.Type {
	word := uint64(p.arch.PointerSize)
	for at := from; at < min(to, from+maxVirtualFunctions*word); at += word {
		method, _ := p.snap.Uint(at, int(word))
		if p.snap.ModuleAt(method) != m || !strings.HasPrefix(p.functionAt(method), name+"::") {
			continue
		}
		// A linker may have folded the method into one of another class.
		arguments := p.variablesOf(method, debuginfo.Arguments)
		if len(arguments) > 0 && arguments[0].Name == "this" && arguments[0].Type.Kind == debuginfo.Pointer {
			if class := arguments[0].Type.Element(); sameClass(name, class.Tag) {
				return class
			}
		}
	}
	return nil
}

// variablesOf returns those that are in scope at the start of the function that a pointer leads to.
func (p *Process) variablesOf(function uint64, detail debuginfo.Detail) []debuginfo.Variable {
	m := p.snap.ModuleAt(function)
	if m == nil {
		return nil
	}
	scope := m.Image().Symbols().Scope(p.arch.PlaceOf(function).Address-m.Bias, detail)
	if scope == nil || len(scope.Frames) == 0 {
		return nil
	}
	return scope.Frames[len(scope.Frames)-1]
}

// sameClass compares the demangler's name for a class with the debug info's, which leaves out the function that it is in.
func sameClass(demangled, declared string) bool {
	return demangled == declared || strings.HasSuffix(demangled, "::"+declared)
}

// mayBeVirtualTable reports whether an address is in a module and, as far as can be read, holds the address of a function.
func (f *Frame) mayBeVirtualTable(address uint64) bool {
	first, problem := f.link(address, 0)
	return f.snap.ModuleAt(address) != nil && (problem == Unreadable || problem == Present && f.snap.IsCode(f.snap.PlaceOf(first).Address))
}
