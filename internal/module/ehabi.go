package module

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/ehabi"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// armTable gives the entries of .ARM.exidx only where they hold.
type armTable struct {
	*ehabi.Table
	image *Image
}

func (e *elfImage) armTable() rule.Table {
	if table := ehabi.FromELF(e.parsed); table != nil && !e.DebugOnly {
		return armTable{table, e.Image}
	}
	return nil
}

// Rule answers for calls alone: elsewhere the frame may be half built, and the
// instructions tell better. Only a return address less one is odd.
func (t armTable) Rule(address uint64) (rule.Rule, bool) {
	r, ok := t.Table.Rule(address)
	if !ok || address&1 == 0 {
		return rule.Rule{}, false
	}
	// A function that calls has saved its return address, so this entry is not its own.
	if _, saved := r.Find(r.ReturnAddress); !saved {
		return rule.Rule{}, false
	}
	start, _ := t.EntryStart(address)
	if f, bounded := t.image.functionBounds(address); bounded && f.Start == start || !t.contradicted(&r, cpu.Return(address+1)) {
		return r, true
	}
	return rule.Rule{}, false
}

// contradicted reports whether the code has another frame, as a function without an entry may.
func (t armTable) contradicted(r *rule.Rule, pc cpu.PC) bool {
	if r.CFA.Expression != nil {
		return false
	}
	code := t.image.Code()
	if thumb := pc.In(cpu.Compact); len(code.CallsBefore(pc.Place())) == 0 || t.followsCall(thumb.Place()) {
		pc = thumb
	}
	own, ok := code.Rule(pc)
	if !ok || own.CFA.Expression != nil {
		return false
	}
	theirs, _ := r.Find(r.ReturnAddress)
	ours, _ := own.Find(own.ReturnAddress)
	if ours.How != rule.AtExpression && (ours.How != theirs.How || ours.Offset != theirs.Offset) {
		return true
	}
	offset, fixed := own.CFA.Offset, true
	if own.CFA.Register != r.CFA.Register {
		offset, fixed = code.CFAOffset(pc, r.CFA.Register)
	}
	return !fixed || offset != r.CFA.Offset
}

// followsCall reports whether a call to somewhere in the code ends at a place.
func (t armTable) followsCall(returns cpu.Place) bool {
	for _, call := range t.image.Code().CallsBefore(returns) {
		if call.Kind != cpu.Direct || t.image.Code().Holds(call.Target.Address) {
			return true
		}
	}
	return false
}
