package analyze

import (
	"strings"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/report"
)

// shortenNames names every chain's frames. The program's own functions are kept apart where they would look alike.
func (b *builder) shortenNames() {
	var own []string
	for _, chain := range b.chains {
		for i := range chain {
			if !chain[i].Library {
				own = append(own, chain[i].Function)
			}
		}
	}
	short := names.Apart(own)
	for _, chain := range b.chains {
		for i := range chain {
			frame := &chain[i]
			if _, known := short[frame.Function]; !known {
				short[frame.Function] = names.Short(frame.Function)
			}
			frame.Name = short[frame.Function]
		}
	}
}

// markStartup finds the runtime's frames that only their place in a stack gives away:
// the main that rustc writes, and the entry point of a stripped program.
func markStartup(frames []report.Frame) {
	const deepest = 6 // main, and the C library's frames below it
	for i := max(len(frames)-deepest, 1); i < len(frames); i++ {
		frame, callee := &frames[i], frames[i-1].Function
		if frame.Function == "main" && strings.HasPrefix(callee, "std::rt::lang_start") ||
			frame.Function == "" && i == len(frames)-1 && strings.HasPrefix(callee, "__libc_start_main") {
			frame.Library = true
		}
	}
}

// markFault marks the innermost listed frame that one of the first thread's frames became.
func markFault(r *report.Report, atFault int) {
	if r.Crash == nil || r.Crash.Kind == report.KindTimeout {
		return
	}
	for index, chain := range chainsOf(r.Threads[0].Frames) {
		if index == atFault {
			chain[0].AtFault = true
			return
		}
	}
}
