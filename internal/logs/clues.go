package logs

import (
	"bytes"
	"slices"
)

// clues finds the lines that are worth reading, with one fast search for each text.
type clues []clue

// clue is a text that marks a line, and where it next occurs in the lines in hand.
type clue struct {
	text []byte
	at   int
}

func allClues() clues {
	var texts []string
	for _, shape := range shapes {
		texts = append(texts, shape.clues...)
	}
	slices.Sort(texts)
	var all clues
	for _, text := range slices.Compact(texts) {
		all = append(all, clue{text: []byte(text)})
	}
	return all
}

// reset prepares for other lines.
func (all clues) reset() {
	for i := range all {
		all[i].at = -1
	}
}

// next returns the position of the first clue from a position on, or the end.
func (all clues) next(lines []byte, from int) int {
	first := len(lines)
	for i := range all {
		c := &all[i]
		for start := from; c.at < from || c.at < len(lines) && isPlainPointer(lines, c.at); start = c.at + 1 {
			c.at = len(lines)
			if found := bytes.Index(lines[start:], c.text); found >= 0 {
				c.at = start + found
			}
		}
		first = min(first, c.at)
	}
	return first
}

// isPlainPointer recognises the ways in which many logs have a pointer on every
// line, and no shape has one: "this=0x55d0", "object at 0x55d0", "buffer: 0x55d0 is full"
// and "[12:00] [0x55d0] started".
func isPlainPointer(lines []byte, at int) bool {
	if at < 3 || lines[at] != '0' {
		return false
	}
	isLower := func(c byte) bool { return 'a' <= c && c <= 'z' }
	switch before := lines[at-1]; {
	case before == '=' || before == '(' || before == '"':
		return true
	case before == ' ' && isLower(lines[at-2]):
		return lines[at-2] != 'm' // which may end a colour code
	case before == ' ' && lines[at-2] == ':':
		rest := afterNumber(lines[at:])
		endsLine := len(rest) > 0 && (rest[0] == '\n' || rest[0] == '\r')
		return endsLine && isLower(lines[at-3]) || len(rest) > 1 && rest[0] == ' ' && isLower(rest[1])
	case before == '[' && lines[at-2] == ' ':
		rest := afterNumber(lines[at:])
		word := lines[bytes.LastIndexAny(lines[:at-2], " ]\n")+1 : at-2]
		return len(rest) > 2 && rest[0] == ']' && rest[1] == ' ' && (isWord(rest[2]) || rest[2] == '[') && !bytes.ContainsAny(word, "/.)\x1b")
	}
	return false
}

func afterNumber(text []byte) []byte {
	n := len("0x")
	for n < len(text) && isHex(text[n]) {
		n++
	}
	return text[n:]
}
