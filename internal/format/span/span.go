// Package span finds which of many address ranges, which may overlap, holds an address.
package span

import (
	"cmp"
	"slices"
)

// Span is the addresses from Low up to, but not including, High, and a number that says whose they are.
type Span struct {
	Low, High uint64
	Owner     uint64
}

// Map is sorted spans that do not overlap.
type Map []Span

// Lowest prefers the span with the lesser owner.
func Lowest(a, b Span) bool { return a.Owner < b.Owner }

// Highest prefers the span with the greater owner.
func Highest(a, b Span) bool { return a.Owner > b.Owner }

// NewMap takes over spans, none of them empty. Where they overlap, an address goes to the one that wins.
func NewMap(spans []Span, wins func(a, b Span) bool) Map {
	spans = Sorted(spans)
	for i := 1; i < len(spans); i++ {
		if spans[i].Low < spans[i-1].High {
			return sweep(spans, wins)
		}
	}
	return spans
}

// Sorted takes over spans, and sorts them by Low. For a symbol table, dealing by digits is several times quicker than comparing.
func Sorted(spans []Span) []Span {
	const worthDealing, digitBits = 512, 11
	byLow := func(a, b Span) int { return cmp.Compare(a.Low, b.Low) }
	if len(spans) < worthDealing || slices.IsSortedFunc(spans, byLow) {
		slices.SortFunc(spans, byLow)
		return spans
	}
	var differing uint64
	for _, s := range spans {
		differing |= s.Low ^ spans[0].Low
	}
	dealt := make([]Span, len(spans))
	for shift := 0; differing>>shift != 0; shift += digitBits {
		var starts [1<<digitBits + 1]int
		for _, s := range spans {
			starts[s.Low>>shift%(1<<digitBits)+1]++
		}
		for digit := range 1 << digitBits {
			starts[digit+1] += starts[digit]
		}
		for _, s := range spans {
			next := &starts[s.Low>>shift%(1<<digitBits)]
			dealt[*next] = s
			*next++
		}
		spans, dealt = dealt, spans
	}
	return spans
}

func sweep(spans []Span, wins func(a, b Span) bool) Map {
	flat := make(Map, 0, len(spans))
	open := heap{wins: wins}
	for at := uint64(0); len(spans) > 0 || len(open.spans) > 0; {
		if len(open.spans) == 0 {
			at = spans[0].Low
		}
		for ; len(spans) > 0 && spans[0].Low <= at; spans = spans[1:] {
			open.push(spans[0])
		}
		piece := Span{at, open.spans[0].High, open.spans[0].Owner}
		if len(spans) > 0 {
			piece.High = min(piece.High, spans[0].Low)
		}
		if last := len(flat) - 1; last >= 0 && flat[last].High == at && flat[last].Owner == piece.Owner {
			flat[last].High = piece.High
		} else {
			flat = append(flat, piece)
		}
		for at = piece.High; len(open.spans) > 0 && open.spans[0].High <= at; {
			open.pop()
		}
	}
	return flat
}

// Find returns the span that holds an address.
func (m Map) Find(address uint64) (Span, bool) {
	low, high := 0, len(m)
	for low < high {
		if middle := int(uint(low+high) >> 1); m[middle].High <= address {
			low = middle + 1
		} else {
			high = middle
		}
	}
	if low < len(m) && m[low].Low <= address {
		return m[low], true
	}
	return Span{}, false
}

// heap keeps the winning span first. container/heap would allocate for each span.
type heap struct {
	spans []Span
	wins  func(a, b Span) bool
}

func (h *heap) push(s Span) {
	h.spans = append(h.spans, s)
	for i := len(h.spans) - 1; i > 0 && h.wins(h.spans[i], h.spans[(i-1)/2]); i = (i - 1) / 2 {
		h.spans[i], h.spans[(i-1)/2] = h.spans[(i-1)/2], h.spans[i]
	}
}

func (h *heap) pop() {
	last := len(h.spans) - 1
	h.spans[0] = h.spans[last]
	h.spans = h.spans[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && h.wins(h.spans[child+1], h.spans[child]) {
			child++
		}
		if !h.wins(h.spans[child], h.spans[i]) {
			return
		}
		h.spans[i], h.spans[child] = h.spans[child], h.spans[i]
	}
}
