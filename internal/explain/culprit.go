package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/unwind"
)

// maxTraceBack bounds the instructions that a pointer is followed back through.
const maxTraceBack = 16

// Culprit returns the pointer that a fault went through, as the source would
// write it, such as "p" or "table->head", or nothing if that cannot be told.
func (in *Inspector) Culprit(stack *unwind.Stack, cause Cause) string {
	index := cause.Frame
	if cause.Kind == BadJump {
		index++
	}
	if cause.Kind != NullDereference && cause.Kind != BadAccess && cause.Kind != BadJump || index >= len(stack.Frames) {
		return ""
	}
	r := in.Reader(stack)
	if r.enter(index, debuginfo.Locals); len(r.scope.Frames) == 0 || r.frame.State == nil {
		return ""
	}
	t := trail{Reader: r, registers: &stack.Frames[cause.Frame].State.Registers}
	if !t.findBlock() {
		return ""
	}
	last := len(t.block) - 1
	if cause.Kind == BadJump {
		if _, adjoins := r.realCallee(index); !adjoins || t.block[last].Flow != cpu.Calls {
			return ""
		}
		// The call has pushed its return address; all else is as it was.
		registers := *t.registers
		registers.Put(in.snap.Arch.SP, r.frame.SP)
		t.registers = &registers
		if found := t.written(in.snap.Arch.PC, last); found.Type == &untypedPointer || found.isPointer() && found.Element().Kind == debuginfo.Function {
			return found.name
		}
		return ""
	}
	return t.faultingPointer(cause)
}

// Naming returns the words that end the summary, to name the pointer at fault.
func (c Cause) Naming(pointer string) string {
	if strings.HasSuffix(c.Summary, "pointer") {
		return ", `" + pointer + "`"
	}
	return ", through `" + pointer + "`"
}

// trail follows a register back to the variable that it came from.
type trail struct {
	*Reader
	// block is the instructions that are sure to have run just before the current one, and that one.
	block     []cpu.Instruction
	registers *cpu.Registers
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

func (t *trail) findBlock() bool {
	through, after := t.leadUp(t.frame)
	if len(through) == 0 {
		return false
	}
	targets := map[uint64]bool{}
	for _, instruction := range slices.Concat(through, after) {
		if target := instruction.Target.Address; instruction.Direct {
			targets[target] = true
		}
	}
	first := len(through) - 1
	for first > 0 && len(through)-first < maxTraceBack && !targets[through[first].Address] && through[first-1].Flow == cpu.Next {
		first--
	}
	t.block = through[first:]
	return true
}

func (t *trail) faultingPointer(cause Cause) string {
	const widestAccess = 64
	last := len(t.block) - 1
	address := t.block[last].Address
	instruction, _ := t.snap.Arch.Decode(t.codeAt(address), t.frame.PC.Place().At(address))
	accesses := t.snap.Arch.Accesses(&instruction)
	for _, access := range accesses {
		at, known := access.Address(t.snap.Arch, t.registers)
		if sure := known && cause.HasAddress; sure && cause.Address-at >= widestAccess || !sure && len(accesses) > 1 {
			continue
		}
		if found := t.sum(cpu.Operand{Base: access.Base, Index: access.Index}, last); found.isPointer() {
			return found.name
		}
		if cause.Kind == NullDereference && access.Index == cpu.None && t.isConstant(access.Base) {
			return t.constantNull()
		}
	}
	return ""
}

// isConstant reports whether a base register is absent, or was just set to a number.
func (t *trail) isConstant(base cpu.Register) bool {
	for _, instruction := range slices.Backward(t.block[:len(t.block)-1]) {
		if base != cpu.None && instruction.Writes(base) {
			source, ok := instruction.Source(base)
			return ok && source == cpu.Operand{Base: cpu.None, Index: cpu.None}
		}
	}
	return base == cpu.None
}

// constantNull names the one pointer of the innermost function that the compiler knew to be null.
func (t *trail) constantNull() (name string) {
	for i := range t.scope.Frames[0] {
		v := &t.scope.Frames[0][i]
		o := t.object(v)
		if value, absent := o.word(t.snap); v.Type.Kind == debuginfo.Pointer && !o.inMemory() && absent == present && value == 0 {
			if name != "" {
				return ""
			}
			name = v.Name
		}
	}
	return name
}

// held returns what a register holds just before instruction i.
func (t *trail) held(register cpu.Register, i int) term {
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
func (t *trail) written(register cpu.Register, i int) term {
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
	return pointerIn(from.name, access, from.Element(), uint64(from.offset), 0)
}

// sum returns the pointer that an address is computed from.
func (t *trail) sum(operand cpu.Operand, i int) term {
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
func (t *trail) stored(source cpu.Operand, i int) term {
	changed := func(later cpu.Instruction) bool { return later.Writes(source.Base) }
	base, known := t.registers.Get(source.Base)
	if source.Index != cpu.None || source.Base != cpu.None && (!known || slices.ContainsFunc(t.block[i:len(t.block)-1], changed)) {
		return term{}
	}
	address := t.snap.Arch.Untag(t.snap.Arch.Wrap(base + uint64(source.Displacement)))
	for _, v := range slices.Concat(t.scope.Frames...) {
		if o := t.object(&v); o.inMemory() && address-o.address < o.Size {
			return pointerIn(v.Name, ".", v.Type, address-o.address, 0)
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

// pointerIn returns the pointer at an offset in an object. access is how its members are reached.
func pointerIn(name, access string, t *debuginfo.Type, offset uint64, depth int) term {
	switch found := (term{name: name, Type: t}); {
	case found.isPointer() && offset == 0:
		return found
	case depth > maxDepth:
	case t.Kind == debuginfo.Array && t.Element().Size > 0 && access == ".":
		size := t.Element().Size
		return pointerIn(fmt.Sprintf("%s[%d]", name, offset/size), ".", t.Element(), offset%size, depth+1)
	case t.Kind == debuginfo.Struct && t.Layout != nil:
		for _, m := range t.Layout().Members {
			switch {
			case m.Location != nil || m.Bits > 0 || offset-m.Offset >= m.Type.Size || isEmpty(m.Type):
			case m.Name == "":
				return pointerIn(name, access, m.Type, offset-m.Offset, depth+1)
			default:
				return pointerIn(name+access+m.Name, ".", m.Type, offset-m.Offset, depth+1)
			}
		}
	}
	return term{}
}
