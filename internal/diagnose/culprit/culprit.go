// Package culprit names the pointer that a fault went through, as the source would write it, such as "p"
// or "table->head". It follows a register back through the instructions before the fault, to a variable.
package culprit

import (
	"fmt"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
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

// Called names the function pointer that the frame has just called through, or returns nothing. registers are the callee's.
func (t *Trail) Called(registers cpu.Registers) string {
	last := len(t.block) - 1
	if _, adjoins := t.frame.RealCallee(t.frame.Index); !adjoins || t.block[last].Flow != cpu.Calls {
		return ""
	}
	// The call may have pushed its return address; all else is as it was.
	t.registers = registers
	t.registers.Put(t.snap.Arch.SP, t.frame.SP)
	if found := t.written(t.snap.Arch.PC, last); found.Type == &untypedPointer || found.isPointer() && found.Element().Kind == debuginfo.Function {
		return found.name
	}
	return ""
}

// Fault is a read or write that failed.
type Fault struct {
	Address    uint64
	HasAddress bool
	// Null is set if it went through a null pointer.
	Null bool
}

// Accessed names the pointer that the frame's instruction faulted on, or returns nothing.
func (t *Trail) Accessed(fault Fault) string {
	const widestAccess = 64
	last := len(t.block) - 1
	accesses := t.snap.Arch.Accesses(&t.block[last])
	for _, access := range accesses {
		at, known := access.Address(t.snap.Arch, &t.registers)
		if sure := known && fault.HasAddress; sure && fault.Address-at >= widestAccess || !sure && len(accesses) > 1 {
			continue
		}
		if found := t.sum(cpu.Operand{Base: access.Base, Index: access.Index}, last); found.isPointer() {
			return found.name
		}
		if fault.Null && access.Index == cpu.None && t.isConstant(access.Base) {
			return t.constantNull()
		}
	}
	return ""
}

// term is a source expression. A register that came from it holds its value plus offset.
type term struct {
	name string
	*debuginfo.Type
	offset int64
	// indexed means that the offset has a part that is not known.
	indexed bool
}

func (t term) isPointer() bool {
	return t.Type != nil && (t.Kind == debuginfo.Pointer || t.Kind == debuginfo.Reference)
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
func (t *Trail) constantNull() (name string) {
	for _, v := range t.frame.Scope.Frames[0] {
		object := t.frame.Variable(&v)
		_, inMemory := object.Address()
		if pointer, absent := object.Uint(); v.Type.Kind == debuginfo.Pointer && !inMemory && absent == value.Present && pointer == 0 {
			if name != "" {
				return ""
			}
			name = v.Name
		}
	}
	return name
}

// held returns what a register holds just before instruction i.
func (t *Trail) held(register cpu.Register, i int) term {
	if register == cpu.None {
		return term{}
	}
	if scope := t.frame.Module.Image().Symbols().Scope(t.block[i].Address-t.frame.Module.Bias, debuginfo.Locals); scope != nil {
		for _, v := range slices.Concat(scope.Frames...) {
			if in, ok := dwarfexpr.SoleRegister(v.Location); ok && in == register && (term{Type: v.Type}).isPointer() {
				return term{name: v.Name, Type: v.Type}
			}
		}
	}
	for i--; i >= 0; i-- {
		if t.block[i].Writes(register) {
			return t.written(register, i)
		}
	}
	return term{}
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
			return term{name: fmt.Sprintf("%s[%d]", from.name, from.offset/size), Type: from.Element()}
		}
	}
	access := map[debuginfo.Kind]string{debuginfo.Pointer: "->", debuginfo.Reference: "."}[from.Kind]
	// The register that held the pointer may be gone, so its target is searched as if it were at zero.
	return pointerIn(from.name, access, t.frame.InMemory(0, from.Element()), uint64(from.offset), 0)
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
	for _, v := range slices.Concat(t.frame.Scope.Frames...) {
		if object := t.frame.Variable(&v); holds(object, address) {
			return pointerIn(v.Name, ".", object, address, 0)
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
