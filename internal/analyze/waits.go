package analyze

import (
	"math"

	"github.com/backtrail/backtrail/internal/diagnose"
	"github.com/backtrail/backtrail/report"
)

// addWaits says what each thread is doing.
func (b *builder) addWaits(r *report.Report, diagnosis diagnose.Diagnosis) {
	p := diagnosis.Waits
	if p == nil {
		return
	}
	for _, cycle := range p.Cycles {
		ids := make([]int, len(cycle))
		for i, index := range cycle {
			ids[i] = r.Threads[index].ID
		}
		r.Deadlocks = append(r.Deadlocks, ids)
	}
	namer := lockNamer{builder: b, names: map[lockUse]string{}}
	r.Stalled = p.Stalled
	// A stall is of every thread, and they may be thousands.
	if diagnosis.Hang != nil && diagnosis.Hang.Kind != "stall" {
		for _, i := range diagnosis.Hang.Threads {
			namer.searches = 0
			namer.name(i, &p.Threads[i])
		}
	}
	for i := range p.Threads {
		found, thread := &p.Threads[i], &r.Threads[i]
		if thread.State = found.State; found.State == report.StateRunning {
			thread.CPUPercent = int(math.Round(100 * b.stacks[i].Thread.Task.CPUShare))
		} else if found.Kind != "" {
			namer.name(i, found)
			thread.WaitsFor = &found.Wait
		}
	}
}
