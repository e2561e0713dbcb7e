package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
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
	// program is the path of the main module.
	program string
}

// WriteText writes the report for a person to read.
func (r *Report) WriteText(w io.Writer, options TextOptions) error {
	t := newTextWriter(w, r, options)
	t.program = r.Program
	if i := slices.IndexFunc(r.Modules, func(m Module) bool { return m.Main }); i >= 0 {
		t.program = r.Modules[i].Path
	}
	t.opening()
	threads, crashed := r.Threads, r.crashed()
	if crashed && len(threads) > 0 {
		t.line("")
		t.stack(&threads[0])
		t.anatomy(&threads[0])
		t.line("")
		t.registers(&threads[0])
		threads = threads[1:]
	}
	if i := slices.IndexFunc(threads, r.isFocused); i >= 0 && !options.All {
		t.groups(threads[i : i+1])
	} else if options.All || !crashed {
		t.groups(threads)
	} else if len(threads) > 0 {
		t.line(t.Paint(terminal.Faint, terminal.Count(len(threads), "other thread")+": --all shows every thread."))
	}
	t.memoryMap()
	t.printed()
	t.footnotes()
	return t.Flush()
}

func newTextWriter(w io.Writer, r *Report, options TextOptions) *textWriter {
	folder, _ := os.Getwd()
	const narrowest = 60
	return &textWriter{
		Writer: bufio.NewWriter(w), Palette: terminal.Palette(options.Palette), report: r, folder: folder, unresolved: map[string]bool{},
		Full: options.Full, Width: max(cmp.Or(options.Width, terminal.PipeWidth), narrowest),
	}
}

// line writes parts that are already painted. Flush reports any error.
func (t *textWriter) line(parts ...string) {
	_, _ = t.WriteString(strings.TrimRight(strings.Join(parts, ""), " ") + "\n")
}

func (t *textWriter) headline() {
	r := t.report
	program, fate := r.headline()
	line := t.Paint(terminal.Strong, program)
	if fate != "" {
		line += " " + fate + " " + t.Paint(terminal.Alarm, r.Crash.Summary)
	}
	facts := fmt.Sprintf("process %d, %s", r.Process, terminal.Count(len(r.Threads), "thread"))
	if r.crashed() && len(r.Threads) > 0 {
		facts = r.Crash.signal() + ", thread " + describeThread(&r.Threads[0])
	}
	t.line(line, t.Paint(terminal.Faint, " ("+facts+")"))
	if losses := r.losses(); losses != "" {
		t.line(terminal.Clean(losses))
	}
}

func (t *textWriter) registers(thread *Thread) {
	const perLine = 4
	var cells []string
	for name, value := range t.report.registersOf(thread) {
		width := max(2*t.report.pointerSize()+6-max(len(name), 3), 0)
		cells = append(cells, t.Paint(terminal.Faint, fmt.Sprintf("%-3s", name))+fmt.Sprintf(" %-*s ", width, value))
	}
	for row := range slices.Chunk(cells, perLine) {
		t.line(row...)
	}
}

// footnotes identifies the modules whose frames lack lines, so that the report
// can be decoded where their symbols are, and gives the warnings.
func (t *textWriter) footnotes() {
	if len(t.unresolved)+len(t.report.Warnings) > 0 {
		t.line("")
	}
	for _, m := range t.report.Modules {
		if kind := m.Symbols; t.unresolved[m.Path] && kind != SymbolsDWARF && kind != SymbolsPDB {
			text := fmt.Sprintf("module %s  base %s", m.Path, m.Base)
			if m.ID != "" {
				text += "  build ID " + m.ID
			}
			t.line(t.Paint(terminal.Faint, text))
		}
	}
	for _, warning := range t.report.Warnings {
		t.line(t.Paint(terminal.Caution, "note: "), terminal.Clean(warning))
	}
}
