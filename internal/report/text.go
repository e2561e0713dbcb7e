package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/explain"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/terminal"
)

// TextOptions say how the text form looks.
type TextOptions struct {
	// All shows every thread, not only the one that crashed.
	All     bool
	Palette terminal.Palette
}

// textWriter writes one report.
type textWriter struct {
	*bufio.Writer
	terminal.Palette
	report *Report
	// folder is the working folder, which paths are shown relative to.
	folder string
	// unresolved holds the modules of the frames that were shown by offset.
	unresolved map[string]bool
}

// WriteText writes the report for a person to read.
func (r *Report) WriteText(w io.Writer, options TextOptions) error {
	t := newTextWriter(w, r, options.Palette)
	t.headline()
	threads := r.Threads
	crashed := r.Crash != nil && r.Crash.Kind != string(explain.Timeout)
	if crashed && len(threads) > 0 {
		t.line("")
		t.stack(&threads[0])
		t.anatomy(&threads[0])
		t.line("")
		t.registers(&threads[0])
		threads = threads[1:]
	}
	if options.All || !crashed {
		t.groups(threads)
	} else if len(threads) > 0 {
		t.line(t.Paint(terminal.Faint, terminal.Count(len(threads), "other thread")+": --all shows every thread."))
	}
	t.memoryMap()
	t.footnotes()
	return t.Flush()
}

func newTextWriter(w io.Writer, r *Report, palette terminal.Palette) *textWriter {
	folder, _ := os.Getwd()
	return &textWriter{Writer: bufio.NewWriter(w), Palette: palette, report: r, folder: folder, unresolved: map[string]bool{}}
}

// line writes parts that are already painted. Flush reports any error.
func (t *textWriter) line(parts ...string) {
	_, _ = t.WriteString(strings.TrimRight(strings.Join(parts, ""), " ") + "\n")
}

func (t *textWriter) headline() {
	r := t.report
	program := t.Paint(terminal.Strong, cmp.Or(module.BaseName(r.Program), "The program"))
	if r.Crash == nil || r.Crash.Kind == string(explain.Timeout) {
		facts := t.Paint(terminal.Faint, fmt.Sprintf(" (process %d, %s)", r.Process, terminal.Count(len(r.Threads), "thread")))
		if r.Crash != nil {
			program += " timed out: " + t.Paint(terminal.Alarm, r.Crash.Summary)
		}
		t.line(program, facts)
		return
	}
	signal := r.Crash.Signal
	if r.Crash.Address != nil {
		signal += " at " + r.Crash.Address.String()
	}
	facts := fmt.Sprintf(" (%s, thread %s)", signal, describeThread(&r.Threads[0]))
	t.line(program, " crashed: ", t.Paint(terminal.Alarm, r.Crash.Summary), t.Paint(terminal.Faint, facts))
	if o := r.Crash.Overflow; o != nil && o.Losses() != "" {
		t.line(terminal.Clean("The write destroyed " + o.Losses() + "."))
	}
}

func describeThread(thread *Thread) string {
	if thread.Name == "" {
		return strconv.Itoa(thread.ID)
	}
	return fmt.Sprintf(`%d "%s"`, thread.ID, thread.Name)
}

func (t *textWriter) registers(thread *Thread) {
	const perLine = 4
	var cells []string
	for _, register := range t.report.arch.Display {
		name := t.report.arch.RegisterNames[register]
		if value, ok := thread.Registers[name]; ok {
			width := max(2*t.report.arch.PointerSize+6-max(len(name), 3), 0)
			cells = append(cells, t.Paint(terminal.Faint, fmt.Sprintf("%-3s", name))+fmt.Sprintf(" %-*s ", width, value))
		}
	}
	for row := range slices.Chunk(cells, perLine) {
		t.line(row...)
	}
}

// groups writes each distinct stack once, with the threads that have it.
func (t *textWriter) groups(threads []Thread) {
	const mostNamed = 8
	apart := t.report.options.Locals || t.report.options.Anatomy
	for _, group := range groupThreads(threads, apart) {
		names := make([]string, 0, mostNamed+1)
		for _, thread := range group[:min(len(group), mostNamed)] {
			names = append(names, describeThread(thread))
		}
		title := "Thread " + names[0]
		if len(group) > 1 {
			title = terminal.Count(len(group), "thread") + " with this stack: " + strings.Join(names, ", ")
		}
		if len(group) > mostNamed {
			title += fmt.Sprintf(" and %d more", len(group)-mostNamed)
		}
		t.line("")
		t.line(t.Paint(terminal.Strong, title))
		t.stack(shared(group))
		t.anatomy(group[0])
	}
}

// groupThreads gathers the threads whose frames are at the same pcs, in order of first appearance.
// If their contents are to be shown, they are kept apart.
func groupThreads(threads []Thread, apart bool) [][]*Thread {
	var groups [][]*Thread
	index := map[string]int{}
	for i := range threads {
		at, ok := index[threads[i].likeness]
		if !ok || apart {
			at, groups = len(groups), append(groups, nil)
			index[threads[i].likeness] = at
		}
		groups[at] = append(groups[at], &threads[i])
	}
	return groups
}

// footnotes identifies the modules whose frames lack lines, so that the report
// can be decoded where their symbols are, and gives the warnings.
func (t *textWriter) footnotes() {
	if len(t.unresolved)+len(t.report.Warnings) > 0 {
		t.line("")
	}
	for _, m := range t.report.Modules {
		if kind := symbol.Kind(m.Symbols); t.unresolved[m.Path] && kind != symbol.DWARF && kind != symbol.PDB {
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
