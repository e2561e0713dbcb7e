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

// isPlainPointer recognises the likes of "this=0x55d0" and "object at 0x55d0". Many
// logs are full of them, and no shape has one. An m may end a colour code.
func isPlainPointer(lines []byte, at int) bool {
	if at < 2 || lines[at] != '0' {
		return false
	}
	word := lines[at-2]
	return lines[at-1] == '=' || lines[at-1] == '(' || lines[at-1] == '"' || lines[at-1] == ' ' && 'a' <= word && word <= 'z' && word != 'm'
}
