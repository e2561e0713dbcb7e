package blocking

import (
	"math"
	"time"

	"github.com/backtrail/backtrail/internal/procfs"
)

// A thread is looked at less often as its last fork recedes.
const (
	minLookInterval = 20 * time.Millisecond
	maxLookInterval = time.Second
	lookShare       = 10
)

// sleeps finds out how much of its timeout a call has used. The kernel does not say
// when a sleep began, so we look now and then at the threads that may be woken.
type sleeps struct {
	threads map[int]sighting
	// lastWatch is when there was last a reason to expect a signal.
	lastWatch, nextLook time.Time
}

// sighting is the first time that a thread was seen in its latest sleep, and which of its sleeps that was.
type sighting struct {
	at    time.Time
	count int
}

// watch adds a thread that is likely to get an ignored signal.
func (s *sleeps) watch(tid int) {
	s.threads[tid], s.lastWatch = sighting{}, time.Now()
	if time.Until(s.nextLook) > minLookInterval+s.spacing() {
		s.nextLook = s.lastWatch.Add(minLookInterval)
	}
}

// spacing keeps the looks to 200 a second, however many threads there are.
func (s *sleeps) spacing() time.Duration { return time.Duration(len(s.threads)) * 5 * time.Millisecond }

// tick looks if it is time to, and returns how long it is until the next look.
func (s *sleeps) tick() time.Duration {
	if len(s.threads) == 0 {
		return math.MaxInt64
	}
	if left := time.Until(s.nextLook); left > 0 {
		return left
	}
	for tid, last := range s.threads {
		if status := procfs.StatusOf(tid); status == "" {
			delete(s.threads, tid)
		} else if status.InState("S") && status.Sleeps() != last.count {
			s.threads[tid] = sighting{time.Now(), status.Sleeps()}
		}
	}
	interval := min(max(time.Since(s.lastWatch)/lookShare, minLookInterval), maxLookInterval) + s.spacing()
	s.nextLook = time.Now().Add(interval)
	return interval
}

// began returns a time by which a thread that has just stopped had begun to wait.
func (s *sleeps) began(tid int) time.Time {
	last := s.threads[tid]
	s.watch(tid)
	// Its stop counts as one more sleep.
	if last.count != 0 && procfs.StatusOf(tid).Sleeps() == last.count+1 {
		return last.at
	}
	return time.Now()
}
