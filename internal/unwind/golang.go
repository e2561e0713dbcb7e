package unwind

import (
	"strings"

	"github.com/backtrail/backtrail/internal/format/rule"
)

// describeGo allows for what Go's runtime does to stacks, which its tables leave out.
func (w *Walker) describeGo(at *site) {
	image := at.module.Image()
	if image.ELF == nil || image.ELF.Section(".go.buildinfo") == nil {
		return
	}
	chain := image.Symbols().Lookup(at.pc.Lookup()-at.module.Bias, nil)
	if len(chain) == 0 {
		return
	}
	outer := chain[len(chain)-1]
	if !strings.Contains(outer.Function, ".") { // C, which cgo linked in
		return
	}
	// The runtime plants return addresses of its own.
	at.checkable, at.calls = false, nil
	switch strings.TrimSuffix(outer.Function, ".abi0") {
	case "runtime.goexit", "runtime.mstart", "runtime.rt0_go", "runtime.mcall", "runtime.morestack", "runtime.clone":
		at.root = true
	case "runtime.sigpanic", "runtime.asyncPreempt":
		at.interrupts = true
	case "runtime.asmcgocall", "runtime.systemstack", "runtime.nanotime1", "time.now":
		// These run their callee on another stack, which only the frame pointer leads back from.
		const setsFramePointer = 4
		hasRecord := at.rule.CFA.Offset >= 16 && at.pc.Address()-at.module.Bias >= at.start+setsFramePointer
		if (at.pc.IsReturn() || hasRecord) && w.arch.GoSavesFP {
			at.rule, at.method = w.recordRule(w.arch.FrameRecords[0], w.arch.FP), FramePointer
			return
		}
	}
	if _, saved := at.rule.Find(w.arch.FP); w.arch.GoSavesFP && at.method == CFI && !saved && at.rule.CFA.Offset >= 16 {
		at.rule.Set(rule.Saved{Register: w.arch.FP, How: rule.AtOffset, Offset: -16})
	}
}
