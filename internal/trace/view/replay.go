package view

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strconv"

	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

const (
	// nameColumn is where call sites line up, when the names leave room.
	nameColumn = 36
	// maxIndent is the depth past which a number stands for more indentation.
	maxIndent = 24
	// besideName is about how many columns a line needs for all but its name.
	besideName = 60
)

// Replay writes each thread's tree of calls.
func Replay(w io.Writer, t *trace.Trace, options Options) error {
	r := newReplay(w, t, options)
	for _, thread := range t.Select(options.Filter) {
		if r.heading = options.Palette.Paint(terminal.Strong, describeThread(thread)) + "\n"; r.wrote {
			r.heading = "\n" + r.heading
		}
		err := r.rows(thread, r.write)
		if err = cmp.Or(r.out.Flush(), r.err, err); err != nil {
			return err
		}
	}
	if note := options.foldedNote(); note != "" && r.wrote {
		fmt.Fprint(r.out, "\n", note)
	}
	return r.out.Flush()
}

type replay struct {
	Options
	trace  *trace.Trace
	reader *trace.Values
	out    *bufio.Writer
	err    error
	// heading waits for a thread's first call, since a filter may leave it none.
	heading string
	wrote   bool
	labels  map[*trace.Site]*label
}

// label is the text of a site, painted once.
type label struct {
	name, at, from string
	width          int
}

func newReplay(w io.Writer, t *trace.Trace, options Options) *replay {
	return &replay{Options: options, trace: t, reader: t.Values(), out: bufio.NewWriterSize(w, bufferSize), labels: map[*trace.Site]*label{}}
}

// rows folds a thread's calls into rows.
func (r *replay) rows(thread *trace.Thread, show func(*row)) error {
	recursions := recursionFolder{show: show}
	repeats := folder{
		show:   func(call *trace.Call) { recursions.add(row{Call: *call}) },
		repeat: func(depth int, repeated run) { recursions.add(row{Call: trace.Call{Depth: depth}, run: repeated}) },
	}
	defer recursions.finish()
	defer repeats.finish()
	var single row
	for call, err := range r.trace.Calls(thread, r.Filter) {
		switch {
		case err != nil || r.err != nil:
			return err
		case r.Unfolded:
			single.Call = *call
			show(&single)
		default:
			repeats.add(call)
		}
	}
	return nil
}

func (r *replay) write(row *row) {
	switch {
	case row.Site != nil:
		r.call(&row.Call)
	case row.levels != 0:
		line, _ := r.begin(row.Depth, -1)
		way := map[bool]string{true: "down", false: "up"}[row.levels > 0]
		r.end(append(line, r.faint("... and so on, %s %s", terminal.Count(max(row.levels, -row.levels), "level"), way)...))
	default:
		what := "that call"
		if row.run.period > 1 {
			what = fmt.Sprintf("those %d calls", row.run.period)
		}
		line, _ := r.begin(row.Depth, row.run.duration)
		r.end(append(line, r.faint("... %s %s", what, terminal.Count(row.run.times, "more time"))...))
	}
}

// begin starts a line, and returns it with the width of its indentation. A negative time is left blank.
func (r *replay) begin(depth int, nanoseconds int64) ([]byte, int) {
	line := append(r.out.AvailableBuffer(), r.heading...)
	if r.heading, r.wrote = "", true; r.trace.Timed && nanoseconds < 0 {
		line = appendSpaces(line, durationWidth)
	} else if r.trace.Timed {
		line = appendDuration(line, nanoseconds)
	}
	start := len(line) + 2
	// Indentation starts again at each multiple of maxIndent, so that deep calls still show as a tree.
	if line = appendSpaces(line, 2); depth >= maxIndent {
		line = append(strconv.AppendInt(append(line, '['), int64(depth), 10), "] "...)
	}
	line = appendSpaces(line, 2*(depth%maxIndent))
	return line, len(line) - start
}

func (r *replay) end(line []byte) {
	if _, err := r.out.Write(append(line, '\n')); err != nil {
		r.err = err
	}
}

func (r *replay) call(call *trace.Call) {
	l := r.labels[call.Site]
	if l == nil {
		l = r.label(call.Site)
		r.labels[call.Site] = l
	}
	line, indent := r.begin(call.Depth, call.Duration)
	values, width := r.values(r.reader, call.Arguments, call.Result)
	line = append(append(line, l.name...), values...)
	where := l.at
	if call.Depth == 0 { // No line above says who called it.
		where = l.from
	}
	if where != "" {
		line = append(appendSpaces(line, 2+max(nameColumn-indent-l.width-width, 0)), where...)
	}
	r.end(append(line, r.marks(&call.Outcome)...))
}

func (r *replay) label(site *trace.Site) *label {
	l := &label{
		name: r.function(site.Function, besideName), width: terminal.Columns(r.fit(site.Function.Shown, besideName)),
		at: r.location(site.Caller.File, site.Caller.Line),
	}
	if l.from = l.at; site.Caller.Function != "" {
		if l.from += " "; l.at == "" {
			l.from = ""
		}
		l.from += r.faint("in %s", r.fit(site.ShownCaller, besideName+l.width))
	}
	return l
}
