package report

import "slices"

// entriesOf gives each of a thread's frames an entry or, if it is to fold, each run of library frames one.
func (r *Report) entriesOf(thread *Thread, fold bool) []entry {
	rows := numberFrames(thread.Frames)
	entries := make([]entry, 0, min(len(rows), mostShown))
	foldable := make([]bool, len(rows))
	if fold {
		r.markFoldable(thread, rows, foldable)
	}
	for start, end := 0, 1; start < len(rows); start, end = end, end+1 {
		for foldable[start] && end < len(rows) && foldable[end] && rows[end].frame.Cycle == nil && rows[end-1].closes == nil {
			end++
		}
		entries = append(entries, entry{rows: rows[start:end], folded: foldable[start]})
	}
	return entries
}

// withoutMiddle keeps only the ends of a stack that is very long.
func withoutMiddle(entries []entry) []entry {
	if len(entries) <= mostShown {
		return entries
	}
	end := len(entries) - mostShown/2
	for i := mostShown / 2; i < end; i++ {
		entries[end].omitted += len(entries[i].rows)
	}
	return slices.Delete(entries, mostShown/2, end)
}

// markFoldable says which frames of a stack may be folded into a line with their neighbours.
func (r *Report) markFoldable(thread *Thread, rows []row, foldable []bool) {
	isOwn := func(at row) bool { return at.frame.isOwn() }
	if !slices.ContainsFunc(rows, isOwn) && !r.isBystander(thread) {
		return
	}
	for i := range rows {
		frame := rows[i].frame
		askedFor := len(frame.Source) > 0 || r.Focus != nil && r.Focus.Frame != nil && frame.Locals != nil && r.showsLocals(thread, rows[i])
		faulted := frame.AtFault && !r.aborted()
		foldable[i] = frame.Library && !askedFor && !faulted && !frame.Trampoline && frame.LostBytes == 0 && !frame.isDoubtful()
		// A recursion within a library is the whole story.
		if cycle := rows[i].closes; cycle != nil && !slices.ContainsFunc(rows[i+1-cycle.Frames:i+1], isOwn) {
			clear(foldable[i+1-cycle.Frames : i+1])
		}
	}
}

// isBystander reports whether a thread only waits for work, as those of a library's pool do, while the program's own code is in others.
func (r *Report) isBystander(thread *Thread) bool {
	isIdle := thread.WaitsFor != nil && thread.WaitsFor.Kind != WaitJoin && !thread.mayExplainHang() && thread.End == EndComplete
	return isIdle && (r.Focus == nil || r.Focus.Thread != thread.ID) && thread != &r.Threads[0] && r.Threads[0].ownPlace() != ""
}
