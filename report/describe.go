package report

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/backtrail/backtrail/internal/names"
)

// This file has the wording that the text and the page share.

func (r *Report) crashed() bool { return r.Crash != nil && r.Crash.Kind != KindTimeout }

// aborted reports whether the program ended itself, so that no instruction faulted.
func (r *Report) aborted() bool {
	return r.crashed() && (r.Crash.Signal == "SIGABRT" ||
		slices.Contains([]string{KindAbort, KindPanic, KindAssertion, KindUncaughtException, KindHeapCorruption}, r.Crash.Kind))
}

func (r *Report) programName() string {
	return cmp.Or(r.Context.Name, names.Base(r.Program), "The program")
}

// mainModule returns the path that the program's frames have.
func (r *Report) mainModule() string {
	if i := slices.IndexFunc(r.Modules, func(m Module) bool { return m.Main }); i >= 0 {
		return r.Modules[i].Path
	}
	return r.Program
}

// fate returns the words between the program's name and the summary, if there is one.
func (r *Report) fate(nameOf func(*Frame) string) string {
	switch frame := r.ownFrameAtFault(); {
	case r.Crash == nil:
		return ""
	case !r.crashed():
		return "timed out:"
	case frame == nil || frame.Function == "":
		return "crashed:"
	case frame.Line == 0:
		return "crashed in " + nameOf(frame) + ":"
	default:
		return fmt.Sprintf("crashed in %s (%s:%d):", nameOf(frame), names.Base(frame.File), frame.Line)
	}
}

// ownFrameAtFault returns the program's frame that faulted or that called what did. It is nil if a gap may hide a nearer one.
func (r *Report) ownFrameAtFault() *Frame {
	if !r.crashed() || len(r.Threads) == 0 {
		return nil
	}
	frames := r.Threads[0].Frames
	frames = frames[max(slices.IndexFunc(frames, func(f Frame) bool { return f.AtFault }), 0):]
	for i := range frames {
		frame := &frames[i]
		// After a return to nowhere, the function that returned has no frame unless one was inferred.
		returned := i > 0 && frames[0].Module == "" && r.Crash.Kind == KindStackSmash && frame.FoundBy != FoundByInferred
		if i > 0 && frame.LostBytes > 0 || returned {
			return nil
		}
		if frame.isOwn() {
			return frame
		}
	}
	return nil
}

// isOwn is false for code in no module, which may be anybody's.
func (f *Frame) isOwn() bool {
	return !f.Library && !f.Trampoline && (f.Module != "" || f.Function != "")
}

func (f *Frame) isDoubtful() bool {
	return f.FoundBy == FoundByRecovered || f.FoundBy == FoundByInferred
}

// shortName also serves a frame that was made by hand, or read from the JSON of an earlier release.
func (f *Frame) shortName() string {
	name := f.Name
	if name == "" {
		name = names.Short(f.Function)
	}
	return f.qualify(name, false)
}

func (f *Frame) qualify(name string, full bool) string {
	caveat := names.Caveat{SameCode: f.SameCode, FoldedInto: f.FoldedInto, PastSymbol: f.PastSymbol}
	return caveat.Qualify(name, full)
}

func (c *Crash) signal() string {
	if c.Kind == KindPanic {
		return "Exit status 101"
	}
	if c.Address == nil {
		return c.Signal
	}
	return c.Signal + " at " + c.Address.String()
}

// subheading says what an overflow destroyed, or where an exception began.
func (r *Report) subheading() string {
	if r.Crash == nil || r.Crash.Overflow == nil || len(r.Crash.Overflow.Destroyed) == 0 {
		return r.beginning()
	}
	return "The write destroyed " + r.Crash.Overflow.Losses() + "."
}

func describeThread(thread *Thread) string {
	if thread.Name == "" {
		return strconv.Itoa(thread.ID)
	}
	return fmt.Sprintf(`%d "%s"`, thread.ID, thread.Name)
}

// registersOf yields a thread's registers in the report's order, or else by name.
func (r *Report) registersOf(thread *Thread) iter.Seq2[string, Address] {
	order := r.RegisterOrder
	if order == nil {
		order = slices.Sorted(maps.Keys(thread.Registers))
	}
	return func(yield func(string, Address) bool) {
		for _, name := range order {
			if value, ok := thread.Registers[name]; ok && !yield(name, value) {
				return
			}
		}
	}
}

// pcAndSP names those two registers, if the report does.
func (r *Report) pcAndSP() []string { return r.RegisterOrder[:min(len(r.RegisterOrder), 2)] }

func (r *Report) pointerSize() int {
	if r.PointerSize == 4 {
		return 4
	}
	return 8
}

// brief returns a value without its contents.
func (v *Value) brief() string {
	if v.Brief != "" {
		return v.Brief
	}
	return v.Value
}
