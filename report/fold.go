package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/origin"
	"github.com/backtrail/backtrail/internal/terminal"
)

// markFoldable says which frames of a stack may be folded into a line with their neighbours.
func (r *Report) markFoldable(rows []row, foldable []bool) {
	isOwn := func(at row) bool { return at.frame.isOwn() }
	if !slices.ContainsFunc(rows, isOwn) {
		return
	}
	for i := range rows {
		frame := rows[i].frame
		askedFor := len(frame.Source) > 0 || r.Focus != nil && r.Focus.Frame != nil && frame.Locals != nil
		faulted := frame.AtFault && !r.aborted()
		foldable[i] = frame.Library && !askedFor && !faulted && !frame.Trampoline && frame.LostBytes == 0 && !frame.isDoubtful()
		// A recursion within a library is the whole story.
		if cycle := rows[i].closes; cycle != nil && !slices.ContainsFunc(rows[i+1-cycle.Frames:i+1], isOwn) {
			clear(foldable[i+1-cycle.Frames : i+1])
		}
	}
}

// isLandmark knows the functions that tell what a runtime was doing, wherever they are in a run.
func isLandmark(name string) bool {
	switch name {
	case "abort", "exit", "__assert_fail", "__stack_chk_fail", "__chk_fail", "malloc", "free", "realloc", "calloc",
		"std::terminate", "__cxa_throw", "__cxa_rethrow", "std::rethrow_exception", "__cxa_pure_virtual", "_CxxThrowException",
		"core::panicking::panic_fmt", "core::panicking::panic_bounds_check", "core::panicking::panic_cannot_unwind",
		"core::panicking::panic_in_cleanup", "alloc::alloc::handle_alloc_error":
		return true
	}
	return false
}

// gistOf tells what happened in a run of frames, innermost first: its landmarks, and how each library in it was entered.
// The run at the root of a stack only started the thread, so there a library goes by its name.
func (r *Report) gistOf(rows []row, isRoot bool) (steps []string) {
	for rest := rows; len(rest) > 0; {
		owner, end := ownerOf(rest[0].frame), 1
		for end < len(rest) && rest[end].frame.Module == rest[0].frame.Module && ownerOf(rest[end].frame) == owner {
			end++
		}
		stretch, module := rest[:end], rest[0].frame.Module
		rest = rest[end:]
		before, entrance := len(steps), ""
		for _, at := range stretch {
			if name := at.frame.shortName(); isLandmark(name) {
				steps = append(steps, name)
			} else if name != "" && (entrance == "" || isPublic(name) || !isPublic(entrance)) {
				entrance = name
			}
		}
		isRuntime := owner == "" && (module == r.mainModule() || origin.IsRuntime(module))
		switch last := stretch[len(stretch)-1].frame.shortName(); {
		case isRoot && isRuntime:
		case isRoot && slices.Contains(steps, owner):
		case isRoot:
			steps = append(steps, cmp.Or(owner, names.Base(module)))
		case len(rest) == 0 && !isLandmark(last):
			// This is what the program called.
			steps = append(steps, cmp.Or(last, entrance, names.Base(module)))
		case len(steps) == before && (!isRuntime || before == 0 && entrance != ""):
			steps = append(steps, cmp.Or(entrance, names.Base(module)))
		}
	}
	if isRoot {
		steps = append(steps, rootOf(rows))
	}
	return slices.Compact(steps)
}

// ownerOf returns the namespace or crate of a library's function, unless it is the language's own.
func ownerOf(frame *Frame) string {
	owner, _, scoped := strings.Cut(frame.shortName(), "::")
	if !scoped || owner == "std" || owner == "core" || owner == "alloc" || owner == "panic_abort" || strings.IndexAny(owner, "_<") == 0 {
		return ""
	}
	return owner
}

func isPublic(name string) bool {
	return name[0] != '_' && !strings.Contains(name, "::_") && !strings.Contains(name, "::detail::") && !strings.Contains(name, "::internal::")
}

// rootOf says what started a thread, given its outermost frames.
func rootOf(rows []row) string {
	root := "start-up code"
	for _, at := range slices.Backward(rows) {
		switch name := at.frame.shortName(); {
		case strings.HasPrefix(name, "std::thread::"), strings.HasPrefix(name, "std::__thread_proxy"), strings.HasSuffix(name, "::thread_start"):
			return "std::thread"
		case name == "start_thread", strings.HasPrefix(strings.TrimLeft(name, "_"), "clone"):
			root = "start_thread"
		}
	}
	return root
}

// fitSteps joins steps, and leaves out those in the middle that there is no room for.
func fitSteps(steps []string, width int) string {
	line := strings.Join(steps, " < ")
	for kept := min(len(steps)-2, width); columns(line) > width && kept >= 1; kept-- {
		line = strings.Join(steps[:kept], " < ") + " < ... < " + steps[len(steps)-1]
	}
	return terminal.Cut(line, width)
}
