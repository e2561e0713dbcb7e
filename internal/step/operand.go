package step

import (
	"cmp"
	"math"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/value"
	"github.com/backtrail/backtrail/internal/waits/lockname"
)

// operand is the memory that an instruction names.
type operand struct {
	access
	size uint64
	// part has no name if the memory is no variable's.
	part
	before, after content
}

// content is what an operand holds.
type content struct {
	// text is set if its type is known, and known if word has its bits.
	text  string
	word  uint64
	known bool
}

func (v *view) readOperand(m *moment) *operand {
	i := slices.IndexFunc(m.decoded.Args[:], func(arg x86asm.Arg) bool { _, ok := arg.(x86asm.Mem); return ok })
	if i < 0 {
		return nil
	}
	if m.decoded.Op == x86asm.LEA {
		return v.readAddress(m, m.decoded.Args[i].(x86asm.Mem))
	}
	if len(m.uses) == 0 || m.decoded.MemBytes == 0 {
		return nil
	}
	// A push or a call goes on to write the stack.
	use := m.uses[0]
	address, known := use.Address(v.Arch, &m.registers)
	if !known {
		return nil
	}
	o := &operand{access: access{address, use.Write}, size: uint64(m.decoded.MemBytes)}
	if o.part = v.variableAt(m, use, address); o.Type != nil {
		o.part = o.stretch(address, o.size)
	}
	o.before = v.read(o)
	return o
}

// readAddress names what starts at the address that an lea computes.
func (v *view) readAddress(m *moment, sum x86asm.Mem) *operand {
	use := cpu.Access{Base: m.partNamed(sum.Base).register, Index: m.partNamed(sum.Index).register, Scale: int64(sum.Scale), Displacement: int64(int32(sum.Disp))}
	if sum.Base == x86asm.RIP {
		use.Displacement += int64(m.next)
	}
	address, _ := use.Address(v.Arch, &m.registers)
	o := &operand{access: access{address: address}}
	if m.registerPart(0).size < v.Arch.PointerSize {
		return o
	}
	if whole := v.variableAt(m, use, address); whole.Type != nil {
		o.part, _ = whole.startingAt(address, math.MaxUint64)
	} else {
		o.name = cmp.Or(whole.name, v.functionAt(address))
	}
	return o
}

func (v *view) functionAt(address uint64) string {
	if owner := v.ModuleAt(address); owner != nil {
		if found, ok := owner.Image().Symbols().At(address - owner.Bias); ok && !found.Data && found.Address+owner.Bias == address {
			return v.inspector.Label(address)
		}
	}
	return ""
}

// settleOperand reads what the instruction of the previous moment has left in memory.
func (v *view) settleOperand(previous *moment) {
	if o := previous.operand; o != nil && o.size > 0 {
		o.after = v.read(o)
	}
}

func (v *view) read(o *operand) (c content) {
	if !v.inspector.Values.ClearOfEnvironment(o.address, int(o.size)) {
		return c
	}
	if o.size <= 8 {
		c.word, c.known = v.Uint(o.address, int(o.size))
	}
	if o.Type == nil || o.size <= 8 && !c.known {
		return c
	}
	object := v.top.InMemory(o.address, o.Type)
	if c.text = object.Brief(); o.Kind == debuginfo.Struct || o.Kind == debuginfo.Array || o.Kind == debuginfo.Union {
		c.text = object.Text()
	}
	return c
}

// variableAt returns the whole object that holds an address, by the name that the running function has for it, if it has one.
func (v *view) variableAt(m *moment, use cpu.Access, address uint64) part {
	if own, ok := v.inFrame(0, address); ok {
		return own
	}
	for _, register := range []cpu.Register{use.Base, use.Index} {
		if h := m.held.in(register); h != nil {
			if target, ok := h.pointee(h.word, address, h.indexed || use.Base != cpu.None && use.Index != cpu.None); ok {
				return target
			}
		}
	}
	if own, ok := v.inScope(m, use, address); ok {
		return own
	}
	for _, index := range v.shown[1:] {
		if outer, ok := v.inFrame(index, address); ok {
			outer.name = v.names.Function(v.stack.Frames[index].Function()) + "'s " + outer.name
			return outer
		}
	}
	return v.globalAt(address)
}

func (v *view) inFrame(index int, address uint64) (part, bool) {
	for _, slot := range v.reader.Slots(index) {
		if slot.Type() != nil && slot.Name != "" && address-slot.Address < slot.Size {
			return part{name: slot.Name, start: slot.Address, Type: slot.Type()}, true
		}
	}
	return part{}, false
}

// inScope looks among the variables that are outside the frame, as a static one is, or a result that is built in
// place. Failing those, it takes what an argument points at, if the instruction counts from there.
func (v *view) inScope(m *moment, use cpu.Access, address uint64) (found part, ok bool) {
	for _, variables := range v.top.Scope.Frames {
		for i, declared := range variables {
			variable := v.top.Variable(&variables[i])
			start, inMemory := variable.Address()
			whole := part{name: declared.Name, start: start, Type: declared.Type}
			if inMemory && declared.Name != "" && address-start < declared.Type.Size {
				return whole, true
			}
			if ok || !declared.Argument || !fitsRegister(declared.Type, v.Arch) {
				continue
			}
			if pointer, absent := variable.Uint(); absent == value.Present && use.Base != cpu.None && pointer == m.registers.Value(use.Base) {
				found, ok = whole.pointee(pointer, address, use.Index != cpu.None)
			}
		}
	}
	return found, ok
}

func (v *view) globalAt(address uint64) part {
	name, start, t := lockname.Variable(v.Snapshot, address, v.top)
	if name = v.names.Function(name); t == nil && name != "" && address != start {
		name = "a part of " + name
	}
	return part{name: name, start: start, Type: t}
}
