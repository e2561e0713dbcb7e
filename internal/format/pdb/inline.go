package pdb

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/span"
)

// The binary annotations of an inline site.
const (
	annotationEnd = iota
	setOffset
	setOffsetBase
	addOffset
	setLength
	setFile
	addLine
	setLineCount
	setRangeKind
	setColumn
	addEndColumn
	addOffsetAndLine
	setLengthAddOffset
	setEndColumn
)

// importedID marks an ID that link-time code generation left in another module.
const importedID = 1 << 31

// inlineTree is the calls that were inlined into one procedure.
type inlineTree struct {
	// sites lists each call before those inside it.
	sites []site
	// innermost leads from an address to a site.
	innermost span.Map
}

type site struct {
	// parent is -1 for a call in the procedure itself.
	parent int
	// record is the offset of its symbol among the procedure's.
	record uint32
	id     uint32
	rows   rows
	name   atomic.Pointer[string]
}

func (s *site) nameIn(m *module) string {
	if s.name.Load() == nil {
		s.name.Store(new(m.inlineeName(s.id)))
	}
	return *s.name.Load()
}

// readInlineTree returns nil if nothing was inlined.
func (p *procedure) readInlineTree() *inlineTree {
	var sites []site
	var spans []span.Span
	var all rows
	m, parent := p.module, -1
	for c := m.children(p.record); c.Left() > 0; {
		record := uint32(c.Pos())
		switch kind, body := nextRecord(&c); kind {
		case symInlineSite, symInlineSiteCounted:
			body.Skip(8)
			id := body.U32()
			if kind == symInlineSiteCounted {
				body.Skip(4)
			}
			first := len(all)
			all = p.appendAnnotations(all, body, m.inlinees()[id])
			spans = appendSpans(spans, all[first:], uint64(len(sites)))
			sites = append(sites, site{parent: parent, record: record, id: id, rows: all[first:]})
			parent = len(sites) - 1
		case symInlineSiteEnd:
			if parent >= 0 {
				parent = sites[parent].parent
			}
		}
	}
	if len(sites) == 0 {
		return nil
	}
	return &inlineTree{sites, span.NewMap(spans, span.Highest)}
}

func appendSpans(spans []span.Span, rows rows, owner uint64) []span.Span {
	for _, r := range rows {
		last := len(spans) - 1
		switch {
		case r.start >= r.end:
		case last >= 0 && spans[last].Owner == owner && spans[last].High == uint64(r.start):
			spans[last].High = uint64(r.end)
		default:
			spans = append(spans, span.Span{Low: uint64(r.start), High: uint64(r.end), Owner: owner})
		}
	}
	return spans
}

// siteAt returns the innermost site at an address, or -1.
func (t *inlineTree) siteAt(address uint32) int {
	if t != nil {
		if found, ok := t.innermost.Find(uint64(address)); ok {
			return int(found.Owner)
		}
	}
	return -1
}

// appendAnnotations decodes a site's lines. state has the line that its function starts on.
func (p *procedure) appendAnnotations(all rows, c cursor.Cursor, state row) rows {
	first := len(all)
	state.start = p.start
	// closeRow ends the last row, unless its length was given.
	closeRow := func(end uint32) {
		if last := len(all) - 1; last >= first && all[last].end == 0 {
			all[last].end = end
		}
	}
	emit := func(advance uint32) {
		state.start += advance
		closeRow(state.start)
		all = append(all, state)
	}
	for op := compressed(&c); op != annotationEnd && op <= setEndColumn; op = compressed(&c) {
		switch operand := compressed(&c); op {
		case setOffset:
			state.start = p.start + operand
		case addOffset:
			emit(operand)
		case setLength:
			state.start += operand
			closeRow(state.start)
		case setFile:
			state.file = operand
		case addLine:
			state.line += signed(operand)
		case setColumn:
			state.column = operand
		case addOffsetAndLine:
			state.line += signed(operand >> 4)
			emit(operand & 15)
		case setLengthAddOffset:
			// Unlike setLength, this leaves the next offset to count from the row's start.
			emit(compressed(&c))
			closeRow(state.start + operand)
		}
	}
	slices.SortStableFunc(all[first:], func(a, b row) int { return cmp.Compare(a.start, b.start) })
	return all
}

// compressed consumes a number of 1, 2 or 4 bytes.
func compressed(c *cursor.Cursor) uint32 {
	first := uint32(c.U8())
	switch {
	case first < 0x80:
		return first
	case first < 0xc0:
		return first&0x3f<<8 | uint32(c.U8())
	}
	return first&0x1f<<24 | uint32(c.U8())<<16 | uint32(c.U8())<<8 | uint32(c.U8())
}

// signed undoes the encoding that keeps the sign in the lowest bit.
func signed(operand uint32) uint32 {
	if operand&1 != 0 {
		return -(operand >> 1)
	}
	return operand >> 1
}
