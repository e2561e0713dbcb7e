package view

import "github.com/backtrail/backtrail/internal/trace"

const (
	// longRecursion is how many lines of a recursion must be alike for it to be folded, and deepRecursion how deep it must get in those.
	longRecursion, deepRecursion = 256, 40
	// maxCycle is the most lines that one turn of it may have.
	maxCycle = 64
)

// row is a line of a replay: a call, a run of repeats at the call's depth, or the levels of a recursion.
type row struct {
	trace.Call
	run run
	// levels is how far the rows that it stands for lead down, or up if it is negative.
	levels int
}

// recursionFolder passes on rows, except those that only do what the last few did, further down or up the stack.
type recursionFolder struct {
	show func(*row)

	queue []row
	// cycle is how many rows each turn has, and levels is how far the turns that were left out have led.
	cycle, levels int
}

func (f *recursionFolder) add(r row) {
	if f.queue = append(f.queue, r); len(f.queue) >= 4*longRecursion {
		f.advance(longRecursion + maxCycle)
	}
}

func (f *recursionFolder) finish() { f.advance(0) }

// advance deals with rows until at most some number are left.
func (f *recursionFolder) advance(left int) {
	rows := f.queue
	for len(rows) > left {
		if f.cycle > 0 && isCycle(rows, f.cycle, f.cycle) {
			f.levels, rows = f.levels+rows[f.cycle].Depth-rows[0].Depth, rows[f.cycle:]
			continue
		}
		if f.levels != 0 {
			f.show(&row{Call: trace.Call{Depth: rows[0].Depth - f.levels}, levels: f.levels})
		}
		f.cycle, f.levels = findCycle(rows), 0
		for range max(f.cycle, 1) {
			f.show(&rows[0])
			rows = rows[1:]
		}
	}
	f.queue = f.queue[:copy(f.queue, rows)]
}

// findCycle returns how many rows each turn has of a recursion that starts with the first, or 0.
func findCycle(rows []row) int {
	if len(rows) <= longRecursion || max(rows[0].Depth, rows[longRecursion].Depth) < deepRecursion {
		return 0
	}
	for cycle := 1; cycle <= maxCycle; cycle++ {
		if rows[cycle].Site == rows[0].Site && isCycle(rows, cycle, longRecursion) {
			return cycle
		}
	}
	return 0
}

// isCycle reports whether each of the first n rows is like the one a cycle later, at another depth.
func isCycle(rows []row, cycle, n int) bool {
	if len(rows) < cycle+n {
		return false
	}
	shift := rows[cycle].Depth - rows[0].Depth
	for i := range n {
		a, b := &rows[i], &rows[i+cycle]
		if shift == 0 || a.Site != b.Site || b.Depth-a.Depth != shift || a.Ended != b.Ended || a.run.period != b.run.period || a.run.times != b.run.times {
			return false
		}
	}
	return true
}
