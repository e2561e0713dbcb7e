package cpu

import "github.com/backtrail/backtrail/internal/format/rule"

// Register is a register's DWARF number.
type Register = rule.Register

// None stands where a CPU or an instruction has no such register.
const None Register = MaxRegisters

// Consecutive lists the registers from zero up to a last one.
func Consecutive(last Register) []Register {
	registers := make([]Register, last+1)
	for i := range registers {
		registers[i] = Register(i)
	}
	return registers
}

// MaxRegisters bounds the numbers of the general registers of every CPU.
const MaxRegisters = 34

// Set is a set of general registers.
type Set uint64

// Has reports whether a register is in the set.
func (s Set) Has(r Register) bool { return r < MaxRegisters && s&(1<<r) != 0 }

// Registers holds the general registers whose values are known.
type Registers struct {
	values [MaxRegisters]uint64
	known  Set
}

// Get returns a register's value, if it is known.
func (r *Registers) Get(register Register) (uint64, bool) {
	if !r.known.Has(register) {
		return 0, false
	}
	return r.values[register], true
}

// Value returns a register's value, or zero if it is unknown.
func (r *Registers) Value(register Register) uint64 {
	value, _ := r.Get(register)
	return value
}

// Put sets a register. It ignores any that is not a general register.
func (r *Registers) Put(register Register, value uint64) {
	if register < MaxRegisters {
		r.values[register] = value
		r.known |= 1 << register
	}
}

// Keep forgets every register outside a set.
func (r *Registers) Keep(set Set) { r.known &= set }

// Forget makes a register unknown.
func (r *Registers) Forget(register Register) { r.known &^= 1 << register }
