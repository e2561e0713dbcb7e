// Package rule holds the one form that every kind of unwind table, and every
// reading of a function's instructions, is turned into.
package rule

import "slices"

// Register is a register's DWARF number.
type Register uint16

// Rule says how to get from a frame to its caller at one address.
//
// The caller's stack pointer is the CFA, unless Saved lists it. A register that
// Saved leaves out keeps its value if the ABI preserves it or it is the
// ReturnAddress register; otherwise it is unknown.
type Rule struct {
	CFA   CFA
	Saved []Saved
	// ReturnAddress is the register, as restored, that holds the caller's pc.
	// It is Undefined in a thread's root frame.
	ReturnAddress Register
	// Signal marks a frame whose caller was interrupted, so that its pc is exact.
	Signal bool
	// Search means that CFA.Offset is only a lower bound: more may have been pushed
	// than the table knows of, such as arguments on x86 Windows.
	Search bool
	// Arguments is the size of the function's stack arguments, where the table gives it.
	Arguments uint32
}

// CFA locates the canonical frame address: the stack pointer before the call.
type CFA struct {
	Register Register
	Offset   int64
	// Expression, if not nil, is a DWARF expression that replaces the other fields.
	Expression []byte
}

// Saved says where the caller's value of one register is.
type Saved struct {
	Register   Register
	How        How
	From       Register
	Offset     int64
	Expression []byte
}

// How is a way of finding a register's value.
type How uint8

// The ways. An expression starts with the CFA on its stack.
const (
	Undefined    How = iota // it is lost
	Unchanged               // it is still in the register
	AtOffset                // it is stored at CFA + Offset
	IsOffset                // it is CFA + Offset
	InRegister              // it is in the register From
	AtExpression            // it is stored at the address that Expression gives
	IsExpression            // it is what Expression gives
)

// Find returns the entry for a register.
func (r *Rule) Find(register Register) (Saved, bool) {
	for _, s := range r.Saved {
		if s.Register == register {
			return s, true
		}
	}
	return Saved{}, false
}

// ReturnOffset returns where the return address is stored, from the CFA, if it is at a fixed offset.
func (r *Rule) ReturnOffset() (int64, bool) {
	saved, ok := r.Find(r.ReturnAddress)
	return saved.Offset, ok && saved.How == AtOffset
}

// Set adds an entry, in place of any other for its register.
func (r *Rule) Set(saved Saved) {
	for i := range r.Saved {
		if r.Saved[i].Register == saved.Register {
			r.Saved[i] = saved
			return
		}
	}
	r.Saved = append(r.Saved, saved)
}

// Raised returns the rule with its CFA higher by some bytes, and its slots where they were.
func (r *Rule) Raised(by int64) Rule {
	raised := *r
	raised.CFA.Offset += by
	raised.Saved = slices.Clone(r.Saved)
	for i := range raised.Saved {
		raised.Saved[i].Offset -= by
	}
	return raised
}

// Table is one kind of unwind information in one image. Addresses are the
// image's own, before relocation. It is safe for concurrent use.
type Table interface {
	// Rule returns the rule in force before the instruction at an address runs.
	// For a return address, callers pass that address minus one.
	Rule(address uint64) (Rule, bool)
	// Extent returns the bounds of the function, or part of one, around an address.
	Extent(address uint64) (start, end uint64, ok bool)
}

// ExactTable is a Table that knows more when an address is surely the start of an
// instruction, as the pc of an interrupted frame is.
type ExactTable interface {
	ExactRule(address uint64) (Rule, bool)
}
