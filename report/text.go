package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/terminal"
)

// TextOptions say how the text form looks.
type TextOptions struct {
	// All shows every thread, not only the one that crashed.
	All bool
	// Palette adds a terminal's colours.
	Palette bool
	// Full shortens no name or path, folds no library's frames, and leaves out no register or note.
	Full bool
	// Width is how many columns a line may take. Zero means 160.
	Width int
}

// textWriter writes one report.
type textWriter struct {
	*bufio.Writer
	terminal.Palette
	report *Report
	// Full and Width are the options', and Width is never too small to lay a line out in.
	Full  bool
	Width int
	// folder is the working folder, which paths are shown relative to.
	folder string
	// unresolved holds the modules of the frames that were shown by offset.
	unresolved map[string]bool
	// shown holds the modules of the frames that were not folded, and folded says that some were.
	shown  map[string]bool
	folded bool
	// paths holds those that have been shortened.
	paths map[string]string
	// program is the path of the main module.
	program string
}

// WriteText writes the report for a person to read.
func (r *Report) WriteText(w io.Writer, options TextOptions) error {
	t := newTextWriter(w, r, options)
	t.program = r.mainModule()
	t.opening()
	threads, crashed := r.Threads, r.crashed()
	// The registers of an abort only describe the system call that sent the signal.
	hasRegisters := crashed && len(threads) > 0 && (t.Full || !r.aborted())
	if crashed && len(threads) > 0 {
		t.line("")
		t.stack(&threads[0])
		t.anatomy(&threads[0])
		if hasRegisters {
			t.line("")
			t.registers(&threads[0])
		}
		t.firstThrow()
		threads = threads[1:]
	}
	unshown := 0
	if i := slices.IndexFunc(threads, r.isFocused); i >= 0 && !options.All {
		t.groups(threads[i : i+1])
	} else if options.All || !crashed {
		t.groups(threads)
	} else {
		unshown = len(threads)
	}
	if (crashed || t.folded) && (!hasRegisters || unshown < len(threads)) {
		t.line("")
	}
	t.closing(unshown)
	t.context()
	t.memoryMap()
	t.printed()
	t.footnotes()
	return t.Flush()
}

func newTextWriter(w io.Writer, r *Report, options TextOptions) *textWriter {
	folder, _ := os.Getwd()
	const narrowest = 60
	return &textWriter{
		Writer: bufio.NewWriter(w), Palette: terminal.Palette(options.Palette), report: r, folder: folder,
		unresolved: map[string]bool{}, shown: map[string]bool{}, paths: map[string]string{},
		Full: options.Full, Width: max(cmp.Or(options.Width, terminal.PipeWidth), narrowest),
	}
}

// line writes parts that are already painted. Flush reports any error.
func (t *textWriter) line(parts ...string) {
	_, _ = t.WriteString(strings.TrimRight(strings.Join(parts, ""), " ") + "\n")
}

// paragraph writes a lead and some text after a margin, and wraps the text to the width.
func (t *textWriter) paragraph(margin int, leadStyle terminal.Style, lead string, style terminal.Style, text string) {
	width, hanging := t.Width-margin, min(terminal.Columns(lead), len("note: "))
	if t.Full {
		width = math.MaxInt
	}
	before := strings.Repeat(" ", margin) + t.Paint(leadStyle, lead)
	for _, line := range terminal.Wrap(text, width-terminal.Columns(lead), width-hanging) {
		t.line(before, t.Paint(style, line))
		before = strings.Repeat(" ", margin+hanging)
	}
}

// registers writes as many columns as there is room for.
func (t *textWriter) registers(thread *Thread) {
	var cells [][2]string
	for name, value := range t.report.registersOf(thread) {
		cells = append(cells, [2]string{fmt.Sprintf("%-3s ", name), value.String()})
	}
	const mostPerLine, gap = 8, 2
	var widths []int
	for perLine, total := mostPerLine, math.MaxInt; perLine > 0 && total-gap > t.Width; perLine-- {
		widths, total = make([]int, perLine), 0
		for i, cell := range cells {
			widths[i%perLine] = max(widths[i%perLine], terminal.Columns(cell[0])+len(cell[1])+gap)
		}
		for _, width := range widths {
			total += width
		}
	}
	for row := range slices.Chunk(cells, len(widths)) {
		var parts []string
		for i, cell := range row {
			parts = append(parts, t.Paint(terminal.Faint, cell[0]), t.cell(terminal.Plain, cell[1], widths[i]-terminal.Columns(cell[0])))
		}
		t.line(parts...)
	}
}
