package export

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

// A timeline shows a call singly if it is among the longest, if it leads to a landmark, or if it is detail under
// a listed call. The others are merged with their neighbours, so the page's size has a bound.
const (
	// maxLongCalls is how many calls are shown for their length.
	maxLongCalls = 80_000
	// maxLandmarkCalls bounds the calls that are shown on the way to landmarks that no list has.
	maxLandmarkCalls = 30_000
	// detailOfFirst is how many calls may be shown under the first of a list. The nth has an nth of that, but leastDetail.
	detailOfFirst, leastDetail = 3000, 150
	// firstCallees is how many of a listed call's own callees are shown besides, whatever their length.
	firstCallees = 100
	// callsBeforeCrash is how many of a crashed thread's last calls are all shown.
	callsBeforeCrash = 2000
	// maxTimelineDepth is the most rows for one thread.
	maxTimelineDepth = 256
	// blocksPerTrace is how many merged blocks it takes, at least, to span the threads' time.
	blocksPerTrace = 10_000
	// maxValueBytes bounds the text of arguments and results.
	maxValueBytes = 3 << 20
	// mixed stands for the site of a block whose calls are of several functions.
	mixed = -1
)

type pageThread struct {
	ID      int    `json:"id"`
	Process int    `json:"process"`
	Name    string `json:"name"`
	Program string `json:"program"`
	Resumes int64  `json:"resumes,omitempty"`
	// Rows has, for each depth, the numbers of each block, as timeline.finish writes them.
	Rows [][]int64 `json:"rows"`
}

// landmark is a call that the timeline shows, with its callers, however short it is.
type landmark struct {
	start, end int64
	// detail is how many calls below it may be shown too. It is zero unless a list has the call.
	detail int64
}

// landmarks returns, for each thread, the listed calls, each function's slowest, and those that were unwound.
func (p *tracePage) landmarks() map[*trace.Thread][]landmark {
	all := map[*trace.Thread][]landmark{}
	add := func(call *trace.Slow, detail int) {
		all[call.Thread] = append(all[call.Thread], landmark{call.Start, call.Start + call.Duration, int64(detail)})
	}
	detail := func(rank int) int { return max(detailOfFirst/(rank+1), leastDetail) }
	for rank := range p.survey.unusual {
		add(&p.survey.unusual[rank].Slow, detail(rank))
	}
	for _, list := range [][]*trace.Slow{p.longest, p.busiest} {
		for rank, call := range list {
			add(call, detail(rank))
		}
	}
	for _, f := range p.survey.functions {
		for i := range f.slowest {
			add(&f.slowest[i], 0)
		}
	}
	for i := range p.survey.unwound {
		add(&p.survey.unwound[i], 0)
	}
	for _, marks := range all {
		slices.SortFunc(marks, func(a, b landmark) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end)) })
	}
	return all
}

// timelines holds what all the threads' timelines share.
type timelines struct {
	*tracePage
	// shortest is the least duration that is shown for its length, and longestBlock the most that is merged.
	shortest, longestBlock int64
	landmarkCalls          int
	merged                 bool
	records                []valueRecords
}

// valueRecords says where a shown call's values are.
type valueRecords struct {
	arguments, result trace.Record
	index             int
	// wanted marks a call that is shown for more than its length.
	wanted bool
}

func (p *tracePage) addTimelines() error {
	all := &timelines{tracePage: p, shortest: p.survey.durations.leastOfTop(maxLongCalls)}
	all.longestBlock = max(all.shortest, p.survey.lives/blocksPerTrace)
	landmarks := p.landmarks()
	for i, thread := range p.threads {
		line := timeline{timelines: all, landmarks: landmarks[thread], tail: math.MaxInt64}
		if slices.ContainsFunc(p.data.Crashes, func(c pageCrash) bool { return c.Thread == i }) {
			line.tail = p.survey.threadCalls[thread] - callsBeforeCrash
		}
		for call, err := range p.Calls(thread, p.Filter) {
			if err != nil {
				return err
			}
			line.add(call)
		}
		p.data.Threads = append(p.data.Threads, pageThread{thread.ID, thread.Process, thread.Name, names.Base(thread.Program), p.KeptFrom(thread), line.finish()})
	}
	all.readValues()
	if all.merged {
		p.note("The timeline merges calls under %v, except below the listed calls. Export with `--from` and `--to` to see into any stretch.", time.Duration(all.shortest))
	}
	if p.survey.tooDeep > 0 {
		p.note("The timeline has %d rows for a thread, and leaves out %s below them.", maxTimelineDepth, terminal.Count(p.survey.tooDeep, "call"))
	}
	return nil
}

// readValues reads the values of the calls that are wanted, and then of the others for as long as there is room.
func (t *timelines) readValues() {
	t.data.Values = make([]string, len(t.records))
	slices.SortStableFunc(t.records, func(a, b valueRecords) int {
		return cmp.Compare(cmp.Or(a.arguments, a.result), cmp.Or(b.arguments, b.result))
	})
	reader, size := t.Values(), 0
	for _, wanted := range []bool{true, false} {
		for _, r := range t.records {
			if size > maxValueBytes {
				t.note("The page has no room for the arguments and results of every call.")
				return
			}
			if r.wanted == wanted {
				t.data.Values[r.index] = valuesText(reader, r.arguments, r.result)
				size += len(t.data.Values[r.index])
			}
		}
	}
}

// timeline gathers one thread's blocks from its calls, which arrive as they begin.
type timeline struct {
	*timelines
	rows []row
	// landmarks holds those still to come, by their start.
	landmarks []landmark
	// details holds the listed calls that are open, the outermost first.
	details []detail
	// number counts the calls so far. Those from tail on are all shown, and those below skipTo are inside a merged one.
	number, tail, skipTo int64
}

// detail is the allowance for calls under a listed one.
type detail struct {
	depth, callees int
	// left is how many more may be shown, of those that last as long as shortest.
	left, shortest int64
}

func (t *timeline) add(call *trace.Call) {
	if t.number++; t.number <= t.skipTo || call.Depth >= maxTimelineDepth {
		return
	}
	for len(t.rows) < call.Depth+2 {
		t.rows = append(t.rows, row{})
	}
	// The next row's blocks are of another caller from here on.
	t.rows[call.Depth+1].flush()
	for len(t.details) > 0 && t.details[len(t.details)-1].depth >= call.Depth {
		t.details = t.details[:len(t.details)-1]
	}
	b := block{start: call.Start, end: call.Start + call.Duration, site: call.Site, own: call.Self, flags: flagsOf(call)}
	isLong := call.Duration >= t.shortest
	wanted := t.isDetail(call, isLong)
	wanted = t.leadsToLandmark(call, isLong || wanted) || wanted || t.number+call.Inner > t.tail
	r := &t.rows[call.Depth]
	if !isLong && !wanted && call.Ended != trace.StillOpen {
		t.skipTo, t.merged = t.number+call.Inner, true
		if call.Inner > 0 {
			b.flags |= flagHides
		}
		r.merge(b, t.longestBlock)
		return
	}
	if call.Inner > 0 && call.Depth == maxTimelineDepth-1 {
		b.flags |= flagHides
	}
	if call.Arguments != 0 || call.Result != 0 {
		t.records = append(t.records, valueRecords{call.Arguments, call.Result, len(t.records), wanted})
		b.flags += valuesUnit * int64(len(t.records))
	}
	r.flush()
	r.blocks = append(r.blocks, b)
}

// isDetail reports whether a call is shown for being under a listed one. Only one that is not long uses up the allowance.
func (t *timeline) isDetail(call *trace.Call, isLong bool) bool {
	for i := len(t.details) - 1; i >= 0; i-- {
		d := &t.details[i]
		isEarlyCallee := call.Depth == d.depth+1 && d.callees < firstCallees
		if !isEarlyCallee && (d.left == 0 || call.Duration < d.shortest) {
			continue
		}
		if isEarlyCallee {
			d.callees++
		} else if !isLong {
			d.left--
		}
		return true
	}
	return false
}

// leadsToLandmark reports whether a call is a landmark, or has one below it. If it is a listed one, its detail begins.
func (t *timeline) leadsToLandmark(call *trace.Call, isShown bool) (leads bool) {
	for len(t.landmarks) > 0 && t.landmarks[0].start < call.Start {
		t.landmarks = t.landmarks[1:]
	}
	end, hasRoom := call.Start+call.Duration, isShown || t.landmarkCalls < maxLandmarkCalls
	allowance := int64(0)
	for _, mark := range t.landmarks {
		if mark.start > end || leads && mark.start > call.Start {
			break
		}
		if mark.end <= end && (hasRoom || mark.detail > 0) {
			leads = true
		}
		if mark.start == call.Start && mark.end == end {
			allowance = max(allowance, mark.detail)
		}
	}
	if allowance > 0 {
		d := detail{depth: call.Depth, left: allowance}
		// If not all fit, the allowance should last to the end of the call, through a few rows.
		const rows = 4
		if call.Inner > allowance {
			d.shortest = (call.Duration - call.Self) / allowance * rows
		}
		t.details = append(t.details, d)
	}
	if leads && !isShown {
		t.landmarkCalls++
	}
	return leads
}
