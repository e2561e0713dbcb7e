package faultlog

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// word is a word of memory, and the line that gave it.
type word struct {
	value uint64
	line  int
}

// table is the rows of a dump, as they are laid out together.
type table struct {
	entries  []*entry
	wordSize uint64
	// unpadded means that the handler prints no leading zeros, so that a short number has lost no digit.
	unpadded bool
	words    map[uint64]word
}

func newTable(entries []*entry, wordSize int) *table {
	t := &table{entries: entries, wordSize: uint64(wordSize), words: map[uint64]word{}}
	short, padded := 0, 0
	for _, e := range entries {
		for _, f := range e.row.fields[1:] {
			if f.whole && f.padded {
				padded++
			} else if !f.whole && f.digits > 0 {
				short++
			}
		}
	}
	t.unpadded = short > padded
	return t
}

func (t *table) isSound(f field) bool { return f.whole || f.skipped || t.unpadded && !f.garbled }

// soundStart returns the fields before the first that is damaged.
func (t *table) soundStart(fields []field) []field {
	if end := slices.IndexFunc(fields, func(f field) bool { return !t.isSound(f) }); end >= 0 {
		return fields[:end]
	}
	return fields
}

// put keeps the first word that is given for an address.
func (t *table) put(address uint64, fields []field, line int) {
	for i, f := range fields {
		at := address + uint64(i)*t.wordSize
		if _, taken := t.words[at]; !taken && t.isSound(f) && !f.skipped && at >= address {
			t.words[at] = word{f.value, line}
		}
	}
}

// layout returns the column that holds addresses, and the usual number of words after it, or zero if no two rows are in turn.
func (t *table) layout() (column, width int) {
	votes := map[[2]int]int{}
	for i := 1; i < len(t.entries); i++ {
		above, below := t.entries[i-1].row.fields, t.entries[i].row.fields
		for c := 0; c < 2 && c+1 < min(len(above), len(below)); c++ {
			step := max(above[c].value, below[c].value) - min(above[c].value, below[c].value)
			if count := step / t.wordSize; step%t.wordSize == 0 && above[c].value%t.wordSize == 0 && count > 0 && count <= uint64(len(above)-c-1) && count+2 > uint64(len(above)-c-1) {
				key := [2]int{c, int(count)}
				if votes[key]++; votes[key] > votes[[2]int{column, width}] {
					column, width = c, int(count)
				}
			}
		}
	}
	// Words of the stack may happen to be in turn, though few are.
	if 2*votes[[2]int{column, width}] < len(t.entries)-1 && !slices.ContainsFunc(t.entries, func(e *entry) bool { return len(e.row.fields) > column+1 && e.row.fields[column].marked }) {
		return 0, 0
	}
	return column, width
}

// placeByAddress reads the rows that start with their address, and returns those.
func (t *table) placeByAddress() (used []*entry) {
	column, width := t.layout()
	stride := uint64(width) * t.wordSize
	addressOf := func(i int) uint64 {
		if i < 0 || i >= len(t.entries) || len(t.entries[i].row.fields) < column+2 {
			return 0
		}
		return t.entries[i].row.fields[column].value
	}
	// A row that is out of turn may have a garbled address, so it gives way to the others.
	for _, wanted := range []bool{true, false} {
		for i, e := range t.entries {
			address := addressOf(i)
			isFollowed := width > 0 && addressOf(i+1) == address+stride
			isInTurn := isFollowed || width > 0 && (addressOf(i-1) == address-stride || addressOf(i-1) == address+stride || addressOf(i+1) == address-stride)
			if address == 0 || address%t.wordSize != 0 || isInTurn != wanted || !isInTurn && !e.row.fields[column].marked {
				continue
			}
			fields := e.row.fields[column+1:]
			switch sound := t.soundStart(fields); {
			case len(fields) == width:
			case isFollowed && len(sound) == len(fields) && len(fields) < width && !e.row.hasRest:
				fields = nil // It has lost a word, and nothing shows which.
			default:
				fields = sound[:min(len(sound), cmp.Or(width, len(sound)))]
			}
			t.put(address, fields, e.Line)
			used = append(used, e)
		}
	}
	return used
}

// inTurn returns the first run of rows that has only words, for as long as none can have been lost.
func (t *table) inTurn() (run []*entry) {
	for _, e := range t.entries {
		isWords := !e.row.hasRest && (e.row.heading != "" || speaksOfStack(e.lead)) && !slices.ContainsFunc(
			[]string{"base", "size", "top", "used", "limit", "start", "end", "pointer", "bottom"}, func(w string) bool { return strings.Contains(" "+e.lead, " "+w+" ") })
		switch {
		case len(run) == 0 && !isWords:
			continue
		case len(run) > 0 && (e.afterGap || !continues(run, e) || len(t.soundStart(run[len(run)-1].row.words())) != len(run[0].row.words())):
			return run
		}
		run = append(run, e)
	}
	return run
}

// continues reports whether a row has the next ordinal, where rows are counted from zero, in words or bytes and in either base.
func continues(run []*entry, e *entry) bool {
	if first, ok := parseNumber(run[0].row.ordinal); !ok || first.value != 0 || e.row.ordinal == run[0].row.ordinal {
		return true
	}
	words := uint64(len(run) * len(run[0].row.words()))
	inHex, _ := parseNumber(e.row.ordinal)
	inDecimal, _ := strconv.ParseUint(e.row.ordinal, 10, 64)
	return slices.ContainsFunc([]uint64{inHex.value, inDecimal}, func(n uint64) bool { return n == words || n == 4*words || n == 8*words || n == uint64(len(run)) })
}

// placeFrom reads a run of rows as the words from an address on.
func (t *table) placeFrom(address uint64, run []*entry) {
	for _, e := range run {
		t.put(address, t.soundStart(e.row.words()), e.Line)
		address += uint64(len(e.row.words())) * t.wordSize
	}
}
