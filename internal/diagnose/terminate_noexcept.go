package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/diagnose/lastwords"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/unwind"
)

// whyUnhandled tells an exception that found no handler from one that was not allowed out of a function.
func (e *evidence) whyUnhandled(header lastwords.Header) *Finding {
	f := uncaught.about(header.Exception())
	if barrier := e.frameBeingUnwound(); barrier != nil {
		// GCC's table says only that one of the calls that are inlined there is noexcept.
		chain := barrier.Chain()
		f.Reason, f.Where = escapedFrom(chain, len(chain) == 1)
	} else if e.isInside(personalities...) {
		f.Reason = escapedWithin
	} else if caller := cmp.Or(e.callerOf("__clang_call_terminate"), e.callerOf("__cxa_call_terminate")); caller != nil {
		// The compiler gives its landing pad the place of the noexcept function, or no line if several share it.
		f.Reason, f.Where = escapedFrom(caller.Chain(), true)
	}
	// While an exception unwinds through a function, no other may leave it, though it is not noexcept.
	if f.Reason != uncaught && e.isUnwindingBehind(header) {
		f.Reason = escapedUnwinding
	}
	return f
}

// frameBeingUnwound returns the frame for which the unwinder is calling a personality routine, or nil.
// The unwinder's own frame has two contexts, each with a stack pointer and a pc: its caller's, and that frame's.
func (e *evidence) frameBeingUnwound() *unwind.Frame {
	const mostContexts = 4 << 10
	word, named := uint64(e.snapshot.Arch.PointerSize), e.isInside(personalities...)
	bySP := map[uint64]int{}
	for i := range e.frames {
		bySP[e.frames[i].SP] = i
	}
	for unwinder := range e.innermost() {
		low, high := e.boundsOf(unwinder)
		caller, outermost := false, 0
		for at := low; at < min(high, low+mostContexts); at += word {
			i := bySP[e.word(at, 0)]
			// ARM's context has the link register between them.
			if i > unwinder && e.frames[i].SP != 0 && slices.ContainsFunc([]int{1, 2}, func(field int) bool {
				return e.snapshot.PlaceOf(e.word(at, field)).Address == e.frames[i].PC.Address()
			}) {
				caller, outermost = caller || i == unwinder+1, max(outermost, i)
			}
		}
		// A frame record is such a pair too, but for the frame above.
		if outermost > unwinder+1 && (caller || named) && e.isUnwinder(unwinder) {
			return &e.frames[outermost]
		}
	}
	return nil
}

// isUnwinder reports whether a frame can be one of the unwinder's.
func (e *evidence) isUnwinder(index int) bool {
	name := e.frames[index].Function()
	return name == "" || strings.Contains(name, "_Unwind_")
}

// escapedFrom names the noexcept function among some inlined calls, or else one that it is in or around.
func escapedFrom(chain []symbol.Frame, innermostIsIt bool) (Reason, string) {
	if len(chain) == 0 {
		return escapedWithin, ""
	}
	if innermostIsIt && chain[0].Line != 0 {
		return escapedNoexcept, names.Short(chain[0].Function)
	}
	destructor := slices.IndexFunc(chain, func(call symbol.Frame) bool { return strings.Contains(names.Short(call.Function), "::~") })
	if destructor < 0 {
		return escapedWithin, names.Short(chain[len(chain)-1].Function)
	}
	return escapedWithin, names.Short(chain[destructor].Function)
}
