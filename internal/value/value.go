// Package value reads what a program's variables hold.
//
// A [Process] gives a [Stack] for each thread, that a [Frame] for each call, and that a [Value] for
// each variable. A Value is a type and a place, and reads nothing until it is asked. Opening one gives
// a [Node]: a summary, and children that are Values in turn. Text is one walk of that tree. A library's
// type opens as its contents if it has a printer, which is a file named print_* and a row in printers.go.
package value

import (
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// Absence is what is shown in place of a value that cannot be had.
type Absence string

// The absences.
const (
	Present       Absence = ""
	OptimizedOut  Absence = "<optimized out>"
	Unreadable    Absence = "<unreadable>"
	Overwritten   Absence = "<overwritten>"
	ThreadLocal   Absence = "<thread-local>"
	NotInThread   Absence = "<not yet used by this thread>"
	Synthetic     Absence = "<synthetic pointer>"
	InEnvironment Absence = "<environment>"
	// Invalid stands for a container whose fields make no sense, as before its constructor has run.
	Invalid Absence = "<invalid or not yet constructed>"
	// Corrupt ends a container whose links go astray after some elements.
	Corrupt Absence = "<corrupt>"
	Cyclic  Absence = "<corrupt: its links form a cycle>"
	// Omitted ends a container that has more than is shown.
	Omitted     Absence = "..."
	Incomplete  Absence = "<incomplete type>"
	UnknownType Absence = "<unknown type>"
)

// Value is an object of the program, or a part of one.
type Value struct {
	*debuginfo.Type
	// Absent is set if it is known to be nowhere. A value that is somewhere may still prove unreadable.
	Absent Absence

	frame *Frame
	// address is in the process or, if parts is set, an offset in that.
	address uint64
	parts   *assembly
	// unborn marks a variable, or a part of one, that its function has yet to initialize.
	unborn bool
}

// At returns the object that a pointer with some value leads to, unless that is in the environment.
func (f *Frame) At(address uint64, t *debuginfo.Type) Value {
	address = f.arch.Untag(address)
	if e := f.Environment; e.Holds(address) || isCharacter(t) && e.mayHold(address, t.Size) {
		return f.absent(t, InEnvironment)
	}
	return f.InMemory(address, t)
}

// InMemory returns the object at an address that is known to be a variable's.
func (f *Frame) InMemory(address uint64, t *debuginfo.Type) Value {
	return Value{Type: t, frame: f, address: address}
}

// Literal returns a value that is nowhere in the process.
func (f *Frame) Literal(data []byte, t *debuginfo.Type) Value {
	parts := new(assembly).reset(uint64(len(data)), f.arch.Order)
	parts.put(0, data, 0, 8*uint64(len(data)))
	return Value{Type: t, frame: f, parts: parts}
}

func (f *Frame) absent(t *debuginfo.Type, why Absence) Value {
	return Value{Type: t, Absent: why, frame: f}
}

// Address returns where the value is, if it is in one place in memory.
func (v Value) Address() (uint64, bool) { return v.address, v.inMemory() }

func (v Value) inMemory() bool { return v.parts == nil && v.Absent == Present }

// Part returns the object of some type that starts at an offset in this one. At offset zero, that is a cast.
func (v Value) Part(offset uint64, t *debuginfo.Type) Value {
	v.Type, v.address = t, v.address+offset
	return v
}

// Bytes returns the value's first bytes.
func (v Value) Bytes(size uint64) ([]byte, Absence) { return v.bits(0, size*8) }

// bits returns the bytes that hold a run of bits. Only those bits need be at hand.
func (v Value) bits(first, count uint64) ([]byte, Absence) {
	start, size := v.address+first/8, (first%8+count+7)/8
	switch {
	case v.Absent != Present:
		return nil, v.Absent
	case v.parts != nil:
		return v.parts.read(start, first%8, count)
	}
	if data := snapshot.Read(v.frame.snap, start, int(size)); uint64(len(data)) == size {
		return data, Present
	}
	return nil, Unreadable
}

// Uint returns the low 64 bits of a number or a pointer, not sign-extended.
func (v Value) Uint() (uint64, Absence) {
	data, absent := v.Bytes(min(v.Size, maxScalar))
	return v.frame.arch.Order.Uint(data), absent
}

// Target returns what a pointer or a reference leads to, unless it is null or absent.
func (v Value) Target() (Value, bool) {
	address, absent := v.Uint()
	if links := v.frame.Scope.Links; absent == Synthetic && links != nil {
		piece := v.parts.implicit[v.address]
		if variable, ok := links.Pointee(piece.Target); ok {
			return v.frame.Variable(&variable).Part(uint64(piece.Offset), v.Element()), true
		}
	}
	target := v.frame.At(address, v.Element())
	target.unborn = v.unborn
	return target, absent == Present && address != 0
}

// Member returns one of the fields or base classes of the value's type.
func (v Value) Member(m debuginfo.Member) Value {
	switch {
	case m.Bits > 0:
		return v.bitField(m)
	case m.Location == nil:
		return v.Part(m.Offset, m.Type)
	case !v.inMemory():
		return v.frame.absent(m.Type, OptimizedOut)
	}
	address, err := dwarfexpr.Value(m.Location, &v.frame.context, v.address)
	if err != nil {
		return v.frame.absent(m.Type, Unreadable)
	}
	return v.frame.At(address, m.Type)
}

func (v Value) bitField(m debuginfo.Member) Value {
	const widest = 16
	size := min(m.Type.Size, widest)
	count := min(m.Bits, 8*size)
	data, absent := v.Part(m.Offset, m.Type).bits(m.BitOffset, count)
	if absent != Present {
		return v.frame.absent(m.Type, absent)
	}
	parts := new(assembly).reset(size, v.frame.arch.Order)
	parts.widen(data, m.BitOffset%8, count, m.Type.Signed)
	return Value{Type: m.Type, frame: v.frame, parts: parts}
}
