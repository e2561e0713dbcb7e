package dwarf

import (
	"bytes"
	"debug/dwarf"
	"math"

	"github.com/backtrail/backtrail/internal/format/span"
)

// winsCode says which of two overlapping functions an address goes to. gold leaves the functions that it
// has folded at one address, and the lines there are those of the first that was emitted. GCC lists
// that one last. LLVM keeps no such order, so the line at the address must tell.
func (u *Unit) winsCode(t *functionTable, a, b span.Span) bool {
	if a.Low == b.Low && a.High == b.High && !bytes.HasPrefix(u.Root().Attr(dwarf.AttrProducer).Text(), []byte("GNU")) {
		x, y := u.linesInto(t.functions[a.Owner].pos, a.Low), u.linesInto(t.functions[b.Owner].pos, b.Low)
		if x != y {
			return x < y
		}
	}
	return span.Highest(a, b)
}

// linesInto returns how far the line at an address is past a function's declaration, or the greatest number if it is not.
func (u *Unit) linesInto(function uint32, address uint64) uint64 {
	declared, _ := u.read(function).Inherited(dwarf.AttrDeclLine).Uint()
	if row, ok := u.Lines().Find(address); ok && declared != 0 && uint64(row.Line) >= declared {
		return uint64(row.Line) - declared
	}
	return math.MaxUint64
}
