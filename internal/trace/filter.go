package trace

import (
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/backtrail/backtrail/internal/names"
)

// Filter chooses calls. Its zero value keeps them all.
type Filter struct {
	// Function keeps the calls of matching functions, and all calls below those.
	Function *names.Pattern
	// Exclude drops the calls of matching functions. Those below them move up.
	Exclude *names.Pattern
	// Fold drops the calls that library code makes of library code.
	Fold bool
	// Depth, unless zero, is how many levels to keep.
	Depth int
	// Threads are IDs or names.
	Threads []string
	// MinDuration is the least that a call must have lasted.
	MinDuration time.Duration
	// From and To keep the part of each call that lies between them. A To of zero is the end.
	From, To time.Duration
	// Tally, if set, is told what the filter does.
	Tally *Tally

	// sought marks the functions that a question is about, which are never folded.
	sought []bool
}

// Tally counts calls, over all the passes that a filter makes.
type Tally struct {
	// Kept says whether there was any call to show.
	Kept atomic.Bool
	// Folded counts those that Fold dropped.
	Folded atomic.Int64
}

// Describe returns the flags that would make the filter.
func (f Filter) Describe() (flags []string) {
	add := func(set bool, flag string, value any) {
		if set {
			flags = append(flags, fmt.Sprint(flag, " ", value))
		}
	}
	add(f.Function != nil, "--function", f.Function)
	add(f.Exclude != nil, "--exclude", f.Exclude)
	add(f.Depth > 0, "--depth", f.Depth)
	for _, thread := range f.Threads {
		add(true, "--thread", thread)
	}
	add(f.MinDuration > 0, "--min-duration", f.MinDuration)
	add(f.From > 0, "--from", f.From)
	add(f.To > 0, "--to", f.To)
	return flags
}

// Select returns the threads that a filter keeps.
func (t *Trace) Select(filter Filter) []*Thread {
	return slices.DeleteFunc(slices.Clone(t.Threads), func(thread *Thread) bool {
		return len(filter.Threads) > 0 &&
			!slices.Contains(filter.Threads, strconv.Itoa(thread.ID)) && !slices.Contains(filter.Threads, thread.Name)
	})
}

// sieve returns a sink that passes one thread's events through the filter. It is put together from the last stage back.
func (f Filter) sieve(t *Trace, next sink) sink {
	if f.Tally != nil {
		next = noting(&f.Tally.Kept, next)
	}
	if f.From > 0 || f.To > 0 {
		next = between(int64(f.From), int64(f.To), next)
	}
	if f.MinDuration > 0 {
		next = lasting(int64(f.MinDuration), next)
	}
	if f.Depth > 0 {
		next = shallow(f.Depth, next)
	}
	if f.Exclude != nil {
		next = without(t, t.matching(f.Exclude), next)
	}
	if f.Fold && slices.Contains(t.library, true) {
		next = f.folding(t, next)
	}
	if f.Function != nil {
		next = below(t, t.matching(f.Function), next)
	}
	return next
}
