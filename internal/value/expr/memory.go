package expr

import (
	"cmp"
	"math/big"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/value"
)

// repeat makes an array of the objects in memory from one on, as gdb's @ does. A pointer
// stands for what it points at, unless it is itself an element, as in argv[0]@3.
func (e *evaluator) repeat(n *node) value.Value {
	left := n.operands[0]
	first := e.asDeclared(left)
	switch isElement := left.kind == indexNode || left.kind == prefixNode && left.token.text == "*"; {
	case first.Kind == debuginfo.Pointer && !isElement:
		first = e.target(first)
	case first.Kind == debuginfo.Integer && left.kind == literalNode:
		first = e.frame.At(e.address(left, first), voidType)
	}
	count := e.number(n.operands[1], e.operand(n.operands[1]))
	if count.integer == nil || count.integer.Sign() <= 0 || count.integer.Cmp(big.NewInt(1<<31)) >= 0 {
		return e.fail(n.operands[1], "the count must be from 1 to %d", 1<<31-1)
	}
	return e.array(left, e.addressOf(left, first), first.Type, count.integer.Uint64())
}

// isRaw reports whether a type says only that a word may be an address.
func isRaw(t *debuginfo.Type) bool {
	return t.Kind == debuginfo.Pointer && t.Element().Kind == debuginfo.Opaque
}

func (e *evaluator) array(n *node, address uint64, element *debuginfo.Type, count uint64) value.Value {
	if element.Kind == debuginfo.Opaque || element.Kind == debuginfo.Function {
		element = e.pointerTo(voidType)
	}
	array := e.arrayOf(n, element, count)
	if !isRaw(element) && !e.stack.ClearOfEnvironment(address, int(min(array.Size, 1<<30))) {
		return e.fail(n, "this reaches into the environment, which is never shown")
	}
	return e.frame.At(address, array)
}

// examine reads memory as gdb's x command does.
func (e *evaluator) examine(n *node, d *examine) value.Value {
	address := e.address(n, e.operand(n))
	switch {
	case d.asText:
		return e.pointer(address, e.charType())
	case d.count == 0 || d.count >= 1<<31:
		return e.fail(n, "the count must be from 1 to %d", 1<<31-1)
	case e.result.Radix == 16 && cmp.Or(d.size, uint64(e.arch.PointerSize)) == uint64(e.arch.PointerSize):
		return e.array(n, address, voidType, d.count)
	}
	return e.array(n, address, e.integerType(cmp.Or(d.size, 4), true), d.count)
}

func (e *evaluator) words(n *node, address, count uint64) (words []value.Value) {
	if count > maxWords {
		e.fail(n, "at most %d words are shown at once", maxWords)
		return nil
	}
	size := uint64(e.arch.PointerSize)
	for i := range count {
		word := e.frame.InMemory(address+i*size, e.pointerTo(voidType))
		if _, absent := word.Uint(); absent != value.Present || !e.stack.ClearOfEnvironment(address+i*size, int(size)) {
			// One word says why the list ends here.
			word.Absent = cmp.Or(absent, value.InEnvironment)
			return append(words, word)
		}
		words = append(words, word)
	}
	return words
}
