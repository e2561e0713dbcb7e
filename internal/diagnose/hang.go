package diagnose

import (
	"slices"

	"github.com/backtrail/backtrail/internal/waits"
	"github.com/backtrail/backtrail/report"
)

// Hang is the finding that some threads will never go on. It holds beside any cause of a crash.
type Hang struct {
	// Kind is "deadlock", "abandoned-lock" or "stall".
	Kind string
	// Threads are the indexes of their stacks.
	Threads []int
}

// hangRules are tried in order.
var hangRules = []func(*waits.Process) *Hang{deadlock, abandonedLock, stall}

func hangOf(p *waits.Process) *Hang {
	for _, try := range hangRules {
		if hang := try(p); hang != nil {
			return hang
		}
	}
	return nil
}

func deadlock(p *waits.Process) *Hang {
	if len(p.Cycles) == 0 {
		return nil
	}
	return &Hang{"deadlock", slices.Concat(p.Cycles...)}
}

func abandonedLock(p *waits.Process) *Hang {
	var threads []int
	for i := range p.Threads {
		if p.Threads[i].IsAbandoned() {
			threads = append(threads, i)
		}
	}
	if threads == nil {
		return nil
	}
	return &Hang{"abandoned-lock", threads}
}

func stall(p *waits.Process) *Hang {
	if !p.Stalled {
		return nil
	}
	hang := &Hang{Kind: "stall"}
	for i := range p.Threads {
		hang.Threads = append(hang.Threads, i)
	}
	return hang
}

// IsHang reports whether a hang is the whole story: any crash may only be how a user or a watchdog ended it.
func (d *Diagnosis) IsHang() bool {
	return d.Hang != nil && (d.Cause == nil || report.MayEndHang(d.Cause.Kind))
}
