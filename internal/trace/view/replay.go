package view

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

const (
	// nameColumn is where call sites line up, when the names leave room.
	nameColumn = 36
	// maxIndent is the depth past which a number stands for more indentation.
	maxIndent = 64
)

// Replay writes each thread's tree of calls.
func Replay(w io.Writer, t *trace.Trace, options Options) error {
	r := newReplay(w, t, options)
	for i, thread := range t.Select(options.Filter) {
		heading := fmt.Sprintf("%s, process %d, thread %d %q", names.Base(thread.Program), thread.Process, thread.ID, thread.Name)
		if thread.Process == 0 {
			heading = names.Base(thread.Program)
		}
		if r.heading = options.Palette.Paint(terminal.Strong, heading) + "\n"; i > 0 && r.wrote {
			r.heading = "\n" + r.heading
		}
		if err := r.thread(thread); err != nil {
			return err
		}
	}
	return nil
}

// LastCalls writes the calls that led to a crash, which are all that t holds.
func LastCalls(w io.Writer, t *trace.Trace, options Options) error {
	if len(t.Threads) == 0 {
		return nil
	}
	r := newReplay(w, t, options)
	r.heading = "\n" + options.Palette.Paint(terminal.Strong, "The last calls before the crash:") + "\n"
	return r.thread(t.Threads[0])
}

type replay struct {
	Options
	trace *trace.Trace
	out   *bufio.Writer
	err   error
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
	return &replay{Options: options, trace: t, out: bufio.NewWriterSize(w, bufferSize), labels: map[*trace.Site]*label{}}
}

func (r *replay) thread(thread *trace.Thread) error {
	folder := folder{show: r.show, repeat: r.repeat}
	add := folder.add
	if r.Unfolded {
		add = r.show
	}
	for call, err := range r.trace.Calls(thread, r.Filter) {
		if r.err = cmp.Or(r.err, err); r.err != nil {
			break
		}
		add(call)
	}
	folder.finish()
	return cmp.Or(r.out.Flush(), r.err)
}

// begin starts a line, and returns it with the width of its indentation.
func (r *replay) begin(depth int, nanoseconds int64) ([]byte, int) {
	line := append(r.out.AvailableBuffer(), r.heading...)
	if r.heading, r.wrote = "", true; r.trace.Timed {
		line = appendDuration(line, nanoseconds)
	}
	start := len(line) + 2
	if line = appendSpaces(line, 2+2*min(depth, maxIndent)); depth > maxIndent {
		line = append(strconv.AppendInt(append(line, '['), int64(depth), 10), "] "...)
	}
	return line, len(line) - start
}

func (r *replay) end(line []byte) {
	if _, err := r.out.Write(append(line, '\n')); err != nil {
		r.err = err
	}
}

func (r *replay) show(call *trace.Call) {
	l := r.labels[call.Site]
	if l == nil {
		l = r.label(call.Site)
		r.labels[call.Site] = l
	}
	line, indent := r.begin(call.Depth, call.Duration)
	line = append(line, l.name...)
	where := l.at
	if call.Depth == 0 { // No line above says who called it.
		where = l.from
	}
	if where != "" {
		line = append(appendSpaces(line, 2+max(nameColumn-indent-l.width, 0)), where...)
	}
	if call.Ended != trace.Return {
		line = append(append(line, "  "...), r.Palette.Paint(terminal.Caution, call.Ended.String())...)
	}
	r.end(line)
}

func (r *replay) label(site *trace.Site) *label {
	l := &label{
		name: r.Palette.Paint(terminal.Function, site.Function.Shown), width: utf8.RuneCountInString(terminal.Clean(site.Function.Shown)),
		at: r.location(site.Caller.File, site.Caller.Line),
	}
	if l.from = l.at; site.Caller.Function != "" {
		if l.from += " "; l.at == "" {
			l.from = ""
		}
		l.from += r.Palette.Paint(terminal.Faint, "in "+site.ShownCaller)
	}
	return l
}

func (r *replay) repeat(depth int, repeated run) {
	what := "that call"
	if repeated.period > 1 {
		what = fmt.Sprintf("those %d calls", repeated.period)
	}
	line, _ := r.begin(depth, repeated.duration)
	r.end(append(line, r.Palette.Paint(terminal.Faint, fmt.Sprintf("... %s %s", what, terminal.Count(repeated.times, "more time")))...))
}
