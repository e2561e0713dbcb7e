package hooklog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLine is the longest line that a log may have.
const maxLine = 16 << 20

// record is one call of a hook.
type record struct {
	enter          bool
	site, function uint64
}

// parser puts records together from words. The program's own output may be mixed in.
type parser struct {
	record
	// need is how many addresses the record still lacks.
	need int
	use  func(record)
}

// parse reads a log's records, and returns how many began but never got their addresses.
func parse(log io.Reader, use func(record)) (broken int, err error) {
	lines := bufio.NewScanner(transform.NewReader(log, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 64<<10), maxLine)
	p := parser{use: use}
	for lines.Scan() {
		for word := range bytes.FieldsFuncSeq(lines.Bytes(), isSeparator) {
			if enter := isKeyword(word, "Enter"); enter || isKeyword(word, "Exit") {
				if p.need == 1 {
					broken++
				}
				p.enter, p.need = enter, 2
			} else if address, ok := parseAddress(word); ok {
				p.add(address)
			} else if p.need == 2 { // It was a word in a sentence.
				p.need = 0
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return broken, fmt.Errorf("it has a line of over %d bytes, so it is no log of hooks", maxLine)
	}
	return broken, lines.Err()
}

func (p *parser) add(address uint64) {
	switch p.need {
	case 2:
		p.site, p.need = address, 1
	case 1:
		p.function, p.need = address, 0
		p.use(p.record)
	}
}

// isKeyword allows for output of the program's that did not end its line.
func isKeyword(word []byte, keyword string) bool {
	return bytes.HasSuffix(word, []byte(keyword)) || bytes.EqualFold(word, []byte(keyword))
}

func isSeparator(r rune) bool {
	return r <= ' ' || r == ',' || r == ':' || r == ';' || r == '[' || r == ']' || r == '>' || r == '<'
}

// parseAddress reads what %p or %lx prints. With no 0x, a short word is more likely the program's output.
func parseAddress(word []byte) (uint64, bool) {
	const leastBareDigits = 4
	switch {
	case len(word) > 2 && word[0] == '0' && word[1]|' ' == 'x':
		word = word[2:]
	case len(word) < leastBareDigits:
		return 0, false
	case string(word) == "(nil)":
		return 0, true
	}
	address, err := strconv.ParseUint(string(word), 16, 64)
	return address, err == nil
}
