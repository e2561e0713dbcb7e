package codeflow

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
)

// value is what is known of a register or a word of the stack: its origin plus an offset.
type value struct {
	origin
	offset int64
}

// origin is a number that is fixed, though we may not know it.
type origin struct {
	base base
	// loaded means the word that was in memory at base + at.
	loaded bool
	// at also tells one new stack pointer from another.
	at int32
}

type base uint8

const (
	unknownBase base = iota
	zeroBase
	// stackBase is a stack pointer that was aligned, or moved by an unknown amount.
	stackBase
	// registerBase, plus a register's number, is what it held where the run began.
	registerBase
)

func constant(n int64) value { return value{origin{base: zeroBase}, n} }

func initial(r cpu.Register) value { return value{origin: origin{base: registerBase + base(r)}} }

func (v value) known() bool { return v.base != unknownBase }

func (v value) isConstant() bool { return v.origin == origin{base: zeroBase} }

// register returns the register whose first value v is counted from.
func (o origin) register() (cpu.Register, bool) {
	return cpu.Register(o.base - registerBase), o.base >= registerBase && !o.loaded
}

// address returns where a loaded value came from.
func (o origin) address() value { return value{origin{base: o.base}, int64(o.at)} }

func (v value) plus(n int64) value {
	if v.known() {
		v.offset += n
	}
	return v
}

// maxSlots bounds the words of the stack that are followed.
const maxSlots = 48

// slot is a word of the stack that holds a register's first value.
type slot struct{ address, value value }

// state is what is known before an instruction, on every path that leads to it.
type state struct {
	// registers[None] is zero.
	registers [cpu.MaxRegisters + 1]value
	// slots is in order of storing. States share it, so it is never changed in place.
	slots []slot
	// lastUnreadCall is the latest call of an unread callee, and unreadCallDepth the depth there.
	lastUnreadCall  uint64
	unreadCallDepth int64
}

// newState returns the state where a run begins.
func newState() state {
	var s state
	for r := range cpu.None {
		s.registers[r] = initial(r)
	}
	s.registers[cpu.None] = constant(0)
	return s
}

// meet keeps what another path agrees on, and reports whether anything was lost.
func (s *state) meet(other *state) bool {
	changed := false
	for r := range s.registers {
		if s.registers[r].known() && s.registers[r] != other.registers[r] {
			s.registers[r], changed = value{}, true
		}
	}
	return s.dropSlots(func(one slot) bool { return !slices.Contains(other.slots, one) }) || changed
}

func (s *state) dropSlots(drop func(slot) bool) bool {
	if !slices.ContainsFunc(s.slots, drop) {
		return false
	}
	s.slots = slices.DeleteFunc(slices.Clone(s.slots), drop)
	return true
}

// slotOf returns where a value was first stored.
func (s *state) slotOf(v value) (address value, ok bool) {
	for _, one := range s.slots {
		if one.value == v {
			return one.address, true
		}
	}
	return value{}, false
}

// forget makes a set of registers unknown.
func (s *state) forget(set cpu.Set) {
	for r := cpu.Register(0); set>>r != 0; r++ {
		if set>>r&1 != 0 {
			s.registers[r] = value{}
		}
	}
}
