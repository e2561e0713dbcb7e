package analyze

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/anatomy"
	"github.com/backtrail/backtrail/internal/diagnose"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/origin"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// signatureDepth is how many functions tell one crash from another.
const signatureDepth = 5

// Signature names a snapshot's crash by its kind and its innermost functions. It holds
// no address or line, so it is the same wherever the program was loaded, and after a rebuild.
func Signature(s *snapshot.Snapshot) string {
	b := builder{snapshot: s, options: Options{CrashedThreadOnly: true}}
	b.walk()
	diagnosis := diagnose.Of(s, b.stacks, anatomy.New(s))
	if diagnosis.IsHang() {
		return hangSignature(s, b.stacks, diagnosis.Hang)
	}
	kind, frames := "no-crash", b.stacks[0].Frames
	if cause := diagnosis.Cause; cause != nil {
		if cause.Overflow != nil {
			// How many callers were destroyed depends on the input.
			return fmt.Sprintf("%s: %s in %s", s.Name(), cause.Kind, cmp.Or(cause.Overflow.Function, "??"))
		}
		kind, frames = cause.Kind, frames[cause.Frame:]
	}
	return fmt.Sprintf("%s: %s in %s", s.Name(), kind, strings.Join(telltales(s, frames, kind), " < "))
}

func telltales(s *snapshot.Snapshot, frames []unwind.Frame, kind string) []string {
	recursion := slices.IndexFunc(frames, func(f unwind.Frame) bool { return f.Cycle.Times > 0 })
	if recursion >= 0 && kind == report.KindStackOverflow {
		// Which function of the cycle ran out of stack is chance.
		frames = frames[recursion:]
		functions, _ := functionsIn(s, frames[:frames[0].Cycle.Frames], math.MaxInt)
		if slices.Sort(functions); len(functions) > 0 {
			return slices.Compact(functions)
		}
		functions, _ = functionsIn(s, frames, signatureDepth)
		return orUnknown(functions[:min(len(functions), signatureDepth)])
	}
	own, entered := functionsIn(s, frames, signatureDepth)
	if len(own) > 0 {
		// All the faults of a dependency would otherwise look alike, where one call starts all its work.
		entered = entered[:min(len(entered), 1)]
	}
	functions := slices.Concat(entered, own)
	return orUnknown(functions[:min(len(functions), signatureDepth)])
}

func orUnknown(functions []string) []string {
	if len(functions) == 0 {
		return []string{"??"}
	}
	return functions
}

// functionsIn names at least the first few of the program's own functions, and the
// dependencies' that come before them. One that has no name goes by its offset.
func functionsIn(s *snapshot.Snapshot, frames []unwind.Frame, enough int) (own, entered []string) {
	for i := 0; i < len(frames) && len(own) < enough && !slices.Contains(own, "main"); i++ {
		frame := &frames[i]
		if frame.Module == nil {
			continue
		}
		chain := frame.Chain()
		if len(chain) == 0 {
			chain = []symbol.Frame{{}}
		}
		for _, call := range chain {
			name := cmp.Or(call.Function, fmt.Sprintf("%s+%#x", names.Base(frame.Module.Path), frame.PC.Address()-frame.Module.Bias))
			switch from := s.OriginOf(frame.Module, call); {
			case from == origin.Own:
				own = slices.Compact(append(own, name))
			case from == origin.Dependency && len(own) == 0 && len(entered) < signatureDepth:
				entered = slices.Compact(append(entered, names.Bare(name)))
			}
		}
	}
	return own, entered
}

// hangSignature names the place of each thread that is stuck. Which thread is where, and how many are, is chance.
func hangSignature(s *snapshot.Snapshot, stacks []unwind.Stack, hang *diagnose.Hang) string {
	const depth = 3
	var places []string
	for _, i := range hang.Threads {
		functions := telltales(s, stacks[i].Frames, hang.Kind)
		places = append(places, strings.Join(functions[:min(len(functions), depth)], " < "))
	}
	slices.Sort(places)
	places = slices.Compact(places)
	return fmt.Sprintf("%s: %s in %s", s.Name(), hang.Kind, strings.Join(places[:min(len(places), signatureDepth)], ", "))
}
