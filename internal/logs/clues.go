package logs

import "strings"

// clues finds the lines that start a report of several lines, with one fast search for each text.
type clues []clue

// clue is a text that marks a line, and where it next occurs in the lines in hand.
type clue struct {
	text string
	at   int
}

func allClues() clues {
	var all clues
	for _, reader := range lineReaders {
		for _, text := range reader.clues {
			all = append(all, clue{text: text})
		}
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
func (all clues) next(lines string, from int) int {
	first := len(lines)
	for i := range all {
		c := &all[i]
		if c.at < from {
			c.at = len(lines)
			if found := strings.Index(lines[from:], c.text); found >= 0 {
				c.at = from + found
			}
		}
		first = min(first, c.at)
	}
	return first
}

// lineReader reads whole lines that mean something only together with others.
type lineReader struct {
	// clues are texts, one of which is in each such line that facts.Worth would pass over and that can come first.
	clues []string
	// read reports whether the line was its own.
	read func(line string, into *block) bool
}

var lineReaders = []lineReader{
	{[]string{"layout of "}, readRuntimeLayout},
	{[]string{"Fault", "Exception Offset"}, readWindowsEvent},
	{nil, readESP},
	{nil, readKernelCode},
}
