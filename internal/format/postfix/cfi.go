package postfix

import (
	"maps"
	"slices"

	"github.com/backtrail/backtrail/internal/format/rule"
)

// CFI turns the state of a Breakpad STACK CFI table into a rule. The expressions are
// keyed by .cfa, .ra or a register's name, and pc is the register that takes .ra.
func CFI(expressions map[string]string, registers Registers, pc rule.Register) (rule.Rule, bool) {
	m := machine{registers: registers, variables: map[string]value{}}
	evaluate := func(name string) value {
		if stack, _ := m.run(expressions[name]); len(stack) == 1 {
			return stack[0]
		}
		return value{}
	}
	cfa := evaluate(".cfa")
	m.variables[".cfa"] = cfa
	returnAddress := evaluate(".ra")
	if cfa.form == unknown || returnAddress.form == unknown && expressions[".ra"] != ".undef" {
		return rule.Rule{}, false
	}
	r := rule.Rule{CFA: cfa.asCFA(), ReturnAddress: pc}
	for _, name := range slices.Sorted(maps.Keys(expressions)) {
		if register, ok := registers(name); ok {
			r.Set(evaluate(name).asSaved(register, cfa))
		}
	}
	r.Set(returnAddress.asSaved(pc, cfa))
	return r, true
}
