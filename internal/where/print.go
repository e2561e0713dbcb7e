package where

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/terminal"
)

// contextLines is how many lines of source are shown on each side.
const contextLines = 4

// Printer writes places as text.
type Printer struct {
	Image   *module.Image
	Sources source.Map
	terminal.Palette
}

// Print writes each place's ranges and chain. A line of source is quoted the first time that it comes up.
func (p Printer) Print(w io.Writer, places []Place) error {
	out := bufio.NewWriter(w)
	quoted := map[string]bool{}
	for i, place := range places {
		if i > 0 {
			fmt.Fprintln(out)
		}
		fmt.Fprintln(out, p.Paint(terminal.Strong, place.Subject)+p.ranges(place.Ranges))
		for depth, frame := range place.Chain {
			fmt.Fprintln(out, p.frame(frame, depth < len(place.Chain)-1))
			if key := fmt.Sprint(frame.File, ":", frame.Line); depth == 0 && frame.Line > 0 && !quoted[key] {
				quoted[key] = true
				p.quote(out, frame)
			}
		}
	}
	if hint := strings.TrimPrefix(advice(p.Image), "; it"); hint != "" {
		fmt.Fprintf(out, "\n%s%s.\n", terminal.Clean(p.Image.Path), hint)
	}
	return out.Flush()
}

func (p Printer) ranges(ranges []dwarf.Range) string {
	var parts []string
	var size uint64
	for _, r := range ranges {
		low := p.Image.ShownAddress(r.Low)
		text := fmt.Sprintf("%#x to %#x", low, low+r.High-r.Low)
		parts, size = append(parts, p.Paint(terminal.Address, text)), size+r.High-r.Low
	}
	if size == 0 {
		return ""
	}
	return fmt.Sprintf(": %s (%s)", strings.Join(parts, ", "), terminal.Count(size, "byte"))
}

func (p Printer) frame(frame symbol.Frame, inlined bool) string {
	parts := []string{p.Paint(terminal.Function, cmp.Or(frame.Function, "??"))}
	if place := cmp.Or(p.Sources.Path(frame.File), frame.Object); frame.Line > 0 {
		parts = append(parts, p.Paint(terminal.Path, fmt.Sprintf("%s:%d", place, frame.Line)))
	} else if place != "" {
		parts = append(parts, p.Paint(terminal.Path, place))
	}
	if inlined {
		parts = append(parts, p.Paint(terminal.Faint, "inlined"))
	}
	return "  " + strings.Join(parts, "  ")
}

func (p Printer) quote(out io.Writer, frame symbol.Frame) {
	lines := p.Sources.Lines(frame.File, frame.Line-contextLines, frame.Line+contextLines)
	if len(lines) == 0 || lines[len(lines)-1].Number < frame.Line {
		fmt.Fprintln(out, "   ", p.Paint(terminal.Faint, "(no source here; --source-map OLD=NEW says where it is)"))
		return
	}
	for _, text := range source.Quote(lines, frame.Line, p.Palette) {
		fmt.Fprintln(out, "   ", strings.TrimRight(text, " "))
	}
}
