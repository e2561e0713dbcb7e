package cpu

import "github.com/backtrail/backtrail/internal/format/rule"

// maxEpilogueSteps bounds the look for a way out that a table is checked against.
const maxEpilogueSteps = 48

// RuleInEpilogue returns the rule at an exact pc from which the function surely
// leaves within a few instructions, and without a call. It is cheap.
func (c *Code) RuleInEpilogue(address uint64, thumb bool) (rule.Rule, bool) {
	c.lock.Lock()
	defer c.lock.Unlock()
	at, ok := c.instructionAt(Exact(address), thumb)
	if !ok {
		return rule.Rule{}, false
	}
	// After what cannot happen, a compiler may let the code run on into the next function.
	f, bounded := c.bounds(address)
	for e := range c.searchNear(at).exits {
		if bounded && (e.in.Address < f.Start || e.in.Address >= f.End) {
			continue
		}
		if r := c.readExit(e, Exact(address)); r.trust == sure || r.trust == likely && e.in.Flow == Returns {
			return r.rule, true
		}
	}
	return rule.Rule{}, false
}

func (c *Code) searchNear(at place) *search {
	s := c.newSearch(at, c.itStateAt(at))
	s.steps, s.avoidsCalls = maxStepsToReturn-maxEpilogueSteps, true
	return s
}

// Readings returns every rule that the instructions suggest at a pc, the doubtful
// too. It is for a walker that has cause to distrust its rule, and can verify another.
func (c *Code) Readings(pc PC, thumb bool) []rule.Rule {
	c.lock.Lock()
	defer c.lock.Unlock()
	at, ok := c.instructionAt(pc, thumb)
	if !ok {
		return nil
	}
	var rules []rule.Rule
	if ahead := c.readToReturn(pc, at); ahead.trust > nothing {
		rules = append(rules, ahead.rule)
	}
	if s, _ := c.stateAt(pc, at); s != nil {
		if r, ok := c.Arch.ruleFromEntry(s); ok {
			rules = append(rules, r)
		}
	}
	if at.thumb && !pc.IsReturn() {
		// Thumb-1 pops its return address into any register, if there is more to release after it.
		for e := range c.searchNear(at).exits {
			if r, ok := c.Arch.ruleFromExit(e.state, e.state.registers[c.Arch.SP], e.state.registers[c.Arch.PC]); ok {
				return append(rules, r)
			}
		}
	}
	return rules
}
