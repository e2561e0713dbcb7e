package dwarf

import "github.com/backtrail/backtrail/internal/format/span"

// nearby is about how many bytes of code lie between two marks of a line table.
const nearby = 4 * rowsPerMark

// Locator finds units and rows, and goes on from where it last was: addresses in rising
// order are the quickest. Its zero value is ready for use, by one goroutine.
type Locator struct {
	unit     *Unit
	sequence span.Span
	// row covers the last address, and machine stands at the row after it.
	row     Row
	machine lineMachine
}

// UnitAt is Data.UnitAt.
func (l *Locator) UnitAt(d *Data, address uint64) *Unit {
	s, ok := d.unitSpan(address)
	if !ok {
		return nil
	}
	if l.unit == nil || l.unit.file != d || l.unit.offset != s.Owner {
		if l.unit = nil; d.sound() {
			l.unit = d.unit(s.Owner)
		}
	}
	return l.unit
}

// RowAt returns the row that covers an address: of several at one address, the last.
func (l *Locator) RowAt(t *LineTable, address uint64) (Row, bool) {
	m := &l.machine
	if m.table != t || address < max(l.row.Address, l.sequence.Low) || address >= min(m.Address+nearby, l.sequence.High) {
		sequence, ok := t.sequences.Find(address)
		if !ok {
			return Row{}, false
		}
		l.sequence, *m = sequence, t.resume(sequence, address)
		l.advance()
	}
	for !m.end && m.Address <= address {
		l.advance()
	}
	return l.row, true
}

func (l *Locator) advance() {
	if l.row = l.machine.Row; !l.machine.next() {
		l.machine.end = true
	}
}
