package report

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/terminal"
)

// widestLabel is the widest first column that the others line up with, unless the terminal is wide.
const widestLabel = 56

// frameLine is what a frame's line says: "module!name (arguments)  file:line  library  marks".
type frameLine struct {
	module, name string
	nameStyle    terminal.Style
	arguments    []Value
	// dropped means that there was no room for some arguments.
	dropped bool
	place
}

// place is the part that says where a frame is.
type place struct {
	// file is an address, if the style says so.
	file, line string
	style      terminal.Style
	library    string
	// marks are remarks such as "inlined", and caution is one that calls for it.
	marks, caution string
}

// layOut makes the lines of the entries that are not folded, and returns the column that their places line up in.
func (t *textWriter) layOut(entries []entry, width int) (column int) {
	// A file is written alike wherever it comes up.
	room := map[string]int{}
	for i := range entries {
		if e := &entries[i]; !e.folded {
			e.frameLine = t.lineOf(e.rows[0].frame)
			if over := e.width() - width; over > 0 && e.style == terminal.Path && !t.Full {
				room[e.file] = min(cmp.Or(room[e.file], len(e.file)), max(len(e.file)-over, width/5))
			}
		}
	}
	widestPlace := 0
	for i := range entries {
		e := &entries[i]
		if e.folded {
			continue
		}
		if most, ok := room[e.file]; ok {
			e.file = names.Tail(e.file, most)
		}
		if !t.Full {
			e.fit(width)
		}
		if call := e.callWidth(); call <= max(widestLabel, width/2) {
			column, widestPlace = max(column, call), max(widestPlace, e.place.width())
		}
	}
	if t.Full {
		return column
	}
	return min(column, width-widestPlace)
}

func (t *textWriter) lineOf(frame *Frame) frameLine {
	l := frameLine{name: t.nameOf(frame), nameStyle: terminal.Function, arguments: frame.Args, place: t.placeOf(frame)}
	switch {
	case frame.Trampoline:
		return frameLine{name: "<signal handler called>", nameStyle: terminal.Caution}
	case frame.Function == "":
		l.name, l.nameStyle, l.arguments = "??", terminal.Faint, nil
	case t.report.Windows:
		name := names.Base(frame.Module)
		l.module = strings.TrimSuffix(name, filepath.Ext(name)) + "!"
	}
	if !t.Full && slices.ContainsFunc(l.arguments, isArtificial) {
		l.arguments = slices.DeleteFunc(slices.Clone(l.arguments), isArtificial)
	}
	return l
}

func (t *textWriter) nameOf(frame *Frame) string {
	if t.Full {
		return frame.qualify(frame.Function, true)
	}
	return frame.shortName()
}

// isArtificial knows the arguments that compilers add, other than this. Their names are reserved, or cannot be written.
func isArtificial(argument Value) bool {
	switch argument.Name {
	case "", "__in_chrg", "__vtt_parm", "__closure", "_task_context", "__formal":
		return true
	}
	return strings.Contains(argument.Name, "$")
}

// placeOf gives a frame's line or, failing that, its offset, and then its marks.
func (t *textWriter) placeOf(frame *Frame) place {
	if frame.Trampoline {
		return place{}
	}
	p, library := place{style: terminal.Path}, names.Base(frame.Module)
	switch {
	case frame.Line > 0:
		p.file, p.line = t.shorten(frame.File), ":"+strconv.Itoa(frame.Line)
		if frame.Module != t.program && !t.report.Windows {
			p.library = library
		}
	case frame.Offset != nil:
		t.unresolved[frame.Module] = true
		p.file, p.style = library+"+"+frame.Offset.String(), terminal.Address
	case frame.PC != nil:
		p.file, p.style = frame.PC.String(), terminal.Address
	default:
		p.file = cmp.Or(t.shorten(frame.File), library)
	}
	p.library = cmp.Or(frame.Object, p.library)
	if frame.Inlined {
		p.marks = "inlined"
	} else if frame.FoundBy == FoundByTailCall {
		p.marks = "tail call"
	}
	if frame.isDoubtful() {
		p.caution = frame.FoundBy
	}
	return p
}

// shorten shows a path from the working folder, if it is inside it, or else from the top of its toolchain or package.
func (t *textWriter) shorten(path string) string {
	short, ok := t.paths[path]
	if !ok {
		if short = path; path != "" && !strings.Contains(path, `\`) {
			short = source.Shorten(path, t.folder)
		}
		if !t.Full {
			short = names.Path(short)
		}
		t.paths[path] = short
	}
	return short
}

// fit gives up what matters least, until the line is no wider than width.
func (l *frameLine) fit(width int) {
	if l.width() <= width {
		return
	}
	l.arguments = slices.Clone(l.arguments)
	for _, keep := range []func(*Value) bool{
		func(argument *Value) bool { return valueStyle(argument.brief()) != terminal.Faint },
		func(*Value) bool { return false },
	} {
		for i := len(l.arguments) - 1; i >= 0 && l.width() > width; i-- {
			if !keep(&l.arguments[i]) {
				l.arguments, l.dropped = slices.Delete(l.arguments, i, i+1), true
			}
		}
	}
	if l.width() > width && l.style == terminal.Path {
		l.file, l.library = names.Base(l.file), ""
	}
	if l.width() > width {
		l.name = names.Fit(l.name, max(terminal.Columns(l.name)-(l.width()-width), width/4))
	}
}

func (l *frameLine) width() int { return l.callWidth() + l.place.width() }

func (l *frameLine) callWidth() int {
	width := terminal.Columns(l.module) + terminal.Columns(l.name)
	for i := range l.arguments {
		width += len(", =") + terminal.Columns(l.arguments[i].Name) + terminal.Columns(l.arguments[i].brief())
	}
	if l.dropped {
		width += len(", ...")
	}
	if l.dropped || len(l.arguments) > 0 {
		width += len(")")
	}
	return width
}

// width counts the spaces before each part.
func (p *place) width() int {
	width := len(p.line)
	for _, part := range [...]string{p.file, p.library, p.marks, p.caution} {
		if part != "" {
			width += len("  ") + terminal.Columns(part)
		}
	}
	return width
}

func (t *textWriter) paintFrame(l *frameLine, column int) string {
	parts := append(make([]string, 0, 6+4*len(l.arguments)), t.Paint(terminal.Faint, l.module), t.Paint(l.nameStyle, l.name))
	before := " ("
	for i := range l.arguments {
		value := l.arguments[i].brief()
		parts, before = append(parts, before, terminal.Clean(l.arguments[i].Name), "=", t.Paint(valueStyle(value), value)), ", "
	}
	if l.dropped {
		parts = append(parts, before, "...")
	}
	if l.dropped || len(l.arguments) > 0 {
		parts = append(parts, ")")
	}
	padding := column - l.callWidth()
	return strings.Join(append(parts, strings.Repeat(" ", max(padding, 0)+2), t.paintPlace(l.place)), "")
}

func (t *textWriter) paintPlace(p place) string {
	parts := []string{
		t.Paint(p.style, p.file) + p.line, t.Paint(terminal.Faint, p.library), t.Paint(terminal.Faint, p.marks), t.Paint(terminal.Caution, p.caution),
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "  ")
}

// withDroppedArguments returns a frame whose list of variables will have the arguments that its line had no room for.
func (l *frameLine) withDroppedArguments(frame *Frame) *Frame {
	if !l.dropped {
		return frame
	}
	listed := *frame
	listed.Args = slices.Clone(frame.Args)
	for i, argument := range listed.Args {
		if !isArtificial(argument) && !slices.ContainsFunc(l.arguments, func(kept Value) bool { return kept.Name == argument.Name }) {
			listed.Args[i].Brief = "..."
		}
	}
	return &listed
}
