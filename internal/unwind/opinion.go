package unwind

import (
	"github.com/backtrail/backtrail/internal/format/rule"
)

func (at *site) withRule(r rule.Rule, method Method) *site {
	other := *at
	other.rule, other.method, other.others, other.hasOthers = r, method, nil, true
	return &other
}

// otherOpinions returns a site as it would be under each rule that contradicts its own.
func (w *Walker) otherOpinions(at *site) []*site {
	if at.module == nil {
		return nil
	}
	if at.hasOthers || !at.checkable || at.trampoline || at.rule.Search {
		return at.others
	}
	at.hasOthers = true
	for _, own := range at.module.Image().Code().CandidateRules(at.pc.Less(at.module.Bias)) {
		if w.isPlain(&own) && (at.method == "" || w.disagree(&at.rule, &own) || w.hasLeftFrame(at, &own)) {
			at.others = append(at.others, at.withRule(own, Prologue))
		}
	}
	if w.convention.PushesArguments() && !w.snapshot.Windows && at.method == CFI && at.rule.CFA.Register == w.arch.SP && at.rule.CFA.Expression == nil {
		// Behind the computed jumps of hand-written code, the instructions cannot tell either.
		for _, pushes := range [...]int64{-1, 1, -2, 2} {
			other := w.arch.EntryRule()
			if other.CFA.Offset = at.rule.CFA.Offset + 4*pushes; other.CFA.Offset > 0 {
				w.forgetPreserved(&other)
				at.others = append(at.others, at.withRule(other, Prologue))
			}
		}
	}
	return at.others
}

// hasLeftFrame reports whether an epilogue has already put something else in the register that a site's rule counts from.
func (w *Walker) hasLeftFrame(at *site, own *rule.Rule) bool {
	if at.pc.IsReturn() || at.rule.CFA.Expression != nil || at.rule.CFA.Register == own.CFA.Register {
		return false
	}
	_, inFrame := at.module.Image().Code().CFAOffset(at.pc.Less(at.module.Bias), at.rule.CFA.Register)
	return !inFrame
}

// takeSecondOpinion gives a frame another rule if that leads to the root, and its own
// does not. So a wrong rule is not taken for damage, which no rule gets past.
func (r *recovery) takeSecondOpinion(frame *Frame) {
	if _, strength := r.tryRule(frame, frame.site); strength == certain && frame.site.method != "" {
		return
	}
	others := r.otherOpinions(frame.site)
	if len(others) == 0 {
		return
	}
	best := broken
	if frame.site.method != "" {
		best = r.strengthBy(frame, frame.site)
	}
	for _, other := range others {
		if strength := r.strengthBy(frame, other); strength > best {
			frame.site, best = other, strength
		}
	}
}

// doubtGeneratedCode takes a frame's rule away if it was read from a JIT compiler's output,
// which keeps no convention, and leads nowhere. What is left is the frame pointer.
func (r *recovery) doubtGeneratedCode(frame *Frame) {
	at := frame.site
	if at.module != nil || !at.code || at.method != Prologue {
		return
	}
	if _, strength := r.tryRule(frame, at); strength == broken {
		if at.others == nil {
			at.others = []*site{at.withRule(rule.Rule{}, "")}
		}
		frame.site = at.others[0]
	}
}

// tryRule returns the caller that a site's rule would give a frame, and how well it fits.
func (r *recovery) tryRule(frame *Frame, at *site) (Frame, link) {
	trial := *frame
	trial.site, trial.State = at, new(*frame.State)
	caller, end := r.callerOf(&trial)
	if end != "" || caller.SP < frame.SP {
		return caller, broken
	}
	return caller, r.linkOf(caller.site, at)
}

// strengthBy is tryRule's link, or broken unless the chain above it is sound.
func (r *recovery) strengthBy(frame *Frame, at *site) link {
	if caller, strength := r.tryRule(frame, at); strength != broken && r.fitFramePointer(&caller) && r.isSound(&caller, strength) {
		return strength
	}
	return broken
}
