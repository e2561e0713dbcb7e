package export

import "github.com/backtrail/backtrail/internal/trace"

// The flags of a block. Its number among the page's values, from 1, is above them.
const (
	flagUnwound = 1 << iota
	flagOpen
	flagInexact
	flagCut
	// flagHides means that calls below it are left out.
	flagHides
	valuesUnit
)

func flagsOf(call *trace.Call) (flags int64) {
	switch call.Ended {
	case trace.Unwound:
		flags = flagUnwound
	case trace.StillOpen:
		flags = flagOpen
	case trace.Inexact:
		flags = flagInexact
	}
	if call.Cut {
		flags |= flagCut
	}
	return flags
}

// block is a call, or a run of short ones.
type block struct {
	start, end int64
	// site is nil if a run is of several functions.
	site *trace.Site
	// calls is zero for a call that is shown singly. own is its self time, or the sum of a run's durations.
	calls, own, flags int64
}

type row struct {
	blocks []block
	// merging is the run that is not yet among the blocks.
	merging block
}

func (r *row) flush() {
	if r.merging.calls > 0 {
		r.blocks, r.merging = append(r.blocks, r.merging), block{}
	}
}

func (r *row) merge(call block, longest int64) {
	if call.end-r.merging.start > longest {
		r.flush()
	}
	run := &r.merging
	if run.calls == 0 {
		run.start, run.site = call.start, call.site
	} else if run.site != nil && run.site.Function != call.site.Function {
		run.site = nil
	}
	run.end, run.calls, run.own, run.flags = call.end, run.calls+1, run.own+call.end-call.start, run.flags|call.flags
}

// finish writes six numbers for each block: the gap before it, its duration, site, calls, own time and flags.
func (t *timeline) finish() [][]int64 {
	rows := [][]int64{}
	for i := range t.rows {
		r := &t.rows[i]
		if r.flush(); len(r.blocks) == 0 {
			break
		}
		numbers, end := make([]int64, 0, 6*len(r.blocks)), int64(0)
		for _, b := range r.blocks {
			site := mixed
			if b.site != nil {
				site = t.site(b.site)
			}
			numbers, end = append(numbers, b.start-end, b.end-b.start, int64(site), b.calls, b.own, b.flags), b.end
		}
		rows = append(rows, numbers)
	}
	return rows
}
