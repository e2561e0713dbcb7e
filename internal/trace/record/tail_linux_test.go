package record

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/backtrail/backtrail/internal/format/tracefile"
)

// beginnings lists the calls in some events, each with its callers, as their sites, times and arguments.
func beginnings(data []byte) (calls [][]string) {
	var open []string
	var ticks uint64
	events, _ := tracefile.DecodeEvents(make([]tracefile.Event, len(data)), data)
	for i, e := range events {
		switch ticks += e.Ticks; e.Op {
		case tracefile.Enter:
			call := fmt.Sprint(e.Operand, "@", ticks)
			if i+1 < len(events) && events[i+1].Op == tracefile.Arguments {
				call += fmt.Sprintf("%.4s", events[i+1].Record(data))
			}
			open = append(open, call)
			calls = append(calls, slices.Clone(open))
		case tracefile.Return:
			open = open[:max(len(open)-1, 0)]
		case tracefile.Unwind:
			open = open[:max(len(open)-int(e.Operand), 0)]
		}
	}
	return calls
}

func TestTailKeepsTheCallers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 30).Draw(t, "last")
		var end tail
		var all, part []byte
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		for i := range rapid.SampledFrom([]int{20, 1000}).Draw(t, "steps") {
			switch e, step := (tracefile.Event{Ticks: uint64(i % 7)}), random.IntN(16); {
			case step < 9:
				e.Op, e.Operand = tracefile.Enter, uint32(step+1)
				// Long arguments fill the pieces, so that some are dropped.
				if part = tracefile.AppendEvent(part, e); step < 3 {
					part = tracefile.AppendRecord(part, tracefile.Arguments, fmt.Appendf(nil, "%-*d", chunkSize/32, i))
				}
			case step == 15:
				e.Op, e.Operand = tracefile.Unwind, 4
				fallthrough
			default:
				part = tracefile.AppendEvent(part, e)
			}
			if i%11 == 0 {
				end.add(part, uint32(n))
				all, part = append(all, part...), nil
			}
		}
		want, got := beginnings(all), beginnings(slices.Concat(slices.Collect(end.last(uint64(n)))...))
		if want = want[max(len(want)-n, 0):]; len(want) > 0 {
			got = got[min(len(want[0])-1, len(got)):]
		}
		if !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("the calls are\n%q\nwant\n%q", got, want)
		}
	})
}
