package step

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/value"
)

// holding is what a register is known to hold. It gives a number its sign, and makes p->y of [rax+4].
type holding struct {
	register cpu.Register
	// part is what was loaded. A number that was computed has only a type.
	part
	// word is the value that was loaded, and indexed says that the register has since been added to.
	word    uint64
	indexed bool
	// text is the register's value, as its type writes it.
	text string
	// resident marks a variable that lives in the register, as the debug info says afresh at each moment.
	resident bool
}

type holdings []holding

// in returns what a register holds, or nil.
func (all holdings) in(register cpu.Register) *holding {
	i := slices.IndexFunc(all, func(h holding) bool { return h.register == register })
	if i < 0 {
		return nil
	}
	return &all[i]
}

// fitsRegister reports whether a type's values are kept in one general register.
func fitsRegister(t *debuginfo.Type, arch *cpu.Arch) bool {
	kinds := []debuginfo.Kind{debuginfo.Bool, debuginfo.Integer, debuginfo.Char, debuginfo.Enum, debuginfo.Pointer, debuginfo.Reference}
	return t != nil && slices.Contains(kinds, t.Kind) && t.Size > 0 && t.Size <= uint64(arch.PointerSize)
}

func (v *view) variablesInRegisters() (all holdings) {
	for _, variables := range v.top.Scope.Frames {
		for i, declared := range variables {
			register, ok := dwarfexpr.SoleRegister(declared.Location)
			if !ok || !v.top.IsGeneral(register) || !fitsRegister(declared.Type, v.Arch) {
				continue
			}
			variable := v.top.Variable(&variables[i])
			if word, absent := variable.Uint(); absent == value.Present {
				all = append(all, holding{register: register, part: part{name: declared.Name, Type: declared.Type}, word: word, text: variable.Brief(), resident: true})
			}
		}
	}
	return all
}

// carryOver returns what the registers hold after one moment's instruction.
func (v *view) carryOver(before, after *moment) (all holdings) {
	// Names mean nothing in another function, and a callee may have changed any variable.
	if ended := endedBy(before, after); ended != nil && ended.result.text != "" && fitsRegister(ended.resultType, v.Arch) {
		return holdings{v.typed(holding{register: v.Arch.Result, part: part{Type: ended.resultType}})}
	}
	if before.flow == cpu.Calls || before.flow == cpu.Syscall || before.call != after.call {
		return nil
	}
	for _, h := range before.held {
		if h.resident || before.sets(h.register, after) {
			continue
		}
		if o := before.operand; o != nil && o.write && o.address < h.end() && h.start < o.address+o.size {
			h.name = ""
		}
		all = append(all, h)
	}
	if made, ok := before.makes(); ok {
		all = append(all, v.typed(made))
	}
	return all
}

// makes returns what the instruction leaves in its first operand, if that is a register and the type is known.
func (m *moment) makes() (holding, bool) {
	to := m.registerPart(0)
	if !m.assigns(to.register) || to.shift > 0 {
		return holding{}, false
	}
	var from *holding
	switch op, o := m.decoded.Op, m.operand; {
	case m.moves() && o != nil:
		return holding{register: to.register, part: o.part, word: o.before.word}, o.before.known && (fitsRegister(o.Type, m.arch) || o.Type != nil && o.Kind == debuginfo.Float)
	case m.moves():
		if from = m.held.in(m.register(1)); from == nil || from.Size > uint64(m.registerPart(1).size) || m.registerPart(1).shift > 0 {
			return holding{}, false
		}
	case op == x86asm.LEA:
		sum, _ := m.decoded.Args[1].(x86asm.Mem)
		from = m.summand(m.partNamed(sum.Base).register, m.partNamed(sum.Index).register)
	case op == x86asm.ADD:
		from = m.summand(to.register, m.register(1))
	case op == x86asm.SUB, op == x86asm.IMUL && m.decoded.Args[2] == nil, op == x86asm.INC, op == x86asm.DEC:
		from = m.held.in(to.register)
	}
	if from == nil {
		return holding{}, false
	}
	made := *from
	made.register, made.resident, made.indexed = to.register, false, from.indexed || !m.moves()
	if from.resident || !m.moves() && from.Kind != debuginfo.Pointer {
		made.name = ""
	}
	return made, m.moves() || from.Kind == debuginfo.Integer || from.Kind == debuginfo.Pointer && m.decoded.Op != x86asm.SUB
}

// summand returns the term that gives a sum its type: a pointer, if either is one.
func (m *moment) summand(first, second cpu.Register) *holding {
	if h := m.held.in(second); h != nil && h.Kind == debuginfo.Pointer {
		return h
	}
	return m.held.in(first)
}

// typed gives a holding the text of its register's present value.
func (v *view) typed(h holding) holding {
	// An index that is added to an address of unknown type is an address too.
	isAddress := h.indexed && h.Kind == debuginfo.Integer && v.RegionAt(v.registers().Value(h.register)) != nil
	if h.text = ""; h.Size <= uint64(v.Arch.PointerSize) && !isAddress {
		h.text = v.top.Literal(v.bytesOf(h.register)[:h.Size], h.Type).Brief()
	}
	return h
}

// bytesOf returns the bytes of some general registers, one after another.
func (v *view) bytesOf(registers ...cpu.Register) (data []byte) {
	for _, register := range registers {
		data = v.Arch.Order.AppendUint(data, v.registers().Value(register), v.Arch.PointerSize)
	}
	return data
}
