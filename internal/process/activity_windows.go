package process

import (
	"bytes"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/snapshot/live"
)

var getThreadTimes = windows.NewLazySystemDLL("kernel32.dll").NewProc("GetThreadTimes")

// cpuTime returns how long a thread has run, in the kernel or outside it.
func cpuTime(tid uint32) (used time.Duration) {
	const unit = 100 * time.Nanosecond
	withThread(tid, func(handle windows.Handle) {
		var created, ended, kernel, user int64
		_, _, _ = getThreadTimes.Call(uintptr(handle), uintptr(unsafe.Pointer(&created)), uintptr(unsafe.Pointer(&ended)),
			uintptr(unsafe.Pointer(&kernel)), uintptr(unsafe.Pointer(&user)))
		used = time.Duration(kernel+user) * unit
	})
	return used
}

func addShares(s *snapshot.Snapshot, shares map[uint32]float64) {
	for _, thread := range s.Threads {
		thread.Task.CPUShare = shares[uint32(thread.ID)]
	}
}

// liveOf answers for a process that runs on while its snapshot is read.
func liveOf(c *live.Capture, p *live.Process) snapshot.Live {
	return snapshot.Live{
		Exists: func(id int) bool { return slices.Contains(listThreads(p.ID), uint32(id)) },
		Recheck: func(threads []*snapshot.Thread, holds func(snapshot.Memory) bool) (confirmed bool) {
			now := p.Capture()
			_ = asDebugger(func() error {
				return sample(now, p, func() {
					confirmed = !slices.ContainsFunc(threads, func(t *snapshot.Thread) bool { return hasMoved(t, c, now) }) && holds(now.Memory)
				})
			})
			return confirmed
		},
	}
}

// hasMoved compares the innermost frames of a thread in two captures.
func hasMoved(thread *snapshot.Thread, then, now *live.Capture) bool {
	const compared = 512
	i := slices.IndexFunc(now.Threads, func(t *snapshot.Thread) bool { return t.ID == thread.ID })
	sp := thread.Registers.Value(then.Arch.SP)
	return i < 0 || now.Threads[i].Registers != thread.Registers || !bytes.Equal(snapshot.Read(then, sp, compared), snapshot.Read(now, sp, compared))
}
