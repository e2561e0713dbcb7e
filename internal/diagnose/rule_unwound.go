package diagnose

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/recovery"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

var (
	mainPanicked = Reason{report.KindPanic, "it panicked" + saying}
	passedOn     = Reason{report.KindPanic, "it passed on an earlier panic" + saying}
)

// unwoundPanic explains a Rust program that has exited because a panic came out of main. The stack is that panic's.
func unwoundPanic(e *evidence) *Finding {
	last := e.fault.Ending.Panic
	if last == nil {
		return nil
	}
	f := mainPanicked.found()
	f.Message, f.FirstThrow = last.Message, &Raised{last, e.snapshot, e.stacks[0]}
	for earlier := f.FirstThrow.passesOn(); earlier != nil; earlier = f.FirstThrow.passesOn() {
		f.Reason, f.Message, f.FirstThrow = passedOn, earlier.Message, raisedBy(e.snapshot, earlier)
	}
	if f.FirstThrow.resumes() {
		// It began somewhere else, which is not on record.
		f.FirstThrow = nil
	}
	return f
}

// atFatalPanic returns the process as it was when its main thread raised a panic that only Rust's runtime caught, or nil.
func atFatalPanic(s *snapshot.Snapshot) *snapshot.Snapshot {
	ending := s.Fault.Ending
	for _, t := range s.Throws {
		if ending.Kind != snapshot.Exited || !t.IsPanic() || !t.OnMainStack || !isSound(s, t) {
			continue
		}
		if raised := raisedBy(s, t); raised.leavesMain() && (raised.End == unwind.Complete || mainHasReturned(s)) {
			ending.Panic = t
			raised.Then.Fault = &snapshot.Fault{Thread: s.Fault.Thread, Ending: ending}
			return raised.Then
		}
	}
	return nil
}

// isSound checks that the stub, which cannot know the version of Rust, has found the payload.
func isSound(s *snapshot.Snapshot, t *snapshot.Throw) bool { return s.ModuleAt(t.Vtable) != nil }

// leavesMain reports whether nothing is seen to catch a panic before the runtime that called main does.
func (r *Raised) leavesMain() bool {
	for i := 1; i < len(r.Frames); i++ {
		frame := &r.Frames[i]
		if frame.FoundBy == unwind.TailCall {
			continue
		}
		if frame.Module == nil {
			return false
		}
		if catches, ok := frame.Module.Image().Catches(frame.Offset()); !ok {
			return false
		} else if catches {
			return r.isRuntime(i)
		}
	}
	// The rest of a very deep stack was not copied.
	return r.End != unwind.Complete
}

// isRuntime reports whether a frame that catches panics is the one around main.
func (r *Raised) isRuntime(index int) bool {
	callers := r.Frames[index:]
	if name := callers[0].Function(); name != "" {
		// Link-time optimization inlines it into the C function.
		return strings.Contains(name, "lang_start_internal") || name == "main"
	}
	// That has C's main below it, two frames of the C library's, and the entry point.
	const mostBelow = 5
	return r.End == unwind.Complete && len(callers) <= 1+mostBelow && !slices.ContainsFunc(callers[1:], func(f unwind.Frame) bool {
		if f.Module == nil || !f.Module.Main {
			return false
		}
		catches, _ := f.Module.Image().Catches(f.Offset())
		return catches
	})
}

// mainHasReturned reports whether it is the C library that exits, and not the program by a call of its own.
func mainHasReturned(s *snapshot.Snapshot) bool {
	now := recovery.NewWalker(s).Walk(s.Threads[0])
	i := slices.IndexFunc(now.Frames, func(f unwind.Frame) bool { return hasAny(f.Names(), "exit", "__GI_exit") })
	// Only the C library's start and the entry point are then below exit.
	const mostBelow = 3
	return i >= 0 && now.End == unwind.Complete && len(now.Frames) <= i+1+mostBelow
}

func (r *Raised) innermost() []unwind.Frame { return r.Frames[:min(len(r.Frames), runtimeDepth)] }

func (r *Raised) isInside(functions ...string) bool {
	return hasAny(functionsOf(r.innermost()), functions...)
}

// resumes reports whether the panic was raised by resume_unwind.
func (r *Raised) resumes() bool {
	return r.isInside("std::panic::resume_unwind", "std::panicking::resume_unwind", "std::panicking::rust_panic_without_hook")
}

// passesOn returns the earlier panic whose payload this one raises again or unwraps, or nil.
func (r *Raised) passesOn() *snapshot.Throw {
	t := r.Throw
	if r.resumes() {
		// The payload could be a new one, at the address of one that was freed.
		if earlier := r.lastWith(t.Object, t.Vtable); earlier != nil && earlier.Payload == t.Payload && earlier.Message == t.Message {
			return earlier
		}
		return nil
	}
	// These are how the errors of a thread's and of a tokio task's join are shown.
	if !strings.Contains(t.Message, ": Any") && !strings.Contains(t.Message, ": JoinError::Panic") {
		return nil
	}
	return r.unwrapped()
}

// lastWith returns the last panic before this one that had some payload, or nil.
func (r *Raised) lastWith(object, vtable uint64) *snapshot.Throw {
	for _, t := range r.Then.Throws {
		if t.Age > r.Throw.Age && t.Object == object && t.Vtable == vtable && t.IsPanic() {
			return t
		}
	}
	return nil
}

// unwrapped finds the panic in the error that unwrap or expect failed on. Their frame points to
// that error, which is on the stack, and one of whose first words are the payload's box.
func (r *Raised) unwrapped() (found *snapshot.Throw) {
	const errorWords = 3
	s, word := r.Then, uint64(r.Then.Arch.PointerSize)
	i := slices.IndexFunc(r.innermost(), func(f unwind.Frame) bool { return hasAny(f.Names(), "core::result::unwrap_failed") })
	if i < 0 || i+1 >= len(r.Frames) {
		return nil
	}
	start, end := r.Frames[i].SP, r.Frames[i+1].SP
	// The error and its vtable are side by side, as a &dyn Debug.
	for at := start; at < end && start != 0; at += word {
		failure, _ := s.Pointer(at)
		if vtable, _ := s.Pointer(at + word); failure < end || s.ModuleAt(vtable) == nil {
			continue
		}
		for box := failure; box < failure+errorWords*word; box += word {
			object, _ := s.Pointer(box)
			vtable, _ := s.Pointer(box + word)
			if t := r.lastWith(object, vtable); t != nil && found != nil && t != found {
				return nil
			} else if t != nil {
				found = t
				break
			}
		}
	}
	return found
}
