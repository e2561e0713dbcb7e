package export

import (
	"fmt"
	"math/bits"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/trace"
)

const (
	// maxTimelineCalls is the most calls that the timelines show singly. Shorter
	// ones are merged with their neighbours, so the page's size has a bound.
	maxTimelineCalls = 150_000
	// maxTimelineDepth is the most rows for one thread.
	maxTimelineDepth = 256
	// blocksPerTrace is how many merged blocks it takes, at least, to span the threads' time.
	blocksPerTrace = 20_000
	// mixed stands for the function of a block whose calls are of several.
	mixed = -1
)

type pageThread struct {
	Name string `json:"name"`
	// Rows has, for each depth, four numbers for each block: the gap before it, its
	// duration, its function, and how many calls it is, or 0 for one that is shown singly.
	Rows [][]int64 `json:"rows"`
}

// eachCall visits each call that a timeline has a row for, as it ends.
func (j *Job) eachCall(thread *trace.Thread, visit func(depth int, start int64, end trace.Event)) error {
	var starts []int64
	for events, err := range j.Events(thread, j.Filter) {
		if err != nil {
			return err
		}
		for _, e := range events {
			if e.Kind == trace.Enter {
				starts = append(starts, e.Time)
				continue
			}
			depth := len(starts) - 1
			if depth < maxTimelineDepth {
				visit(depth, starts[depth], e)
			}
			starts = starts[:depth]
		}
	}
	return nil
}

func (j *Job) addTimelines(data *pageData) error {
	threads := j.Select(j.Filter)
	var durations histogram
	var busy int64
	for _, thread := range threads {
		err := j.eachCall(thread, func(depth int, start int64, end trace.Event) {
			if durations.add(end.Time - start); depth == 0 {
				busy += end.Time - start
			}
		})
		if err != nil {
			return err
		}
	}
	data.Shortest = durations.leastOfTop(maxTimelineCalls)
	for _, thread := range threads {
		line := timeline{shortest: data.Shortest, longestBlock: max(data.Shortest, busy/blocksPerTrace)}
		err := j.eachCall(thread, func(depth int, start int64, end trace.Event) {
			line.add(depth, block{start, end.Time, int64(j.Site(end).Function.Index), 1})
		})
		if err != nil {
			return err
		}
		if rows := line.finish(); len(rows) > 0 {
			name := fmt.Sprintf("%s, process %d, thread %d %q", names.Base(thread.Program), thread.Process, thread.ID, thread.Name)
			data.Threads = append(data.Threads, pageThread{name, rows})
		}
	}
	return nil
}

// histogram counts durations by their top four bits.
type histogram [64 * 8]int64

func (h *histogram) add(duration int64) {
	shift := max(bits.Len64(uint64(max(duration, 0)))-4, 0)
	h[8*shift+int(max(duration, 0)>>shift)]++
}

// leastOfTop returns a duration that no more than n reach.
func (h *histogram) leastOfTop(n int64) int64 {
	for i := len(h) - 1; i >= 0; i-- {
		if n -= h[i]; n < 0 {
			shift := max(i/8-1, 0)
			return int64(i-8*shift+1) << shift
		}
	}
	return 0
}

type block struct{ start, end, function, calls int64 }

// timeline gathers one thread's blocks. Calls arrive as they end, so a call's
// children wait in their row until it proves long enough to have them shown.
type timeline struct {
	shortest, longestBlock int64
	rows                   []row
}

type row struct {
	numbers []int64
	end     int64
	// merging is the run of short calls that is not yet in numbers.
	merging block
}

func (r *row) put(b block) {
	r.numbers, r.end = append(r.numbers, b.start-r.end, b.end-b.start, b.function, b.calls), b.end
}

func (r *row) flush() {
	if r.merging.calls > 0 {
		r.put(r.merging)
		r.merging.calls = 0
	}
}

func (t *timeline) add(depth int, call block) {
	for len(t.rows) < depth+2 {
		t.rows = append(t.rows, row{})
	}
	r, below := &t.rows[depth], &t.rows[depth+1]
	if call.end-call.start >= t.shortest {
		below.flush()
		r.flush()
		call.calls = 0
		r.put(call)
		return
	}
	below.merging.calls = 0
	if r.merging.calls > 0 && call.end-r.merging.start > t.longestBlock {
		r.flush()
	}
	if r.merging.calls == 0 {
		r.merging = call
		return
	}
	if r.merging.end, r.merging.calls = call.end, r.merging.calls+1; r.merging.function != call.function {
		r.merging.function = mixed
	}
}

func (t *timeline) finish() [][]int64 {
	var rows [][]int64
	for i := range t.rows {
		if t.rows[i].flush(); len(t.rows[i].numbers) > 0 {
			rows = append(rows, t.rows[i].numbers)
		}
	}
	return rows
}
