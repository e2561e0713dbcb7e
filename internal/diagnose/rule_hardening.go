package diagnose

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/report"
)

var stoppedByCXXLibrary = Reason{report.KindAbort, "it was stopped by the C++ library: {text}"}

// failedHardening finds a failed check of a C++ library's: _GLIBCXX_ASSERTIONS, or libc++'s hardening.
// Neither keeps its message, so that is read from the constants which the call passes.
func failedHardening(e *evidence) *Finding {
	if !e.aborted() && !e.trapped() {
		return nil
	}
	// Clang's __builtin_verbose_trap leaves its category and its message as the name of an inlined call.
	if chain := e.frames[0].Chain(); len(chain) > 0 {
		if parts := strings.SplitN(chain[0].Function, "$", 3); len(parts) == 3 && parts[0] == "__clang_trap_msg" {
			return hardeningFailed(assertionFailed, strings.TrimSpace(strings.TrimSuffix(parts[2], "()")))
		}
	}
	named := slices.ContainsFunc(e.functions(), func(name string) bool {
		return strings.Contains(name, "__glibcxx_assert_fail") || strings.Contains(name, "__libcpp_verbose_abort")
	})
	if !named && e.hasNames() {
		return nil
	}
	frames := e.innermost()
	for i := 1; i < len(frames); i++ {
		callees := append(frames[i-1].Names(), frames[i].ImportCalled())
		calls := func(part string) bool {
			return slices.ContainsFunc(callees, func(name string) bool { return strings.Contains(name, part) })
		}
		// In a stripped static program, the arguments have to tell what was called.
		unnamed := !named && i <= abortDepth
		if calls("__glibcxx_assert_fail") || unnamed && strings.Contains(e.constantText(i, 0, false), "/c++/") && e.constantText(i, 3, false) != "" {
			if condition := e.constantText(i, 3, false); condition != "" {
				return &Finding{Reason: assertionFailed, Text: condition, Message: "Assertion '" + condition + "' failed."}
			}
			if i+1 == len(frames) || !slices.Contains(frames[i].Names(), "std::__glibcxx_assert_fail") {
				return assertionFailed.found()
			}
		}
		if calls("__libcpp_verbose_abort") || unnamed {
			switch format := e.constantText(i, 0, false); {
			case format == "%s" && strings.Contains(e.constantText(i, 1, false), ": assertion "):
				return hardeningFailed(assertionFailed, e.constantText(i, 1, false))
			case !unnamed && format != "" && !strings.Contains(format, "%"):
				return hardeningFailed(stoppedByCXXLibrary, format)
			}
		}
	}
	return nil
}

// abortDepth is how many frames glibc's abort and the function that calls it have.
const abortDepth = 5

// hardeningFailed leaves the header's path out of the sentence.
func hardeningFailed(reason Reason, message string) *Finding {
	_, check, _ := strings.Cut(message, ": assertion ")
	return &Finding{Reason: reason, Text: strings.Replace(check, " failed: ", ": ", 1), Message: message}
}
