package faultlog

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// placeholder stands for a word that a row leaves out.
const placeholder = "xxxxxxxx"

// row is a run of numbers. Only its neighbours can tell whether the first is an address.
type row struct {
	fields []field
	// ordinal is the short number before them, as in "sp+0x10:" and "stack[4] =".
	ordinal string
	// hasRest is set if other text follows.
	hasRest bool
	heading string
	// mayStartWithTime is set if the first is in brackets, at the start of the line.
	mayStartWithTime bool
}

// field is a number in a row, or what is left of one.
type field struct {
	number
	// whole means that it has all of a word's digits, and marked that a colon or the like follows it.
	whole, marked, garbled, skipped bool
}

// address returns the first number of a row, if that is marked as an address. The row may be nil.
func (r *row) address() (uint64, bool) {
	if r == nil || len(r.fields) < 2 || !r.fields[0].marked {
		return 0, false
	}
	return r.fields[0].value, true
}

// words returns the fields of a row that has no address.
func (r *row) words() []field {
	if r.mayStartWithTime {
		return r.fields[1:]
	}
	return r.fields
}

// readRow returns nil if a line has no number as wide as an address.
func readRow(text string, wordSize int) *row {
	const shortestAddress = 5
	var r row
	for token, marked := range tokens(text) {
		n, isNumber := parseNumber(token)
		f := field{number: n, whole: n.digits == 2*wordSize || n.digits == 8, marked: marked}
		switch {
		case len(r.fields) == 0 && (f.whole || n.prefixed && n.digits >= shortestAddress):
		case len(r.fields) == 0:
			if isNumber {
				r.ordinal = token
			}
			continue
		case isNumber:
		case token == placeholder:
			f.skipped = true
		case isGarbledNumber(token):
			f.garbled = true
		case len(r.fields) == 1 && slices.Contains([]string{"data", "value", "val"}, token):
			r.fields[0].marked = true
			continue
		case len(r.fields) == 1 && !r.hasRest:
			// That may have been a time, in the line's prefix.
			if later := readRow(text[strings.Index(text, token)+len(token):], wordSize); later != nil {
				return later
			}
			fallthrough
		default:
			r.hasRest = true
		}
		if r.hasRest {
			break
		}
		r.fields = append(r.fields, f)
	}
	if len(r.fields) == 0 {
		return nil
	}
	r.joinBytes(wordSize)
	r.mayStartWithTime = strings.HasPrefix(text, fmt.Sprintf("[%08x] ", r.fields[0].value)) && len(r.fields) > 1
	return &r
}

// tokens yields what stands between spaces, brackets and marks, and whether a mark follows. It skips gdb's "<stack+12>".
func tokens(text string) func(yield func(string, bool) bool) {
	const marks, separators = ":=|>", " \t,;[]()*@+-:=|>"
	return func(yield func(string, bool) bool) {
		for {
			text = strings.TrimLeft(text, separators)
			end := strings.IndexAny(text, separators)
			if end < 0 {
				end = len(text)
			}
			token := text[:end]
			if text = text[end:]; strings.HasPrefix(text, " <") && strings.Contains(text, ">:") {
				_, text, _ = strings.Cut(text, ">")
			}
			after := text[:len(text)-len(strings.TrimLeft(text, separators))]
			if token == "" || !yield(token, strings.ContainsAny(after, marks)) {
				return
			}
		}
	}
}

// isGarbledNumber tells what is left of a number from a remark, or a column of characters.
func isGarbledNumber(token string) bool {
	const fewestDigits = 5
	digits := 0
	for i := range len(token) {
		if isHex(token[i]) {
			digits++
		}
	}
	return digits >= fewestDigits && 3*digits >= 2*len(token) && strings.ContainsAny(token, "0123456789")
}

// joinBytes makes words of a row of bytes. The CPUs that have Firmware are all little-endian.
func (r *row) joinBytes(wordSize int) {
	first := 1
	if len(r.fields) > 1 && r.fields[1].whole {
		first++ // A time comes before the address.
	}
	bytes := r.fields[first:]
	if end := slices.IndexFunc(bytes, func(f field) bool { return f.digits != 2 || f.prefixed }); end >= 0 {
		bytes = bytes[:end]
	}
	if len(bytes) < wordSize {
		return
	}
	words := slices.Clone(r.fields[:first])
	for ; len(bytes) >= wordSize; bytes = bytes[wordSize:] {
		word := field{number: number{digits: 2 * wordSize}, whole: true}
		for i, b := range bytes[:wordSize] {
			word.value |= b.value << (8 * i)
		}
		words = append(words, word)
	}
	r.fields, r.hasRest = words, false
}

// word is one of memory, and the line that gave it.
type word struct {
	value uint64
	line  int
}

// table is the rows of a dump, as they are laid out together.
type table struct {
	entries  []*entry
	wordSize uint64
	// unpadded means that a short number is not for that a damaged one.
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
