package where

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/format/dwarf"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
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
	// Full shortens no name or path.
	Full bool
}

// Print writes each place's ranges and chain. A line of source is quoted the first time that it comes up.
func (p Printer) Print(w io.Writer, places []Place) error {
	out := bufio.NewWriter(w)
	quoted, files := map[string]bool{}, source.Files{Map: p.Sources}
	// Any place may prove that a file has changed, so all are opened first.
	sources := make([]*source.File, len(places))
	for i, place := range places {
		if len(place.Chain) > 0 && place.Chain[0].Line > 0 && len(place.Ranges) > 0 {
			sources[i] = files.Open(p.Image, place.Ranges[0].Low, place.Chain[0].File, place.Chain[0].Line)
		}
	}
	shown := p.namesIn(places)
	for i, place := range places {
		if i > 0 {
			fmt.Fprintln(out)
		}
		fmt.Fprintln(out, p.Paint(terminal.Strong, strings.Replace(place.Subject, place.function, shown[place.function], 1))+p.ranges(place.Ranges))
		for depth, frame := range place.Chain {
			fmt.Fprintln(out, p.frame(frame, shown[frame.Function], depth < len(place.Chain)-1))
			if key := fmt.Sprint(frame.File, ":", frame.Line); depth == 0 && sources[i] != nil && !quoted[key] {
				quoted[key] = true
				p.quote(out, sources[i], frame.Line)
			}
		}
	}
	if hint := strings.TrimPrefix(advice(p.Image), "; it"); hint != "" {
		fmt.Fprintf(out, "\n%s%s.\n", terminal.Clean(p.Image.Path), hint)
	}
	return out.Flush()
}

// namesIn returns how to write each function. Overloads are kept apart, since a question may find several.
func (p Printer) namesIn(places []Place) map[string]string {
	full := map[string]string{}
	for _, place := range places {
		full[place.function] = place.function
		for _, frame := range place.Chain {
			full[frame.Function] = frame.Function
		}
	}
	if p.Full {
		return full
	}
	return names.Unique(slices.Collect(maps.Keys(full)))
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

func (p Printer) frame(frame symbol.Frame, name string, inlined bool) string {
	parts := []string{p.Paint(terminal.Function, frame.Caveat.Qualify(cmp.Or(name, "??"), p.Full))}
	paths := names.Shortener{Full: p.Full}
	if place := cmp.Or(paths.Path(p.Sources.Path(frame.File)), frame.Object); frame.Line > 0 {
		parts = append(parts, p.Paint(terminal.Path, fmt.Sprintf("%s:%d", place, frame.Line)))
	} else if place != "" {
		parts = append(parts, p.Paint(terminal.Path, place))
	}
	if inlined {
		parts = append(parts, p.Paint(terminal.Faint, "inlined"))
	}
	return "  " + strings.Join(parts, "  ")
}

func (p Printer) quote(out io.Writer, file *source.File, line int) {
	lines := file.Around(line, contextLines)
	if len(lines) == 0 {
		why := cmp.Or(strings.TrimSuffix(file.Note(), "."), "no source here; --source-map OLD=NEW says where it is")
		fmt.Fprintln(out, "   ", p.Paint(terminal.Faint, "("+why+")"))
	}
	for _, text := range source.Quote(lines, line, file.State == source.Newer, p.Palette) {
		fmt.Fprintln(out, "   ", strings.TrimRight(text, " "))
	}
}
