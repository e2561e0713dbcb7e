package unwind

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/module"
)

type siteKey struct {
	pc    cpu.PC
	thumb bool
}

// site is what holds at one pc, whichever frame is there.
type site struct {
	pc     cpu.PC
	thumb  bool
	module *module.Module
	// code is set if the pc is in executable memory.
	code bool
	// method is where the rule comes from, or empty if there is no rule.
	method Method
	rule   rule.Rule
	// root marks the outermost function of a thread.
	root       bool
	trampoline bool
}

func (w *Walker) siteAt(pc cpu.PC, thumb bool) *site {
	key := siteKey{pc, thumb}
	at, ok := w.sites[key]
	if !ok {
		at = &site{pc: pc, thumb: thumb, module: w.snapshot.ModuleAt(pc.Lookup()), code: w.isCode(pc.Lookup())}
		w.describe(at)
		w.sites[key] = at
	}
	return at
}

func (w *Walker) describe(at *site) {
	if r, ok := w.signalRule(at.pc.Address()); ok {
		at.rule, at.method = r, Signal
	} else if !at.code && !at.pc.IsReturn() {
		// It got here by a call through a bad pointer, and ran nothing.
		at.rule, at.method = w.entryRule(), Prologue
	} else if at.code && at.module != nil {
		w.describeFromImage(at)
	}
	if at.rule.Signal {
		// Nothing called the trampoline: the kernel left its address for the handler to return to.
		at.pc, at.trampoline, at.method = cpu.Exact(at.pc.Address()), true, Signal
		at.module, at.code = w.snapshot.ModuleAt(at.pc.Address()), true
	}
}

func (w *Walker) describeFromImage(at *site) {
	image, offset := at.module.Image(), at.pc.Lookup()-at.module.Bias
	if r, ok := image.Rule(offset); ok {
		at.rule, at.method = r, CFI
	}
	if saved, ok := at.rule.Find(at.rule.ReturnAddress); ok && saved.How == rule.Undefined {
		at.root = true
	}
}

// entryRule is the rule at any function's first instruction.
func (w *Walker) entryRule() rule.Rule {
	if w.arch.LR != cpu.None {
		return rule.Rule{CFA: rule.CFA{Register: w.arch.SP}, ReturnAddress: w.arch.LR}
	}
	size := int64(w.arch.PointerSize)
	return rule.Rule{
		CFA: rule.CFA{Register: w.arch.SP, Offset: size}, ReturnAddress: w.arch.PC,
		Saved: []rule.Saved{{Register: w.arch.PC, How: rule.AtOffset, Offset: -size}},
	}
}

// isCode reports whether an address is executable, as far as the snapshot can tell.
func (w *Walker) isCode(address uint64) bool {
	if region := w.snapshot.RegionAt(address); region != nil && !region.Unlisted {
		return region.Executable
	}
	m := w.snapshot.ModuleAt(address)
	if m == nil {
		return false
	}
	if image := m.Image(); len(image.Segments) > 0 {
		segment := image.Segment(address - m.Bias)
		return segment != nil && segment.Executable
	}
	return true
}
