// Package postfix turns the postfix unwind programs of PDB FrameData and of
// Breakpad's STACK records into rules.
//
// It follows Breakpad's docs/symbol_files.md and the FRAMEDATA of Microsoft's cvinfo.h.
package postfix

import (
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// maxExpression bounds a value, whose size a program could double with each assignment.
const maxExpression = 256

// Registers gives the DWARF number of a register's name, which has no dollar sign.
type Registers func(name string) (rule.Register, bool)

type form uint8

const (
	unknown  form = iota
	constant      // offset
	relative      // register + offset
	stored        // what is stored at register + offset
	computed      // expression
)

// value is what a part of a program computes, kept in the simplest form that fits.
type value struct {
	form       form
	register   rule.Register
	offset     int64
	expression dwarfexpr.Expr
	// searched means that it counts from where the search for the return address starts.
	searched bool
	// name is the variable that it was read from, for an assignment.
	name string
}

func (v value) compile() dwarfexpr.Expr {
	switch v.form {
	case constant:
		return dwarfexpr.Expr{}.Const(v.offset)
	case relative:
		return dwarfexpr.Expr{}.Breg(v.register, v.offset)
	case stored:
		return dwarfexpr.Expr{}.Breg(v.register, v.offset).Deref()
	}
	return v.expression
}

func computedBy(expression dwarfexpr.Expr) value {
	if len(expression) > maxExpression {
		return value{}
	}
	return value{form: computed, expression: expression}
}

func (v value) load() value {
	switch v.form {
	case unknown:
		return value{}
	case relative:
		return value{form: stored, register: v.register, offset: v.offset, searched: v.searched}
	}
	return computedBy(v.compile().Deref())
}

func apply(operator string, a, b value) value {
	if a.form == unknown || b.form == unknown {
		return value{}
	}
	if operator == "+" && a.form == constant {
		a, b = b, a
	}
	if b.form == constant && (a.form == constant || a.form == relative) && (operator == "+" || operator == "-") {
		if operator == "-" {
			b.offset = -b.offset
		}
		return value{form: a.form, register: a.register, offset: a.offset + b.offset, searched: a.searched}
	}
	both := a.compile().Then(b.compile())
	switch operator {
	case "+":
		return computedBy(both.Plus())
	case "-":
		return computedBy(both.Minus())
	case "*":
		return computedBy(both.Mul())
	case "/":
		return computedBy(both.Div())
	case "%":
		return computedBy(both.Mod())
	}
	// @ rounds down to a power of two.
	return computedBy(both.Neg().And())
}

// machine runs programs on symbolic values.
type machine struct {
	registers Registers
	variables map[string]value
}

// run executes a program, and returns what it leaves on the stack.
func (m *machine) run(program string) (stack []value, ok bool) {
	for token := range strings.FieldsSeq(program) {
		// Some versions of MSVC leave out the space after an assignment.
		if len(token) > 1 && token[0] == '=' {
			if stack, ok = m.step(stack, "="); !ok {
				return nil, false
			}
			token = token[1:]
		}
		if stack, ok = m.step(stack, token); !ok {
			return nil, false
		}
	}
	return stack, true
}

func (m *machine) step(stack []value, token string) ([]value, bool) {
	top := len(stack) - 1
	switch token {
	case "^":
		if top < 0 {
			return nil, false
		}
		return append(stack[:top], stack[top].load()), true
	case "=":
		if top < 1 || stack[top-1].name == "" {
			return nil, false
		}
		m.variables[stack[top-1].name] = stack[top]
		return stack[:top-1], true
	case "+", "-", "*", "/", "%", "@":
		if top < 1 {
			return nil, false
		}
		return append(stack[:top-1], apply(token, stack[top-1], stack[top])), true
	}
	return append(stack, m.operand(token)), true
}

func (m *machine) operand(token string) value {
	if token[0] == '-' || token[0] >= '0' && token[0] <= '9' {
		if number, err := strconv.ParseInt(token, 10, 64); err == nil {
			return value{form: constant, offset: number}
		}
		return value{}
	}
	name := strings.TrimPrefix(token, "$")
	v, assigned := m.variables[name]
	if register, ok := m.registers(name); ok && !assigned {
		v = value{form: relative, register: register}
	}
	v.name = name
	return v
}

func (v value) asCFA() rule.CFA {
	if v.form == relative {
		return rule.CFA{Register: v.register, Offset: v.offset}
	}
	return rule.CFA{Expression: v.compile()}
}

// asSaved says how a register gets a value, from the CFA where that is possible.
func (v value) asSaved(register rule.Register, cfa value) rule.Saved {
	saved := rule.Saved{Register: register}
	fromCFA := cfa.form == relative && v.register == cfa.register && v.searched == cfa.searched
	switch {
	case v.form == unknown:
		saved.How = rule.Undefined
	case v.form == relative && v.offset == 0 && v.register == register:
		saved.How = rule.Unchanged
	case v.form == relative && v.offset == 0 && !v.searched:
		saved.How, saved.From = rule.InRegister, v.register
	case v.form == relative && fromCFA:
		saved.How, saved.Offset = rule.IsOffset, v.offset-cfa.offset
	case v.form == stored && fromCFA:
		saved.How, saved.Offset = rule.AtOffset, v.offset-cfa.offset
	case v.form == stored:
		saved.How, saved.Expression = rule.AtExpression, dwarfexpr.Expr{}.Drop().Breg(v.register, v.offset)
	default:
		saved.How, saved.Expression = rule.IsExpression, dwarfexpr.Expr{}.Drop().Then(v.compile())
	}
	return saved
}
