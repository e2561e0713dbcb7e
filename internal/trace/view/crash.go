package view

import (
	"cmp"
	"io"
	"slices"

	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

// After a crash come this many rows, below at most this many of their callers.
const crashRows, crashCallers = 20, 8

// LastCalls writes the end of the replay of a thread that crashed, which is all that t holds.
func LastCalls(w io.Writer, t *trace.Trace, options Options) error {
	if len(t.Threads) == 0 {
		return nil
	}
	r := newReplay(w, t, options)
	end := ending{skipped: t.Last > 0}
	err := r.rows(t.Threads[0], end.add)
	r.heading = "\n" + options.Palette.Paint(terminal.Strong, "The last calls before the crash:") + "\n"
	if t.Last > 0 && slices.ContainsFunc(end.last, func(r endRow) bool { return r.mayBeCut }) {
		r.heading += options.faint("Repeats are counted among the last %s.", terminal.Count(t.Last, "call")) + "\n"
	}
	rows := slices.Concat(end.callers, end.last)
	for i := range rows {
		if r.write(&rows[i].row); end.skipped && i == len(end.callers)-1 {
			line, _ := r.begin(end.last[0].Depth, -1)
			r.end(append(line, options.faint("... earlier calls")...))
		}
	}
	return cmp.Or(r.out.Flush(), r.err, err)
}

// ending keeps the last rows of a replay, and the nearest callers of the first of those.
type ending struct {
	callers, last []endRow
	// skipped means that other rows have been left out too.
	skipped bool
	// rows counts all so far. A trace starts with the calls that were open, each below the last. floor is the least depth since those.
	rows, floor int
}

type endRow struct {
	row
	// mayBeCut marks a run whose caller is among the first rows, so that it may have begun before the trace did.
	mayBeCut bool
}

func (e *ending) add(r *row) {
	if e.floor = min(e.floor, r.Depth); r.Depth == e.rows {
		e.floor = r.Depth
	}
	e.rows++
	if e.last = append(e.last, endRow{*r, r.run.times > 0 && r.Depth == e.floor}); len(e.last) <= crashRows {
		return
	}
	if e.last[0].Site != nil {
		e.callers = append(e.callers, e.last[0])
	} else {
		e.skipped = true
	}
	e.last = slices.Delete(e.last, 0, 1)
	before := len(e.callers)
	e.callers = slices.DeleteFunc(e.callers, func(caller endRow) bool { return caller.Depth >= e.last[0].Depth })
	e.callers = slices.Delete(e.callers, 0, max(len(e.callers)-crashCallers, 0))
	e.skipped = e.skipped || len(e.callers) < before
}
