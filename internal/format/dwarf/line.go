package dwarf

import (
	"debug/dwarf"
	"iter"
	"slices"
	"sort"
	"sync"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/span"
)

// rowsPerMark trades memory for the time of a look-up.
const rowsPerMark = 16

// LineTable maps a unit's addresses to its source. It keeps few rows: a look-up
// runs the line program on from the nearest one.
type LineTable struct {
	lineHeader
	program  []byte
	order    cursor.Order
	base     uint64
	advances [256]advance
	marks    []mark
	// The owner of a sequence is its first mark, shifted up, and the one after its last.
	sequences span.Map
}

// mark is a row, and where the program goes on after it.
type mark struct {
	Row
	pos uint32
}

// Lines returns the unit's line table, which may be empty.
func (u *Unit) Lines() *LineTable { return u.skeleton.lines() }

func (u *Unit) readLines() *LineTable {
	t := &LineTable{order: u.Order(), base: u.file.config.Base}
	list := u.top.Attr(dwarf.AttrStmtList)
	if !list.Valid() {
		return t
	}
	data, err := u.file.record(u.file.line, list.number)
	c := cursor.New(data, t.order)
	if err == nil {
		err = t.read(&c, u)
	}
	if err != nil {
		u.file.damaged("the line table", list.number, err)
		return &LineTable{}
	}
	t.program = c.Rest()
	for op := int(t.opcodeBase); op < len(t.advances); op++ {
		special := uint8(op) - t.opcodeBase
		t.advances[op] = advance{uint16(special/t.lineRange) * uint16(t.instructionSize), int16(t.lineBase) + int16(special%t.lineRange)}
	}
	t.findSequences(u.file)
	return t
}

var markBuffers = sync.Pool{New: func() any { return new([]mark) }}

func (t *LineTable) findSequences(d *Data) {
	scratch, _ := markBuffers.Get().(*[]mark)
	defer markBuffers.Put(scratch)
	t.marks = (*scratch)[:0]
	var sequences []span.Span
	m := lineMachine{table: t}
	m.reset()
	for first, rows := 0, uint(0); m.next(); {
		if !m.end {
			if rows%rowsPerMark == 0 {
				t.marks = append(t.marks, mark{m.Row, m.pos})
			}
			rows++
			continue
		}
		if rows > 0 && d.isLive(Range{t.marks[first].Address, m.Address}) {
			sequences = append(sequences, span.Span{Low: t.marks[first].Address, High: m.Address, Owner: uint64(first)<<32 | uint64(len(t.marks))})
			first = len(t.marks)
		}
		t.marks, rows = t.marks[:first], 0
	}
	*scratch, t.marks = t.marks, slices.Clone(t.marks)
	t.sequences = span.NewMap(sequences, span.Lowest)
}

// resume returns a machine at the last mark of a sequence that is not past an address.
func (t *LineTable) resume(sequence span.Span, address uint64) lineMachine {
	marks := t.marks[sequence.Owner>>32 : uint32(sequence.Owner)]
	from := &marks[sort.Search(len(marks)-1, func(i int) bool { return marks[i+1].Address > address })]
	return lineMachine{from.Row, from.pos, t}
}

// Find is Locator.RowAt, for a single address.
func (t *LineTable) Find(address uint64) (Row, bool) { return new(Locator).RowAt(t, address) }

// Rows yields every row in order of address, with the address where it ends.
// A row that shares its address with the next one is empty.
func (t *LineTable) Rows() iter.Seq2[Row, uint64] {
	return func(yield func(Row, uint64) bool) {
		for _, sequence := range t.sequences {
			m := t.resume(sequence, max(sequence.Low, 1)-1)
			for row := m.Row; !row.end && row.Address < sequence.High && m.next(); row = m.Row {
				if m.Address >= row.Address && row.Address >= sequence.Low && !yield(row, min(m.Address, sequence.High)) {
					return
				}
			}
		}
	}
}
