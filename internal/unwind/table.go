package unwind

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/system"
)

func tableRule(image *module.Image, pc cpu.PC) (rule.Rule, bool) {
	if pc.IsReturn() {
		return image.Rule(pc.Lookup())
	}
	return image.ExactRule(pc.Lookup())
}

// Tables can be wrong. Clang's for ARM and GCC's for Thumb-1 leave out epilogues,
// and those written by hand, as for glibc's i386 memmove, lose count of pushes.

// checkTable replaces a point's rule from a table where it is plainly wrong.
func (w *Walker) checkTable(at *Point, image *module.Image) {
	if at.Rule.Signal {
		return
	}
	if module.IsLoader(at.Module.Path) {
		w.correctLazyBinding(at, image)
	}
	if at.PC.IsReturn() || w.Snapshot.System == system.Windows {
		return
	}
	if own, ok := image.Code().RuleInEpilogue(at.PC.Less(at.Module.Bias).Place()); ok && w.disagree(&at.Rule, &own) && w.isPlain(&own) {
		at.alternatives = []*Point{at.withRule(at.Rule, CFI)}
		at.Rule, at.Method = own, Prologue
	}
}

// correctLazyBinding mends the table of glibc's resolver. For RISC-V it is empty. For AArch64 it
// counts from below what the PLT pushed, so that the return address seems to be outside the frame.
func (w *Walker) correctLazyBinding(at *Point, image *module.Image) {
	r := at.Rule
	if len(r.Saved) == 0 && r.CFA.Offset == 0 && r.CFA.Expression == nil {
		if own, ok := image.Code().Rule(at.PC.Less(at.Module.Bias)); ok && own.CFA.Offset > 0 {
			at.Rule, at.Method = own, Prologue
			return
		}
	}
	if address := at.PC.Address() - at.Module.Bias; address == at.Start {
		// The resolver opens with a landing instruction, and the table describes its frame only from the next.
		r, _ = image.Rule(address + 4)
	}
	if saved, _ := r.Find(r.ReturnAddress); saved.How == rule.AtOffset && saved.Offset >= 0 && r.CFA.Expression == nil {
		at.Rule = r.Raised(saved.Offset&^15 + 16)
	}
}

// isPlain reports whether a rule has the return address where a call leaves it, or on the stack.
func (w *Walker) isPlain(r *rule.Rule) bool {
	saved, ok := r.Find(r.ReturnAddress)
	return !ok || saved.How == rule.AtOffset || !w.Arch.CallPushes() && saved.How == rule.InRegister
}

// disagree reports whether a rule from the instructions shows that another does not hold.
// Rules that count from different registers may both be right.
func (w *Walker) disagree(r, own *rule.Rule) bool {
	theirs, hasSlot := r.Find(r.ReturnAddress)
	ours, _ := own.Find(own.ReturnAddress)
	switch {
	case r.CFA.Expression != nil || own.CFA.Expression != nil || hasSlot && theirs.How == rule.Undefined:
		return false
	case !hasSlot && r.ReturnAddress != own.ReturnAddress:
		return true
	case r.CFA.Register == own.CFA.Register:
		return r.CFA.Offset != own.CFA.Offset || theirs.How == rule.AtOffset && ours.How == rule.AtOffset && theirs.Offset != ours.Offset
	}
	// A frame pointer that will not be restored is the caller's already.
	_, restored := own.Find(r.CFA.Register)
	return w.Arch.Preserved.Has(r.CFA.Register) && !restored
}
