package span

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestEachAddressGoesToTheWinnerOfTheSpansThatHoldIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		spans := make([]Span, random.IntN(12))
		for i := range spans {
			low := random.Uint64N(50)
			spans[i] = Span{low, low + 1 + random.Uint64N(20), 1 + random.Uint64N(6)}
		}
		flat := NewMap(slices.Clone(spans), Highest)
		for address := range uint64(72) {
			var want uint64
			for _, s := range spans {
				if s.Low <= address && address < s.High {
					want = max(want, s.Owner)
				}
			}
			if got, _ := flat.Find(address); got.Owner != want {
				t.Fatalf("in %v, %d goes to %d, want %d", spans, address, got.Owner, want)
			}
		}
	}
}

func TestManySpansAreSorted(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	spans := make([]Span, 3000)
	for i := range spans {
		low := random.Uint64() >> (1 + i%60)
		spans[i] = Span{low, low + 1, low}
	}
	flat := NewMap(slices.Clone(spans), Lowest)
	for _, s := range spans {
		if got, _ := flat.Find(s.Low); got != s {
			t.Fatalf("%#x goes to %v", s.Low, got)
		}
	}
}
