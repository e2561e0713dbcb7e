package unwind

import (
	"github.com/backtrail/backtrail/internal/codeflow"
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// site is what holds at one pc, whichever frame is there.
type site struct {
	pc     cpu.PC
	module *module.Module
	// code is set if the pc is in executable memory, and checkable if the instructions are at hand.
	code, checkable bool
	// calls are those that could have left the pc as their return address.
	calls []cpu.Call
	// method is where the rule comes from, or empty if there is no rule.
	method Method
	rule   rule.Rule
	// start is the image's address of the function, where a table or a symbol gives it.
	start uint64
	// root marks the outermost function of a thread.
	root       bool
	trampoline bool
	// interrupts marks a function that a runtime calls on behalf of an instruction that made no call.
	interrupts bool
	// stub marks code that only passes a call on.
	stub bool
	// inNewThread is this site for the thread to which clone has just returned zero.
	inNewThread *site

	// These are worked out on first use.
	function    *function
	hasFunction bool
	targets     []target
	others      []*site
	hasOthers   bool
}

// nowhere is the site of every return address that is not in code.
var nowhere = &site{pc: cpu.Return(0), hasFunction: true}

func (w *Walker) siteAt(pc cpu.PC) *site {
	at, ok := w.sites[pc]
	if !ok {
		at = &site{pc: pc, module: w.snapshot.ModuleAt(pc.Lookup()), code: w.isCode(pc.Lookup())}
		if pc.IsReturn() && !at.code && !w.isCode(pc.Address()) {
			return nowhere
		}
		w.describe(at)
		w.sites[pc] = at
	}
	return at
}

func (w *Walker) describe(at *site) {
	switch signal, isTrampoline := w.signalRule(at.pc); {
	case isTrampoline:
		at.rule = signal
	case !at.code && !at.pc.IsReturn():
		// It got here by a call through a bad pointer, and ran nothing.
		at.rule, at.method = w.arch.EntryRule(), Prologue
	case at.code && at.module != nil:
		w.describeFromImage(at)
	case at.code:
		w.describeFromMemory(at)
	}
	if saved, ok := at.rule.Find(at.rule.ReturnAddress); ok && saved.How == rule.Undefined {
		at.root = true
	}
	if at.rule.Signal {
		// Nothing called the trampoline: the kernel left its address for the handler to return to.
		at.pc, at.trampoline, at.method = at.pc.Place().Exact(), true, Signal
		at.module, at.code = w.snapshot.ModuleAt(at.pc.Address()), true
	}
}

func (w *Walker) describeFromImage(at *site) {
	image, pc := at.module.Image(), at.pc.Less(at.module.Bias)
	start, _, ok := image.Extent(pc.Lookup())
	if ok {
		at.start = start
	}
	if at.checkable = len(image.Bytes(pc.Lookup())) > 0; at.checkable && pc.IsReturn() {
		at.calls = image.Code().CallsBefore(pc.Place())
	}
	if at.rule, ok = tableRule(image, pc); ok && !at.rule.Search {
		at.method = CFI
		w.checkTable(at, image)
	} else if at.rule, ok = image.Code().Rule(pc); ok {
		at.method = Prologue
	}
	if !pc.IsReturn() {
		w.describeStub(at, image)
		w.describeThreadStart(at, image)
	}
	w.describeGo(at)
	if w.snapshot.Windows {
		w.describeWindows(at)
	}
	if pc.IsReturn() && at.checkable && len(at.calls) == 0 {
		w.describeContextStart(at)
	}
}

// describeFromMemory reads code that belongs to no file, such as a JIT compiler's.
func (w *Walker) describeFromMemory(at *site) {
	const reach = 64 << 10
	region := w.snapshot.RegionAt(at.pc.Lookup())
	if region == nil {
		return
	}
	start := max(region.Start, at.pc.Lookup()-min(reach, at.pc.Lookup()))
	nearby := cpu.Stretch{Address: start, Bytes: snapshot.Read(w.snapshot, start, int(min(region.End-start, 2*reach)))}
	code := codeflow.New(codeflow.Source{Arch: w.arch, Stretches: []cpu.Stretch{nearby}})
	if at.checkable = code.Holds(at.pc.Lookup()); at.checkable && at.pc.IsReturn() {
		at.calls = code.CallsBefore(at.pc.Place())
	}
	if r, ok := code.Rule(at.pc); ok {
		at.rule, at.method = r, Prologue
	}
}

func (w *Walker) functionOf(at *site) *function {
	if !at.hasFunction {
		at.function, at.hasFunction = w.functionAt(at.pc.Inside()), true
	}
	return at.function
}

// targetsOf returns where each of a site's calls goes. It has one at least.
func (w *Walker) targetsOf(at *site) []target {
	if at.module == nil || len(at.calls) == 0 {
		return []target{{}}
	}
	if at.targets == nil {
		for _, call := range at.calls {
			at.targets = append(at.targets, w.targetOf(at.module, call))
		}
	}
	return at.targets
}

// frameSize returns the CFA less the stack pointer at a site, if that is fixed.
func (w *Walker) frameSize(at *site) (uint64, bool) {
	switch {
	case at.method == "" || at.trampoline || at.rule.Search:
		return 0, false
	case at.rule.CFA.Expression == nil && at.rule.CFA.Register == w.arch.SP:
		return uint64(at.rule.CFA.Offset), at.rule.CFA.Offset >= 0
	case at.module == nil:
		return 0, false
	}
	return at.module.Image().Code().FrameSize(at.pc.Less(at.module.Bias))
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
