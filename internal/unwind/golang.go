package unwind

import (
	"strings"

	"github.com/backtrail/backtrail/internal/format/rule"
)

// describeGo allows for what Go's runtime does to stacks, which its tables leave out.
func (w *Walker) describeGo(at *Point) {
	image := at.Module.Image()
	if !image.Has(".go.buildinfo") {
		return
	}
	chain := image.Symbols().Lookup(at.PC.Lookup()-at.Module.Bias, nil)
	if len(chain) == 0 {
		return
	}
	outer := chain[len(chain)-1]
	if !strings.Contains(outer.Function, ".") { // C, which cgo linked in
		return
	}
	// The runtime plants return addresses of its own.
	at.Checkable, at.Calls = false, nil
	switch strings.TrimSuffix(outer.Function, ".abi0") {
	case "runtime.goexit", "runtime.mstart", "runtime.rt0_go", "runtime.mcall", "runtime.morestack", "runtime.clone":
		at.Root = true
	case "runtime.sigpanic", "runtime.asyncPreempt":
		at.interrupts = true
	case "runtime.asmcgocall", "runtime.systemstack", "runtime.nanotime1", "time.now":
		// These run their callee on another stack, which only the frame pointer leads back from.
		const setsFramePointer = 4
		hasRecord := at.Rule.CFA.Offset >= 16 && at.PC.Address()-at.Module.Bias >= at.Start+setsFramePointer
		if (at.PC.IsReturn() || hasRecord) && w.Arch.GoSavesFP {
			at.Rule, at.Method = w.recordRule(w.Arch.FrameRecords[0], w.Arch.FP), FramePointer
			return
		}
	}
	if _, saved := at.Rule.Find(w.Arch.FP); w.Arch.GoSavesFP && at.Method == CFI && !saved && at.Rule.CFA.Offset >= 16 {
		at.Rule.Set(rule.Saved{Register: w.Arch.FP, How: rule.AtOffset, Offset: -16})
	}
}
