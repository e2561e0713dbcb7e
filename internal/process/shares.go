//go:build linux || windows

package process

import "time"

// shareWindow is how long the use of CPUs is measured. A kernel may count it only every 10 or 16 ms.
const shareWindow = 100 * time.Millisecond

// measureShares returns how much of a CPU each of some threads has. It takes shareWindow, unless there are none.
func measureShares[ID comparable](tids []ID, cpuTime func(ID) time.Duration) map[ID]float64 {
	if len(tids) == 0 {
		return nil
	}
	used, since := make([]time.Duration, len(tids)), make([]time.Time, len(tids))
	for i, tid := range tids {
		used[i], since[i] = cpuTime(tid), time.Now()
	}
	time.Sleep(shareWindow)
	shares := make(map[ID]float64, len(tids))
	for i, tid := range tids {
		shares[tid] = min(max(float64(cpuTime(tid)-used[i])/float64(time.Since(since[i])), 0), 1)
	}
	return shares
}
