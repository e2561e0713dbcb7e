// Package culprit names the pointer that a fault went through, as the source would write it, such as "p"
// or "table->head". It follows a register back through the instructions before the fault, to a variable.
package culprit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/origin"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/value"
)

const (
	// maxTraceBack bounds the instructions that a pointer is followed back through.
	maxTraceBack = 16
	// maxNesting bounds the members within members that it may be in.
	maxNesting = 6
)

// Trail is the way that led to a frame's current instruction.
type Trail struct {
	snap  *snapshot.Snapshot
	frame *value.Frame
	// block is the instructions that are sure to have run just before the current one, and that one.
	block     []cpu.Instruction
	registers cpu.Registers
}

// NewTrail takes a frame with its locals, and its function's instructions: those through the current one, and those after.
func NewTrail(snap *snapshot.Snapshot, frame *value.Frame, through, after []cpu.Instruction) (*Trail, bool) {
	if len(through) == 0 || len(frame.Scope.Frames) == 0 || frame.State == nil {
		return nil, false
	}
	return &Trail{snap, frame, SureBlock(through, after), frame.State.Registers}, true
}

// Pointer is one that has a name, or is zero.
type Pointer struct {
	Name string
	// Function has the variable that the name starts with, if that function is a library's. The
	// program's own may have another variable of the same name, as it often has a `this`.
	Function string
}

// Called names the function pointer that the frame has just called through. registers are the callee's.
func (t *Trail) Called(registers cpu.Registers) Pointer {
	last := len(t.block) - 1
	if _, adjoins := t.frame.RealCallee(t.frame.Index); !adjoins || t.block[last].Flow != cpu.Calls {
		return Pointer{}
	}
	// The call may have pushed its return address; all else is as it was.
	t.registers = registers
	t.registers.Put(t.snap.Arch.SP, t.frame.SP)
	if found := t.written(t.snap.Arch.PC, last); found.Type == &untypedPointer || found.isPointer() && found.Element().Kind == debuginfo.Function {
		return Pointer{found.name, found.library}
	}
	return Pointer{}
}

// Fault is a read or write that failed.
type Fault struct {
	Address    uint64
	HasAddress bool
	// Null is set if it went through a null pointer.
	Null bool
}

// Accessed names the pointer that the frame's instruction faulted on.
func (t *Trail) Accessed(fault Fault) Pointer {
	const widestAccess = 64
	last := len(t.block) - 1
	accesses := t.snap.Arch.Accesses(&t.block[last])
	for _, access := range accesses {
		at, known := access.Address(t.snap.Arch, &t.registers)
		if sure := known && fault.HasAddress; sure && fault.Address-at >= widestAccess || !sure && len(accesses) > 1 {
			continue
		}
		if found := t.sum(cpu.Operand{Base: access.Base, Index: access.Index}, last); found.isPointer() {
			return Pointer{found.name, found.library}
		}
		if fault.Null && access.Index == cpu.None && t.isConstant(access.Base) {
			return t.constantNull()
		}
	}
	return Pointer{}
}

// term is a source expression. A register that came from it holds its value plus offset.
type term struct {
	name string
	// library is as Pointer.Function.
	library string
	*debuginfo.Type
	offset int64
	// indexed means that the offset has a part that is not known.
	indexed bool
}

func (t term) isPointer() bool {
	return t.Type != nil && (t.Kind == debuginfo.Pointer || t.Kind == debuginfo.Reference)
}

func (t term) in(library string) term {
	t.library = library
	return t
}

// library returns the name of one of some inlined calls' functions, unless that is the program's own.
func (t *Trail) library(chain []symbol.Frame, inlined int) string {
	if inlined >= len(chain) || t.snap.OriginOf(t.frame.Module, chain[inlined]) == origin.Own {
		return ""
	}
	return names.Short(chain[inlined].Function)
}

// isConstant reports whether a base register is absent, or was just set to a number.
func (t *Trail) isConstant(base cpu.Register) bool {
	for _, instruction := range slices.Backward(t.block[:len(t.block)-1]) {
		if base != cpu.None && instruction.Writes(base) {
			source, ok := instruction.Source(base)
			return ok && source == cpu.Operand{Base: cpu.None, Index: cpu.None}
		}
	}
	return base == cpu.None
}

// constantNull names the one pointer of the innermost function that the compiler knew to be null.
func (t *Trail) constantNull() (found Pointer) {
	for _, v := range t.frame.Scope.Frames[0] {
		object := t.frame.Variable(&v)
		_, inMemory := object.Address()
		if pointer, absent := object.Uint(); v.Type.Kind == debuginfo.Pointer && !inMemory && absent == value.Present && pointer == 0 {
			if found.Name != "" {
				return Pointer{}
			}
			found = Pointer{v.Name, t.library(t.frame.Chain(), 0)}
		}
	}
	return found
}

// held returns what a register holds just before instruction i.
func (t *Trail) held(register cpu.Register, i int) term {
	if register == cpu.None {
		return term{}
	}
	if found := t.variableIn(register, t.block[i].Address-t.frame.Module.Bias); found.Type != nil {
		return found
	}
	for i--; i >= 0; i-- {
		if t.block[i].Writes(register) {
			return t.written(register, i)
		}
	}
	return term{}
}

// variableIn returns the innermost pointer that lives in a register at an address, and prefers one of the program's own.
func (t *Trail) variableIn(register cpu.Register, address uint64) (found term) {
	table := t.frame.Module.Image().Symbols()
	for inlined, variables := range cmp.Or(table.Scope(address, debuginfo.Locals), &debuginfo.Scope{}).Frames {
		for _, v := range variables {
			if in, ok := dwarfexpr.SoleRegister(v.Location); !ok || in != register || !(term{Type: v.Type}).isPointer() {
				continue
			}
			next := term{name: v.Name, library: t.library(table.Lookup(address, nil), inlined), Type: v.Type}
			if next.library == "" {
				return next
			}
			found = cmp.Or(found, next)
		}
	}
	return found
}

// written returns what instruction i puts in a register.
func (t *Trail) written(register cpu.Register, i int) term {
	source, ok := t.block[i].Source(register)
	switch {
	case !ok:
		return term{}
	case !source.Loads:
		return t.sum(source, i)
	}
	if found := t.stored(source, i); found.Type != nil {
		return found
	}
	from := t.sum(source, i)
	if !from.isPointer() || from.indexed || from.offset < 0 {
		return term{}
	}
	if from.Element().Kind == debuginfo.Pointer && from.Kind == debuginfo.Pointer {
		if size := int64(t.snap.Arch.PointerSize); from.offset%size == 0 {
			return term{name: fmt.Sprintf("%s[%d]", from.name, from.offset/size), library: from.library, Type: from.Element()}
		}
	}
	access := map[debuginfo.Kind]string{debuginfo.Pointer: "->", debuginfo.Reference: "."}[from.Kind]
	// The register that held the pointer may be gone, so its target is searched as if it were at zero.
	return pointerIn(from.name, access, t.frame.InMemory(0, from.Element()), uint64(from.offset), 0).in(from.library)
}

// sum returns the pointer that an address is computed from.
func (t *Trail) sum(operand cpu.Operand, i int) term {
	found, other := t.held(operand.Base, i), t.held(operand.Index, i)
	// A global of unknown type may as well be the index.
	if operand.Index != cpu.None && found.Type == &untypedPointer {
		found = term{}
	}
	if !found.isPointer() && other.Type != &untypedPointer {
		found = other
	}
	found.offset += operand.Displacement
	found.indexed = found.indexed || operand.Index != cpu.None
	return found
}

// stored returns the variable that instruction i loads from, if its address can still be worked out.
func (t *Trail) stored(source cpu.Operand, i int) term {
	changed := func(later cpu.Instruction) bool { return later.Writes(source.Base) }
	base, known := t.registers.Get(source.Base)
	if source.Index != cpu.None || source.Base != cpu.None && (!known || slices.ContainsFunc(t.block[i:len(t.block)-1], changed)) {
		return term{}
	}
	address := t.snap.Arch.Untag(t.snap.Arch.Wrap(base + uint64(source.Displacement)))
	for inlined, variables := range t.frame.Scope.Frames {
		for _, v := range variables {
			if object := t.frame.Variable(&v); holds(object, address) {
				return pointerIn(v.Name, ".", object, address, 0).in(t.library(t.frame.Chain(), inlined))
			}
		}
	}
	// The symbol table has no types, but a word that is used as an address is a pointer.
	if m := t.snap.ModuleAt(address); m != nil {
		s, ok := m.Image().Symbols().At(address - m.Bias)
		if ok && s.Data && s.Address == address-m.Bias && s.Size == uint64(t.snap.Arch.PointerSize) {
			return term{name: symbol.Demangle(s.Name), Type: &untypedPointer}
		}
	}
	return term{}
}

var untypedPointer = debuginfo.Type{Kind: debuginfo.Pointer, Element: func() *debuginfo.Type { return &debuginfo.Type{} }}

// pointerIn returns the pointer at an address within an object. access is how its members are reached.
func pointerIn(name, access string, object value.Value, address uint64, depth int) term {
	start, _ := object.Address()
	switch found := (term{name: name, Type: object.Type}); {
	case found.isPointer() && address == start:
		return found
	case depth > maxNesting:
	case object.Kind == debuginfo.Array && object.Element().Size > 0 && access == ".":
		size := object.Element().Size
		i := (address - start) / size
		return pointerIn(fmt.Sprintf("%s[%d]", name, i), ".", object.Part(i*size, object.Element()), address, depth+1)
	case object.Kind == debuginfo.Struct:
		for member := range object.Members() {
			switch {
			// An empty member may share its place with another.
			case member.Size <= 1 || !holds(member.Value, address):
			case member.Name == "":
				return pointerIn(name, access, member.Value, address, depth+1)
			default:
				return pointerIn(name+access+member.Name, ".", member.Value, address, depth+1)
			}
		}
	}
	return term{}
}

func holds(object value.Value, address uint64) bool {
	start, inMemory := object.Address()
	return inMemory && address-start < object.Size
}
