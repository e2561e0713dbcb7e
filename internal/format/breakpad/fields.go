package breakpad

import (
	"bytes"
	"strconv"
)

// fields reads the words of one line. A failure sticks.
type fields struct {
	rest   []byte
	failed bool
}

func nextLine(data []byte) (line fields, rest []byte) {
	text, rest, _ := bytes.Cut(data, []byte{'\n'})
	return fields{rest: bytes.TrimRight(text, "\r ")}, rest
}

// skipLines passes the lines at the start of data that belong together.
func skipLines(data []byte, belongs func(line []byte) bool) []byte {
	for len(data) > 0 && belongs(data) {
		_, data, _ = bytes.Cut(data, []byte{'\n'})
	}
	return data
}

// take consumes a prefix, if the line goes on with it.
func (f *fields) take(prefix string) (found bool) {
	f.rest, found = bytes.CutPrefix(f.rest, []byte(prefix))
	return found
}

func (f *fields) word() (word []byte) {
	word, f.rest, _ = bytes.Cut(f.rest, []byte{' '})
	return word
}

func (f *fields) number(base int) uint64 {
	n, err := strconv.ParseUint(string(f.word()), base, 64)
	f.failed = f.failed || err != nil
	return n
}

func (f *fields) hex() uint64     { return f.number(16) }
func (f *fields) decimal() uint64 { return f.number(10) }
