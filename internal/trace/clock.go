package trace

import "github.com/backtrail/backtrail/internal/format/tracefile"

// clock turns one process's ticks into nanoseconds since the trace began.
type clock struct {
	first, last tracefile.Clock
	// start is the time of the first sample, and rate is nanoseconds for each tick.
	start int64
	rate  float64
}

// maxTime, about 73 years, keeps sums of a damaged trace's times in range.
const maxTime = 1 << 61

func (c *clock) time(ticks uint64) int64 {
	return c.start + int64(float64(int64(ticks-c.first.Ticks))*c.rate)
}

// end returns the last time at which the process is known to have lived.
func (c *clock) end() int64 { return c.time(c.last.Ticks) }

// clocks draws a line through each process's first and last samples.
func clocks(samples []tracefile.Clock) map[uint32]*clock {
	all := map[uint32]*clock{}
	origin := ^uint64(0)
	for _, sample := range samples {
		origin = min(origin, sample.Nanoseconds)
		switch c := all[sample.Process]; {
		case c == nil:
			all[sample.Process] = &clock{first: sample, last: sample}
		case sample.Ticks < c.first.Ticks:
			c.first = sample
		case sample.Ticks > c.last.Ticks:
			c.last = sample
		}
	}
	for _, c := range all {
		c.start = int64(min(c.first.Nanoseconds-origin, maxTime))
		if c.last.Ticks > c.first.Ticks && c.last.Nanoseconds > c.first.Nanoseconds {
			c.rate = float64(c.last.Nanoseconds-c.first.Nanoseconds) / float64(c.last.Ticks-c.first.Ticks)
		}
	}
	return all
}
