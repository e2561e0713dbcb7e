// Package parallel spreads work that reads mapped files over the cores.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/backtrail/backtrail/internal/mapped"
)

// For calls work for each index below n, starting them in order, and waits. A
// fault on a file that shrank reaches the caller's mapped.Guard.
func For(n int, work func(i int)) {
	workers := min(n, runtime.GOMAXPROCS(0))
	if workers <= 1 {
		for i := range n {
			work(i)
		}
		return
	}
	var next atomic.Int64
	var faulted atomic.Bool
	drain := func() error { //nolint:unparam // It has the type that Guard takes.
		for i := next.Add(1) - 1; i < int64(n) && !faulted.Load(); i = next.Add(1) - 1 {
			work(int(i))
		}
		return nil
	}
	guarded := func() {
		if mapped.Guard(drain) != nil {
			faulted.Store(true)
		}
	}
	var running sync.WaitGroup
	for range workers - 1 {
		running.Go(guarded)
	}
	guarded()
	running.Wait()
	if faulted.Load() {
		mapped.Propagate()
	}
}

// Do runs the jobs side by side, and waits.
func Do(jobs ...func()) { For(len(jobs), func(i int) { jobs[i]() }) }
