package faultlog

import (
	"fmt"
	"slices"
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
