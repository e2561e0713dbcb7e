package unwind

import (
	"github.com/backtrail/backtrail/internal/callgraph"
	"github.com/backtrail/backtrail/internal/codeflow"
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/system"
)

// Point is what holds at one pc, whichever frame is there.
type Point struct {
	PC     cpu.PC
	Module *module.Module
	// Code is set if the pc is in executable memory, and Checkable if the instructions are at hand.
	Code, Checkable bool
	// Calls are those that could have left the pc as their return address.
	Calls []cpu.Call
	// Method is where the Rule comes from, or empty if there is none.
	Method Method
	Rule   rule.Rule
	// Start is the image's address of the function, where a table or a symbol gives it.
	Start uint64
	// Root marks the outermost function of a thread.
	Root       bool
	Trampoline bool

	// toOwnLine leads from the pc to the half of a branch and its delay slot that the frame is at. They may be of different lines.
	toOwnLine uint64
	// interrupts marks a function that a runtime calls on behalf of an instruction that made no call.
	interrupts bool
	// stub marks code that only passes a call on.
	stub bool
	// inNewThread is this point for the thread to which clone has just returned zero.
	inNewThread *Point

	// These are worked out on first use.
	function        *callgraph.Function
	hasFunction     bool
	targets         []callgraph.Target
	alternatives    []*Point
	hasAlternatives bool
	withoutRule     *Point
}

// MayBeReturnedTo reports whether a call could have left the pc. It is the cheap check that every step gets.
func (at *Point) MayBeReturnedTo() bool {
	return !at.PC.IsReturn() || at.Code && (!at.Checkable || len(at.Calls) > 0)
}

// IsNowhere reports whether the point stands for a return address that is not in code.
func (at *Point) IsNowhere() bool { return at == nowhere }

// nowhere is the point of every return address that is not in code.
var nowhere = &Point{PC: cpu.Return(0), hasFunction: true}

// PointAt returns what is known of a pc.
func (w *Walker) PointAt(pc cpu.PC) *Point {
	at, ok := w.points[pc]
	if !ok {
		isCode := w.Snapshot.IsCode(pc.Lookup())
		if pc.IsReturn() && !isCode && !w.Snapshot.IsCode(pc.Address()) {
			return nowhere
		}
		at = &Point{PC: pc, Module: w.Snapshot.ModuleAt(pc.Lookup()), Code: isCode}
		w.describe(at)
		w.describeDelaySlot(at)
		w.points[pc] = at
	}
	return at
}

func (w *Walker) describe(at *Point) {
	switch signal, isTrampoline := w.signalRule(at.PC); {
	case isTrampoline:
		at.Rule = signal
	case !at.Code && !at.PC.IsReturn():
		// It got here by a call through a bad pointer, and ran nothing.
		at.Rule, at.Method = w.Arch.EntryRule(), Prologue
	case w.Arch.Set(at.PC.Place().Mode).Unreadable != "":
	case at.Code && at.Module != nil:
		w.describeFromImage(at)
	case at.Code:
		w.describeFromMemory(at)
	}
	if saved, ok := at.Rule.Find(at.Rule.ReturnAddress); ok && saved.How == rule.Undefined {
		at.Root = true
	}
	if at.Rule.Signal {
		// Nothing called the trampoline: the kernel left its address for the handler to return to.
		at.PC, at.Trampoline, at.Method = at.PC.Place().Exact(), true, Signal
		at.Module, at.Code = w.Snapshot.ModuleAt(at.PC.Address()), true
	}
}

// describeDelaySlot picks the call of a return address, and the slot of an exact pc if only that can have faulted.
func (w *Walker) describeDelaySlot(at *Point) {
	if w.Arch.DelaySlot == 0 || !at.Code {
		return
	}
	if at.PC.IsReturn() {
		at.toOwnLine = -w.Arch.DelaySlot
	} else if in := w.Snapshot.InstructionAt(at.PC.Place()); in.Flow != cpu.Next && (in.Does(cpu.Load) || in.Does(cpu.Store)) {
		at.toOwnLine = w.Arch.DelaySlot
	}
}

func (w *Walker) describeFromImage(at *Point) {
	image, pc := at.Module.Image(), at.PC.Less(at.Module.Bias)
	start, _, ok := image.Extent(pc.Lookup())
	if ok {
		at.Start = start
	}
	if at.Checkable = len(image.Bytes(pc.Lookup())) > 0; at.Checkable && pc.IsReturn() {
		at.Calls = image.Code().CallsBefore(pc.Place())
	}
	if at.Rule, ok = tableRule(image, pc); ok && !at.Rule.Search {
		at.Method = CFI
		w.checkTable(at, image)
	} else if at.Rule, ok = image.Code().Rule(pc); ok {
		at.Method = Prologue
	}
	if !pc.IsReturn() {
		w.describeStub(at, image)
		w.describeThreadStart(at, image)
	}
	w.describeGo(at)
	w.describeFirmware(at)
	if w.Snapshot.System == system.Windows {
		w.describeWindows(at)
	}
	if pc.IsReturn() && at.Checkable && len(at.Calls) == 0 {
		w.describeContextStart(at)
	} else if len(at.Calls) > 0 && at.Calls[0].Address == at.Start {
		w.describeContextCaller(at)
	}
}

// describeFromMemory reads code that belongs to no file, such as a JIT compiler's.
func (w *Walker) describeFromMemory(at *Point) {
	const reach = 64 << 10
	region := w.Snapshot.RegionAt(at.PC.Lookup())
	if region == nil {
		return
	}
	start := max(region.Start, at.PC.Lookup()-min(reach, at.PC.Lookup()))
	nearby := cpu.Stretch{Address: start, Bytes: snapshot.Read(w.Snapshot, start, int(min(region.End-start, 2*reach)))}
	code := codeflow.New(codeflow.Source{Arch: w.Arch, Stretches: []cpu.Stretch{nearby}})
	if at.Checkable = code.Holds(at.PC.Lookup()); at.Checkable && at.PC.IsReturn() {
		at.Calls = code.CallsBefore(at.PC.Place())
	}
	if r, ok := code.Rule(at.PC); ok {
		at.Rule, at.Method = r, Prologue
	}
}

// FunctionOf returns the function that a point is in, or nil.
func (w *Walker) FunctionOf(at *Point) *callgraph.Function {
	if !at.hasFunction {
		at.function, at.hasFunction = w.Graph.FunctionAt(at.PC.Inside()), true
	}
	return at.function
}

// TargetsOf returns where each of a point's calls goes. It has one at least.
func (w *Walker) TargetsOf(at *Point) []callgraph.Target {
	if at.Module == nil || len(at.Calls) == 0 {
		return []callgraph.Target{{}}
	}
	if at.targets == nil {
		for _, call := range at.Calls {
			at.targets = append(at.targets, w.Graph.TargetOf(at.Module, call))
		}
	}
	return at.targets
}

// FrameSize returns the CFA less the stack pointer at a point, if that is fixed.
func (w *Walker) FrameSize(at *Point) (uint64, bool) {
	switch {
	case at.Method == "" || at.Trampoline || at.Rule.Search:
		return 0, false
	case at.Rule.CFA.Expression == nil && at.Rule.CFA.Register == w.Arch.SP:
		return uint64(at.Rule.CFA.Offset), at.Rule.CFA.Offset >= 0
	case at.Module == nil:
		return 0, false
	}
	return at.Module.Image().Code().FrameSize(at.PC.Less(at.Module.Bias))
}
