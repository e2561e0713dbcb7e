package expr

import (
	"slices"
	"strconv"
	"strings"
)

// layer makes a pointer or a reference to a type or, if its sign is '[', an array of it.
type layer struct {
	sign  byte
	count uint64
}

func isBuiltInWord(text string) bool {
	return slices.Contains([]string{"void", "char", "short", "int", "long", "signed", "unsigned", "float", "double", "__int128"}, text)
}

func isTagWord(text string) bool {
	return text == "struct" || text == "class" || text == "union" || text == "enum"
}

func isQualifier(text string) bool { return text == "const" || text == "volatile" }

func isTypeWord(text string) bool { return isBuiltInWord(text) || isTagWord(text) || isQualifier(text) }

// isPlain reports whether a type is written as nothing but a name.
func (n *node) isPlain() bool { return n.words == nil && n.layers == nil && n.token.text == "" }

// name reads a qualified name.
func (p *parser) name() *node {
	name := &node{span: p.token.span, kind: nameNode}
	if p.token.kind == character {
		name.file = p.next().text
	}
	name.outermost = p.accept("::")
	for more := true; more; more = p.accept("::") {
		if p.token.kind != word {
			p.note(p.token.span, "expected a name here")
			break
		}
		part := p.next().text
		// Rust writes :: before the arguments in an expression.
		rest, _ := strings.CutPrefix(p.source[p.token.start:], "::")
		if size := argumentsLength(rest); size > 0 {
			part += rest[:size]
			p.seek(len(p.source) - len(rest) + size)
		}
		name.path, name.end = append(name.path, part), p.last
	}
	return name
}

// argumentsLength returns the size of the template arguments that some text starts with, or zero.
// They are told from two comparisons by what follows them, which cannot start an operand.
func argumentsLength(text string) int {
	if !strings.HasPrefix(text, "<") || strings.HasPrefix(text, "<<") || strings.HasPrefix(text, "<=") {
		return 0
	}
	angles, parentheses := 0, 0
	for i := range len(text) {
		switch c := text[i]; {
		case c == '(' || c == '[':
			parentheses++
		case c == ')' || c == ']':
			parentheses--
		case c == '<':
			angles++
		case c == '>' && text[i-1] != '-':
			angles--
		}
		if parentheses < 0 {
			break
		}
		if angles > 0 {
			continue
		}
		after := strings.TrimLeft(strings.TrimPrefix(strings.TrimLeft(text[i+1:], " "), "const"), " *&")
		if after == "" || strings.HasPrefix(after, "::") || strings.HasPrefix(after, ">(") || strings.ContainsRune(")[", rune(after[0])) {
			return i + 1
		}
		break
	}
	return 0
}

// typeInParentheses reads the type of a cast or a sizeof, or else reads nothing. A plain name counts only if wanted says so, once the parentheses have closed.
func (p *parser) typeInParentheses(wanted func(name *node) bool) *node {
	if !p.is("(") {
		return nil
	}
	before := *p
	if p.next(); p.token.kind == word || p.is("::") {
		certain, named := isTypeWord(p.token.text), p.cType()
		// (a[4]) is an element, unless a keyword has said that a is a type.
		if certain || slices.ContainsFunc(named.layers, func(l layer) bool { return l.sign != '[' }) && p.is(")") {
			p.expect(")")
			return named
		}
		if len(named.layers) == 0 && p.err == nil && p.accept(")") && wanted(named.operands[0]) {
			return named
		}
	}
	*p = before
	return nil
}

// cType reads a type as a cast writes it.
func (p *parser) cType() *node {
	named := &node{span: p.token.span, kind: typeNode}
	for p.token.kind == word && isTypeWord(p.token.text) {
		if taken := p.next(); isTagWord(taken.text) {
			named.token = taken
		} else if isBuiltInWord(taken.text) {
			named.words = append(named.words, taken.text)
		}
	}
	if named.words == nil {
		named.operands = []*node{p.counted(p.name())}
	}
	named.layers = p.pointers()
	// In T (*)[4], what is in parentheses is the outermost layer.
	var outer []layer
	if p.is("(") && p.scan(p.token.end, false).text == "*" {
		p.next()
		outer = p.pointers()
		p.expect(")")
	}
	var dimensions []layer
	for p.is("[") && p.scan(p.token.end, false).kind == numeral {
		p.next()
		size := p.next()
		count, err := strconv.ParseUint(size.text, 0, 32)
		if err != nil {
			p.note(size.span, "this is not the length of an array")
		}
		p.expect("]")
		dimensions = slices.Insert(dimensions, 0, layer{'[', count})
	}
	named.layers, named.end = slices.Concat(named.layers, dimensions, outer), p.last
	return named
}

func (p *parser) pointers() (layers []layer) {
	for p.is("*") || p.is("&") || p.token.kind == word && isQualifier(p.token.text) {
		if taken := p.next(); taken.kind == sign {
			layers = append(layers, layer{sign: taken.text[0]})
		}
	}
	return layers
}

// rustType reads what follows `as`.
func (p *parser) rustType() *node {
	named := &node{span: p.token.span, kind: typeNode}
	for p.accept("*") || p.accept("&") {
		_ = p.accept("const") || p.accept("mut")
		named.layers = append(named.layers, layer{sign: '*'})
	}
	named.operands, named.end = []*node{p.counted(p.name())}, p.last
	return named
}
