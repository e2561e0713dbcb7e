package codeflow

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/format/rule"
)

func (c *chunk) rootRule() rule.Rule {
	return rule.Rule{
		CFA: rule.CFA{Register: c.Arch.SP}, ReturnAddress: c.Arch.ReturnRegister(),
		Saved: []rule.Saved{{Register: c.Arch.ReturnRegister(), How: rule.Undefined}},
	}
}

// restored is the set of registers that a rule accounts for.
func (c *chunk) restored() cpu.Set { return c.Arch.Preserved | 1<<c.Arch.ReturnRegister() }

// holder returns a register whose value is counted from an origin.
func (c *chunk) holder(s *state, o origin) (cpu.Register, bool) {
	// A callee may have popped more than we know, which cannot move a frame pointer.
	fp := s.registers[c.Arch.FP]
	if saved, _ := s.slotOf(initial(c.Arch.FP)); c.Arch.CallPushes() && fp.origin == o && fp == saved {
		return c.Arch.FP, true
	}
	for _, r := range []cpu.Register{c.Arch.SP, c.Arch.FP} {
		if s.registers[r].origin == o {
			return r, true
		}
	}
	for _, set := range []cpu.Set{c.Arch.Preserved, ^cpu.Set(0)} {
		for r := range cpu.Register(len(c.Arch.RegisterNames)) {
			if set.Has(r) && r != c.Arch.PC && s.registers[r].origin == o {
				return r, true
			}
		}
	}
	return cpu.None, false
}

// expression returns a way to compute an address from today's registers.
func (c *chunk) expression(s *state, address value) (dwarfexpr.Expr, bool) {
	r, ok := c.holder(s, address.origin)
	return dwarfexpr.Expr{}.Breg(r, address.offset-s.registers[r].offset), ok
}

// cfaFromEntry finds the CFA in a state that is counted from the function's entry.
func (c *chunk) cfaFromEntry(s *state) (rule.CFA, bool) {
	entry := initial(c.Arch.SP).origin
	if r, ok := c.holder(s, entry); ok {
		return rule.CFA{Register: r, Offset: c.Arch.PushedByCall() - s.registers[r].offset}, true
	}
	for _, one := range s.slots {
		if one.value.origin != entry {
			continue
		}
		if where, ok := c.expression(s, one.address); ok {
			return rule.CFA{Expression: where.Deref().Add(c.Arch.PushedByCall() - one.value.offset)}, true
		}
	}
	return rule.CFA{}, false
}

// agreeOnCFA reports whether the CFA can be found in the same way in two states.
func (c *chunk) agreeOnCFA(one, other *state) bool {
	met := *one
	met.meet(other)
	_, ok := c.cfaFromEntry(&met)
	return ok
}

// ruleFromEntry makes the rule for a state that is counted from the function's entry.
func (c *chunk) ruleFromEntry(s *state) (rule.Rule, bool) {
	cfa, ok := c.cfaFromEntry(s)
	if !ok || cfa.Expression == nil && cfa.Register == c.Arch.SP && cfa.Offset < 0 {
		return rule.Rule{}, false
	}
	r := rule.Rule{CFA: cfa, ReturnAddress: c.Arch.ReturnRegister()}
	for register := range cpu.None {
		if !c.restored().Has(register) {
			continue
		}
		saved := c.savedFromEntry(s, register)
		if saved.How == rule.Undefined && register == r.ReturnAddress {
			return rule.Rule{}, false
		}
		if saved.How != rule.Unchanged {
			r.Saved = append(r.Saved, saved)
		}
	}
	return r, true
}

func (c *chunk) savedFromEntry(s *state, register cpu.Register) rule.Saved {
	if address, ok := s.slotOf(initial(register)); ok {
		if address.origin == initial(c.Arch.SP).origin {
			return rule.Saved{Register: register, How: rule.AtOffset, Offset: address.offset - c.Arch.PushedByCall()}
		}
		if where, ok := c.expression(s, address); ok {
			return rule.Saved{Register: register, How: rule.AtExpression, Expression: where}
		}
	}
	if register != c.Arch.PC && s.registers[register] == initial(register) {
		return rule.Saved{Register: register, How: rule.Unchanged}
	}
	for from := range cpu.Register(len(c.Arch.RegisterNames)) {
		if from != c.Arch.PC && s.registers[from] == initial(register) {
			return rule.Saved{Register: register, How: rule.InRegister, From: from}
		}
	}
	return rule.Saved{Register: register, How: rule.Undefined}
}

// ruleFromExit makes the rule for the place where a search began, from the state
// in which the function leaves.
func (c *chunk) ruleFromExit(s *state, cfa, returnAddress value) (rule.Rule, bool) {
	r := rule.Rule{ReturnAddress: c.Arch.ReturnRegister()}
	if register, ok := cfa.register(); ok {
		r.CFA = rule.CFA{Register: register, Offset: cfa.offset}
	} else if register, ok := cfa.address().register(); ok && cfa.loaded {
		r.CFA.Expression = dwarfexpr.Expr{}.Breg(register, int64(cfa.at)).Deref().Add(cfa.offset)
	} else {
		return r, false
	}
	for register := range cpu.None {
		if !c.restored().Has(register) {
			continue
		}
		saved := savedFromExit(register, s.registers[register], cfa)
		if register == r.ReturnAddress {
			saved = savedFromExit(register, returnAddress, cfa)
			if c.Arch.CallPushes() && !returnAddress.known() && cfa.loaded {
				saved = rule.Saved{Register: register, How: rule.AtOffset, Offset: -c.Arch.PushedByCall()}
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

func savedFromExit(register cpu.Register, v, cfa value) rule.Saved {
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
