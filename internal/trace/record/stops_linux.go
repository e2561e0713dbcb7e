package record

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// stops holds when the programs stopped, by the monotonic clock. One that crashes, is killed
// or calls exec cannot say itself how long its open calls lasted.
type stops struct {
	mu sync.Mutex
	// latest is each thread's last stop, and ends are the stops that ended a program in each process.
	latest map[int]uint64
	ends   map[int][]uint64
}

// Stopped notes the time.
func (r *Recorder) Stopped(tid int, ending bool) {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // Every kernel has that clock.
	s := &r.stops
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil {
		s.latest, s.ends = map[int]uint64{}, map[int][]uint64{}
	}
	if s.latest[tid] = uint64(now.Nano()); ending {
		s.ends[tid] = append(s.ends[tid], s.latest[tid])
	}
}

func (s *stops) latestOf(tid int) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest[tid]
}

// endOf returns when a program ended, or 0.
func (s *stops) endOf(p *process) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	ends := s.ends[int(p.PID)]
	if i, _ := slices.BinarySearch(ends, p.last.Nanoseconds); i < len(ends) {
		return ends[i]
	}
	return 0
}

// endClock gives a process its last sample. That lies on the line through the others, so no call moves.
func (r *Recorder) endClock(p *process, nanoseconds uint64) {
	if !p.ended && nanoseconds > p.last.Nanoseconds && p.last.Nanoseconds > p.first.Nanoseconds {
		rate := float64(p.last.Ticks-p.first.Ticks) / float64(p.last.Nanoseconds-p.first.Nanoseconds)
		p.last.Ticks, p.last.Nanoseconds = p.last.Ticks+uint64(rate*float64(nanoseconds-p.last.Nanoseconds)), nanoseconds
		r.writer.Clock(p.last)
	}
	p.ended = true
}
