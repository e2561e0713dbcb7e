package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/origin"
	"github.com/backtrail/backtrail/internal/terminal"
)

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
	program := r.mainModule()
	libraries, outermost := make([]string, len(rows)), map[string]int{}
	for i, at := range rows {
		libraries[i] = libraryOf(at.frame, program)
		// A function with no name is taken for its neighbour's, so that it does not split a library in two.
		if i > 0 && at.frame.Function == "" && at.frame.Module == rows[i-1].frame.Module {
			libraries[i] = libraries[i-1]
		}
		outermost[libraries[i]] = i
	}
	// entrance is the outermost public function so far of the library in hand, and told is set if a landmark has already named that library.
	entrance, told := "", false
	for i, at := range rows {
		name, library := at.frame.shortName(), libraries[i]
		if isLandmark(name) {
			steps, told = append(steps, name), true
		} else if name != "" && (entrance == "" || isPublic(name) || !isPublic(entrance)) {
			entrance = name
		}
		isLast := i == len(rows)-1
		if !isLast && libraries[i+1] == library {
			continue
		}
		switch {
		case isRoot && library != "" && i == outermost[library]:
			steps = append(steps, library)
		case isRoot:
		case isLast: // This is what the program called.
			steps = append(steps, cmp.Or(name, entrance, names.Base(at.frame.Module)))
		// The runtime lies between the other libraries' frames too, but matters only where the thread is in it.
		case !told && (library != "" && i == outermost[library] || library == "" && len(steps) == 0 && at.number == i):
			steps = append(steps, cmp.Or(entrance, names.Base(at.frame.Module)))
		}
		entrance, told = "", false
	}
	if isRoot {
		steps = append(steps, rootOf(rows))
	}
	return slices.Compact(steps)
}

// libraryOf returns the namespace, crate or file of a frame's library. It is empty for a language's runtime.
func libraryOf(frame *Frame, program string) string {
	scope, _, scoped := strings.Cut(frame.shortName(), "::")
	switch {
	case scope == "std" || scope == "core" || scope == "alloc" || scope == "panic_abort" || scoped && strings.IndexAny(scope, "_<") == 0:
		return ""
	case scoped:
		return scope
	case frame.Module == program || origin.IsRuntime(frame.Module):
		return ""
	}
	return names.Base(frame.Module)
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
	for kept := min(len(steps)-2, width); terminal.Columns(line) > width && kept >= 1; kept-- {
		line = strings.Join(steps[:kept], " < ") + " < ... < " + steps[len(steps)-1]
	}
	return terminal.Cut(line, width)
}
