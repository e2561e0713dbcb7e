package cpu

import (
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/format/rule"
)

func (a *Arch) rootRule() rule.Rule {
	return rule.Rule{
		CFA: rule.CFA{Register: a.SP}, ReturnAddress: a.returnRegister(),
		Saved: []rule.Saved{{Register: a.returnRegister(), How: rule.Undefined}},
	}
}

// restored is the set of registers that a rule accounts for.
func (a *Arch) restored() Set { return a.Preserved | 1<<a.returnRegister() }

// holder returns a register whose value is counted from an origin.
func (a *Arch) holder(s *state, o origin) (Register, bool) {
	// On x86 a callee may have popped more than we know, which cannot move a frame pointer.
	fp := s.registers[a.FP]
	if saved, _ := s.slotOf(initial(a.FP)); a.LR == None && fp.origin == o && fp == saved {
		return a.FP, true
	}
	for _, r := range []Register{a.SP, a.FP} {
		if s.registers[r].origin == o {
			return r, true
		}
	}
	for _, set := range []Set{a.Preserved, ^Set(0)} {
		for r := range Register(len(a.RegisterNames)) {
			if set.Has(r) && r != a.PC && s.registers[r].origin == o {
				return r, true
			}
		}
	}
	return None, false
}

// expression returns a way to compute an address from today's registers.
func (a *Arch) expression(s *state, address value) (dwarfexpr.Expr, bool) {
	r, ok := a.holder(s, address.origin)
	return dwarfexpr.Expr{}.Breg(r, address.offset-s.registers[r].offset), ok
}

// cfaFromEntry finds the CFA in a state that is counted from the function's entry.
func (a *Arch) cfaFromEntry(s *state) (rule.CFA, bool) {
	entry := initial(a.SP).origin
	if r, ok := a.holder(s, entry); ok {
		return rule.CFA{Register: r, Offset: a.pushedByCall() - s.registers[r].offset}, true
	}
	for _, one := range s.slots {
		if one.value.origin != entry {
			continue
		}
		if where, ok := a.expression(s, one.address); ok {
			return rule.CFA{Expression: where.Deref().Add(a.pushedByCall() - one.value.offset)}, true
		}
	}
	return rule.CFA{}, false
}

// agreeOnCFA reports whether the CFA can be found in the same way in two states.
func (a *Arch) agreeOnCFA(one, other *state) bool {
	met := *one
	met.meet(other)
	_, ok := a.cfaFromEntry(&met)
	return ok
}

// ruleFromEntry makes the rule for a state that is counted from the function's entry.
func (a *Arch) ruleFromEntry(s *state) (rule.Rule, bool) {
	cfa, ok := a.cfaFromEntry(s)
	if !ok || cfa.Expression == nil && cfa.Register == a.SP && cfa.Offset < 0 {
		return rule.Rule{}, false
	}
	r := rule.Rule{CFA: cfa, ReturnAddress: a.returnRegister()}
	for register := range None {
		if !a.restored().Has(register) {
			continue
		}
		saved := a.savedFromEntry(s, register)
		if saved.How == rule.Undefined && register == r.ReturnAddress {
			return rule.Rule{}, false
		}
		if saved.How != rule.Unchanged {
			r.Saved = append(r.Saved, saved)
		}
	}
	return r, true
}

func (a *Arch) savedFromEntry(s *state, register Register) rule.Saved {
	if address, ok := s.slotOf(initial(register)); ok {
		if address.origin == initial(a.SP).origin {
			return rule.Saved{Register: register, How: rule.AtOffset, Offset: address.offset - a.pushedByCall()}
		}
		if where, ok := a.expression(s, address); ok {
			return rule.Saved{Register: register, How: rule.AtExpression, Expression: where}
		}
	}
	if register != a.PC && s.registers[register] == initial(register) {
		return rule.Saved{Register: register, How: rule.Unchanged}
	}
	for from := range Register(len(a.RegisterNames)) {
		if from != a.PC && s.registers[from] == initial(register) {
			return rule.Saved{Register: register, How: rule.InRegister, From: from}
		}
	}
	return rule.Saved{Register: register, How: rule.Undefined}
}

// ruleFromExit makes the rule for the place where a reading began, from the state
// in which the function leaves.
func (a *Arch) ruleFromExit(s *state, cfa, returnAddress value) (rule.Rule, bool) {
	r := rule.Rule{ReturnAddress: a.returnRegister()}
	if register, ok := cfa.register(); ok {
		r.CFA = rule.CFA{Register: register, Offset: cfa.offset}
	} else if register, ok := cfa.address().register(); ok && cfa.loaded {
		r.CFA.Expression = dwarfexpr.Expr{}.Breg(register, int64(cfa.at)).Deref().Add(cfa.offset)
	} else {
		return r, false
	}
	for register := range None {
		if !a.restored().Has(register) {
			continue
		}
		saved := savedFromExit(register, s.registers[register], cfa)
		if register == r.ReturnAddress {
			saved = savedFromExit(register, returnAddress, cfa)
			if a.LR == None && !returnAddress.known() && cfa.loaded {
				saved = rule.Saved{Register: register, How: rule.AtOffset, Offset: -a.pushedByCall()}
			}
			if saved.How == rule.Undefined {
				return r, false
			}
		}
		if saved.How != rule.Unchanged {
			r.Saved = append(r.Saved, saved)
		}
	}
	return r, true
}

func savedFromExit(register Register, v, cfa value) rule.Saved {
	from, ok := v.address().register()
	switch {
	case !ok || v.offset != 0:
		return rule.Saved{Register: register, How: rule.Undefined}
	case v == initial(register):
		return rule.Saved{Register: register, How: rule.Unchanged}
	case !v.loaded:
		return rule.Saved{Register: register, How: rule.InRegister, From: from}
	case v.address().origin == cfa.origin:
		return rule.Saved{Register: register, How: rule.AtOffset, Offset: int64(v.at) - cfa.offset}
	}
	return rule.Saved{Register: register, How: rule.AtExpression, Expression: dwarfexpr.Expr{}.Breg(from, int64(v.at))}
}
