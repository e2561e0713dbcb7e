package logs

import "strings"

// shape is one producer's way of printing a trace.
type shape struct {
	// clues are texts, one of which is in every line that can start a trace. Text without any is passed over in bulk.
	clues []string
	// read looks for the shape anywhere in a line, adds what it finds, and reports whether there was anything.
	read func(line string, into *block) bool
	// patience is how many other lines may come before a later one that bears on the trace.
	patience int
}

var hexClues = []string{"0x", "0X"}

// shapes are tried in order, so the looser ones come last.
var shapes = []shape{
	{hexClues, readRuntime, 3},
	{[]string{"layout of "}, readRuntimeLayout, 3},
	{hexClues, readSanitizer, 3},
	{hexClues, readReport, 400},
	{hexClues, readGDB, 3},
	{hexClues, readGlog, 3},
	{hexClues, readBoost, 3},
	{hexClues, readRust, 8},
	{hexClues, readESP, 12},
	{hexClues, readExecinfo, 3},
	{hexClues, readGlibc, 6},
	{[]string{"pc 0"}, readAndroid, 3},
	{[]string{"segfault at ", "traps: "}, readKernel, 3},
	{[]string{"r-xp "}, readMemoryMap, 6},
	{[]string{"Fault", "Exception Offset"}, readWindowsEvent, 12},
	{hexClues, readModuleOffset, 3},
	{hexClues, readAddress, 3},
}

// read gives each of a line's parts to the first shape that knows it.
func (b *block) read(line string) {
	for part := range parts(line) {
		known := false
		for i := 0; i < len(shapes) && !known; i++ {
			b.shape = &shapes[i]
			known = b.shape.read(part, b)
		}
		// Blank lines, and the end of a quoted string, do not part two frames.
		if rest := strings.TrimLeft(part, "> \t"); known {
			b.gap, b.patience = 0, max(b.patience, b.shape.patience)
		} else if rest != "" && !strings.HasPrefix(rest, `",`) && !strings.HasPrefix(rest, `"}`) {
			b.gap++
		}
	}
}

// frameNumber finds the last mark such as "#3 ", since a prefix may have one too, and returns its number and a scanner after it.
func frameNumber(line string) (int, scanner) {
	// Searching forwards is much the faster way to find that there is none.
	if !strings.Contains(line, "#") {
		return 0, scanner{failed: true}
	}
	for end := len(line); ; {
		if end = strings.LastIndexByte(line[:end], '#'); end < 0 {
			return 0, scanner{failed: true}
		}
		s := scanner{rest: line[end+1:]}
		number := s.decimal()
		if s.spaces(); s.ok() {
			return number, s
		}
	}
}
