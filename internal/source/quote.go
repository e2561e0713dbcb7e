package source

import (
	"fmt"
	"strconv"

	"github.com/backtrail/backtrail/internal/terminal"
)

// Quote lays lines out for a terminal, numbered, with the current one marked and no blank ones at the ends.
// newer says that they come from a file that is Newer.
func Quote(lines []Line, current int, newer bool, palette terminal.Palette) []string {
	for len(lines) > 1 && lines[0].Text == "" && lines[0].Number != current {
		lines = lines[1:]
	}
	for len(lines) > 1 && lines[len(lines)-1].Text == "" && lines[len(lines)-1].Number != current {
		lines = lines[:len(lines)-1]
	}
	quoted := make([]string, len(lines))
	for i, line := range lines {
		gutter := fmt.Sprintf("%*d |", len(strconv.Itoa(lines[len(lines)-1].Number)), line.Number)
		if line.Number == current {
			quoted[i] = palette.Paint(terminal.Alarm, "> ") + palette.Paint(terminal.Strong, gutter+" "+line.Text)
			if newer {
				quoted[i] += palette.Paint(terminal.Caution, "  ("+NewerMark+")")
			}
		} else {
			quoted[i] = "  " + palette.Paint(terminal.Faint, gutter) + " " + terminal.Clean(line.Text)
		}
	}
	return quoted
}
