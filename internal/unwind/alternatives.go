package unwind

import (
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/system"
)

func (at *Point) withRule(r rule.Rule, method Method) *Point {
	other := *at
	other.Rule, other.Method, other.alternatives, other.hasAlternatives = r, method, nil, true
	return &other
}

// WithoutRule returns the point as it would be if nothing described its code.
func (at *Point) WithoutRule() *Point {
	if at.withoutRule == nil {
		at.withoutRule = at.withRule(rule.Rule{}, "")
	}
	return at.withoutRule
}

// Alternatives returns a point as it would be under each rule that contradicts its own.
func (w *Walker) Alternatives(at *Point) []*Point {
	if at.Module == nil {
		return nil
	}
	if at.hasAlternatives || !at.Checkable || at.Trampoline || at.Rule.Search {
		return at.alternatives
	}
	at.hasAlternatives = true
	for _, own := range at.Module.Image().Code().CandidateRules(at.PC.Less(at.Module.Bias)) {
		if w.isPlain(&own) && (at.Method == "" || w.disagree(&at.Rule, &own) || w.hasLeftFrame(at, &own)) {
			at.alternatives = append(at.alternatives, at.withRule(own, Prologue))
		}
	}
	if w.Convention.PushesArguments() && w.Snapshot.System != system.Windows && at.Method == CFI && at.Rule.CFA.Register == w.Arch.SP && at.Rule.CFA.Expression == nil {
		// Behind the computed jumps of hand-written code, the instructions cannot tell either.
		for _, pushes := range [...]int64{-1, 1, -2, 2} {
			other := w.Arch.EntryRule()
			if other.CFA.Offset = at.Rule.CFA.Offset + pushes*int64(w.Arch.PointerSize); other.CFA.Offset > 0 {
				w.forgetPreserved(&other)
				at.alternatives = append(at.alternatives, at.withRule(other, Prologue))
			}
		}
	}
	return at.alternatives
}

// hasLeftFrame reports whether an epilogue has already put something else in the register that a point's rule counts from.
func (w *Walker) hasLeftFrame(at *Point, own *rule.Rule) bool {
	if at.PC.IsReturn() || at.Rule.CFA.Expression != nil || at.Rule.CFA.Register == own.CFA.Register {
		return false
	}
	_, inFrame := at.Module.Image().Code().CFAOffset(at.PC.Less(at.Module.Bias), at.Rule.CFA.Register)
	return !inFrame
}
