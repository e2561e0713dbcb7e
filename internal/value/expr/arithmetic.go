package expr

import (
	"math/big"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/value"
)

// negate applies -, + or ~, or Rust's !.
func (e *evaluator) negate(n *node, operand number) value.Value {
	t, operator := e.promote(operand.Type), n.token.text
	switch {
	case operand.isPointer() || operand.integer == nil && operator != "-" && operator != "+":
		return e.fail(n, "%s does not apply to %s", operator, brief(operand.Type))
	case operand.integer == nil && operator == "-":
		return e.fromFloat(-operand.float, t)
	case operand.integer == nil:
		return e.fromFloat(operand.float, t)
	case operator == "-":
		return e.fromInteger(new(big.Int).Neg(operand.integer), t)
	case operator == "+":
		return e.fromInteger(operand.integer, t)
	case operator == "!" && operand.Kind == debuginfo.Bool:
		return e.boolean(operand.integer.Sign() == 0)
	case operator == "!":
		t = operand.Type
	}
	return e.fromInteger(new(big.Int).Not(operand.integer), t)
}

// holds reports whether a comparison is true of an order. It is not ok for any other operator.
func holds(operator string, order int) (truth, ok bool) {
	truth, ok = map[string]bool{
		"==": order == 0, "!=": order != 0, "<": order == -1, ">": order == 1, "<=": order <= 0, ">=": order == 0 || order == 1,
	}[operator]
	return truth, ok
}

func (e *evaluator) infix(n *node) value.Value {
	first, second, operator := n.operands[0], n.operands[1], n.token.text
	switch operator {
	case "&&":
		return e.boolean(e.truth(first) && e.truth(second))
	case "||":
		return e.boolean(e.truth(first) || e.truth(second))
	case "@":
		return e.repeat(n)
	}
	left, right := e.operand(first), e.operand(second)
	_, compares := holds(operator, 0)
	if compares {
		order, ok := e.compareText(n, left, right)
		if !ok {
			order = e.compare(e.number(first, left), e.number(second, right))
		}
		truth, _ := holds(operator, order)
		return e.boolean(truth)
	}
	a, b := e.number(first, left), e.number(second, right)
	switch t := e.common(a.Type, b.Type); {
	case a.isPointer() || b.isPointer():
		return e.pointerArithmetic(n, a, b)
	case t.Kind == debuginfo.Float:
		return e.floatArithmetic(n, a.floatIn(t), b.floatIn(t), t)
	case operator == "<<" || operator == ">>":
		return e.shift(n, a, b)
	default:
		return e.integerArithmetic(n, wrap(a.integer, t), wrap(b.integer, t), t)
	}
}

// compareText compares strings by their characters, if either is a literal or an object. Two pointers are numbers.
func (e *evaluator) compareText(n *node, left, right value.Value) (order int, ok bool) {
	const longest = 1 << 20
	if !isClass(left.Type) && !isClass(right.Type) && n.operands[0].token.kind != text && n.operands[1].token.kind != text {
		return 0, false
	}
	a, ok := e.textOf(n, left, longest)
	b, alsoOK := e.textOf(n, right, longest)
	if ok && alsoOK && a == b && len(a) > longest {
		e.fail(n, "these strings are too long to compare")
	}
	return strings.Compare(a, b), ok && alsoOK
}

func (e *evaluator) misapplied(n *node, a, b *debuginfo.Type) value.Value {
	e.note(n.token.span, "%s does not apply to %s and %s", n.token.text, brief(a), brief(b))
	return e.fail(n, "")
}

func (e *evaluator) pointerArithmetic(n *node, a, b number) value.Value {
	operator := n.token.text
	if operator == "+" && b.isPointer() {
		a, b = b, a
	}
	if operator != "+" && operator != "-" || !a.isPointer() || b.integer == nil || operator == "+" && b.isPointer() {
		return e.misapplied(n, a.Type, b.Type)
	}
	stride, result := new(big.Int).SetUint64(e.stride(n, a.Element())), new(big.Int)
	if b.isPointer() {
		if e.stride(n, b.Element()) != stride.Uint64() {
			return e.misapplied(n, a.Type, b.Type)
		}
		t := e.integerType(a.Size, true)
		return e.fromInteger(result.Quo(wrap(result.Sub(a.integer, b.integer), t), stride), t)
	}
	if result.Mul(b.integer, stride); operator == "-" {
		result.Neg(result)
	}
	return e.fromInteger(result.Add(a.integer, result), a.Type)
}

func (e *evaluator) floatArithmetic(n *node, a, b float64, t *debuginfo.Type) value.Value {
	switch n.token.text {
	case "+":
		return e.fromFloat(a+b, t)
	case "-":
		return e.fromFloat(a-b, t)
	case "*":
		return e.fromFloat(a*b, t)
	case "/":
		return e.fromFloat(a/b, t)
	}
	return e.misapplied(n, t, t)
}

func (e *evaluator) shift(n *node, a, b number) value.Value {
	t := e.promote(a.Type)
	if !b.integer.IsUint64() || b.integer.Uint64() >= 8*t.Size {
		return e.fail(n.operands[1], "%s can be shifted by 0 to %d bits", brief(t), 8*t.Size-1)
	}
	if n.token.text == "<<" {
		return e.fromInteger(new(big.Int).Lsh(a.integer, uint(b.integer.Uint64())), t)
	}
	return e.fromInteger(new(big.Int).Rsh(a.integer, uint(b.integer.Uint64())), t)
}

func (e *evaluator) integerArithmetic(n *node, a, b *big.Int, t *debuginfo.Type) value.Value {
	operator := n.token.text
	if b.Sign() == 0 && (operator == "/" || operator == "%") {
		return e.fail(n.operands[1], "this divides by zero")
	}
	apply := map[string]func(z, x, y *big.Int) *big.Int{
		"+": (*big.Int).Add, "-": (*big.Int).Sub, "*": (*big.Int).Mul, "/": (*big.Int).Quo, "%": (*big.Int).Rem,
		"&": (*big.Int).And, "|": (*big.Int).Or, "^": (*big.Int).Xor,
	}[operator]
	return e.fromInteger(apply(new(big.Int), a, b), t)
}
