package expr

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/debuginfo"
)

type nodeKind uint8

const (
	literalNode nodeKind = iota
	nameNode
	typeNode
	prefixNode
	infixNode
	choiceNode
	memberNode
	indexNode
	callNode
	castNode
	sizeNode
)

// node is a part of an expression.
type node struct {
	span
	kind nodeKind
	// token is the literal, the operator, or the word that a cast or a type starts with.
	token    token
	operands []*node
	// path is that of a name or a member. It may start at the outermost scope, or in one file.
	path      debuginfo.Path
	outermost bool
	file      string
	// words are those of a built-in type, and layers what is made of a type, from the inside out.
	words  []string
	layers []layer
}

// tree is a whole expression.
type tree struct {
	root *node
	// names are those of variables and types, without members.
	names []*node
	radix int
	// examine is set for a request in the form of gdb's x command.
	examine *examine
}

// examine asks for memory at an address. A size of zero is that of a pointer.
type examine struct {
	count, size uint64
	asText      bool
}

type parser struct {
	mistakes
	tree
	source string
	token  token
	// last is where the token before that one ended.
	last   int
	depth  int
	isType func(name *node) bool
}

func parse(source string, isType func(name *node) bool) (*tree, *Error) {
	if len(source) > maxLength {
		return nil, &Error{0, 1, "it is longer than the limit of " + strconv.Itoa(maxLength) + " bytes"}
	}
	p := &parser{source: source, isType: isType}
	p.seek(p.format())
	p.root = p.expression()
	switch {
	case p.is("=") || p.is("++") || p.is("--"):
		p.note(p.token.span, "nothing can be changed; to compare, write ==")
	case p.token.kind != atEnd:
		p.note(p.token.span, "expected an operator here")
	case len(p.names) > maxNames:
		p.note(p.names[maxNames].span, "it has more than the limit of %d names", maxNames)
	}
	return &p.tree, p.err
}

// formatPattern matches gdb's /x and x/8gx. What follows must not make it a division, as in x/8 + 1.
var formatPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*(x?)/(\d*)([a-z]{0,2})\s+([\w$("']|[&*][^\s&]|::|-\d)`)
})

var (
	radixes   = map[rune]int{'x': 16, 'a': 16, 'd': 10, 'o': 8, 't': 2}
	unitSizes = map[rune]uint64{'b': 1, 'h': 2, 'w': 4, 'g': 8}
)

// format reads how the value is to be shown, and returns where the expression starts.
func (p *parser) format() int {
	at := formatPattern().FindStringSubmatchIndex(p.source)
	if at == nil {
		return 0
	}
	if at[3] > at[2] {
		p.examine, p.radix = &examine{count: 1}, 16
	}
	if count := p.source[at[4]:at[5]]; count != "" && p.examine != nil {
		p.examine.count, _ = strconv.ParseUint(count, 10, 64)
	} else if count != "" {
		p.note(span{at[4], at[5]}, "a count goes with x, as in x/8 $sp")
	}
	for _, letter := range p.source[at[6]:at[7]] {
		switch {
		case radixes[letter] != 0:
			p.radix = radixes[letter]
		case p.examine != nil && unitSizes[letter] != 0:
			p.examine.size = unitSizes[letter]
		case p.examine != nil && letter == 's':
			p.examine.asText, p.radix = true, 0
		default:
			p.note(span{at[6], at[7]}, "the formats are x, d, o and t; with x/ also s, and the sizes b, h, w and g")
		}
	}
	return at[8]
}

func (p *parser) seek(offset int) { p.last, p.token = offset, p.scan(offset, p.is(".")) }

func (p *parser) next() token {
	taken := p.token
	p.seek(taken.end)
	return taken
}

func (p *parser) is(text string) bool {
	return (p.token.kind == sign || p.token.kind == word) && p.token.text == text
}

func (p *parser) accept(text string) bool {
	found := p.is(text)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.note(p.token.span, "expected %s here", text)
	}
}

// made finishes a node that started at an offset, and ends with the last token.
func (p *parser) made(kind nodeKind, start int, operator token, operands ...*node) *node {
	return &node{span: span{start, max(start, p.last)}, kind: kind, token: operator, operands: operands}
}

// nest counts a level until the function that it returns is called. It fails past the limit, and after any mistake.
func (p *parser) nest() (leave func(), ok bool) {
	if p.depth++; p.depth > maxDepth {
		p.note(p.token.span, "it is nested too deeply")
	}
	return func() { p.depth-- }, p.err == nil
}

func (p *parser) expression() *node {
	leave, ok := p.nest()
	defer leave()
	condition := p.infix(1)
	if !ok || !p.is("?") {
		return condition
	}
	operator, yes := p.next(), p.expression()
	p.expect(":")
	return p.made(choiceNode, condition.start, operator, condition, yes, p.expression())
}

// precedence is C's, with @ where gdb has it. It is zero for what is no operator.
func precedence(t token) int {
	levels := [...]string{"||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "@", "+ -", "* / %", "as"}
	for i, level := range levels {
		if (t.kind == sign || t.kind == word) && strings.Contains(" "+level+" ", " "+t.text+" ") {
			return i + 1
		}
	}
	return 0
}

func (p *parser) infix(least int) *node {
	left := p.prefix()
	for level := precedence(p.token); level >= least && p.err == nil; level = precedence(p.token) {
		if operator := p.next(); operator.text == "as" {
			left = p.made(castNode, left.start, operator, p.rustType(), left)
		} else {
			left = p.made(infixNode, left.start, operator, left, p.infix(level+1))
		}
	}
	return left
}

func (p *parser) prefix() *node {
	leave, ok := p.nest()
	defer leave()
	start := p.token.start
	switch {
	case !ok:
		return &node{}
	case p.is("-") || p.is("+") || p.is("!") || p.is("~") || p.is("*") || p.is("&"):
		return p.made(prefixNode, start, p.next(), p.prefix())
	case p.is("sizeof"):
		operator := p.next()
		named := p.typeInParentheses(func(*node) bool { return !p.is(".") && !p.is("->") && !p.is("[") })
		if named != nil && named.isPlain() {
			// The name may as well be a variable's.
			return p.made(sizeNode, start, operator, named.operands[0])
		} else if named != nil {
			return p.made(sizeNode, start, operator, named)
		}
		return p.made(sizeNode, start, operator, p.prefix())
	}
	if named := p.typeInParentheses(p.isCastTo); named != nil {
		return p.made(castNode, start, token{}, named, p.prefix())
	}
	return p.postfix(p.primary())
}

// isCastTo decides about a plain name in parentheses, by what follows them.
func (p *parser) isCastTo(name *node) bool {
	if p.is("-") || p.is("+") || p.is("*") || p.is("&") {
		return p.isType(name)
	}
	return p.token.kind != sign && p.token.kind != atEnd && !p.is("as") || p.is("(") || p.is("!") || p.is("~") || p.is("::")
}

func (p *parser) postfix(operand *node) *node {
	for p.err == nil && (p.is(".") || p.is("->") || p.is("[") || p.is("(")) {
		switch operator := p.next(); operator.text {
		case "[":
			index := p.expression()
			p.expect("]")
			operand = p.made(indexNode, operand.start, operator, operand, index)
		case "(":
			operands := []*node{operand}
			for more := !p.is(")"); more && p.err == nil; more = p.accept(",") {
				operands = append(operands, p.expression())
			}
			p.expect(")")
			operand = p.made(callNode, operand.start, operator, operands...)
		default:
			operand = p.made(memberNode, operand.start, operator, operand, p.name())
		}
	}
	return operand
}

func (p *parser) primary() *node {
	start := p.token.start
	switch {
	case p.accept("("):
		inner := p.expression()
		p.expect(")")
		return inner
	case p.is("static_cast") || p.is("dynamic_cast") || p.is("reinterpret_cast") || p.is("const_cast"):
		operator := p.next()
		p.expect("<")
		named := p.cType()
		p.expect(">")
		p.expect("(")
		operand := p.expression()
		p.expect(")")
		return p.made(castNode, start, operator, named, operand)
	case p.token.kind == word && isTypeWord(p.token.text) && p.scan(p.token.end, false).kind == word:
		return p.cType()
	case p.is("true") || p.is("false") || p.is("nullptr") || p.is("NULL"):
		return p.made(literalNode, start, p.next())
	case p.token.kind == word || p.is("::") || p.token.kind == character && p.scan(p.token.end, false).text == "::":
		return p.counted(p.name())
	case p.token.kind == character && len([]rune(p.token.text)) > 1:
		// gdb takes any name in single quotes.
		name := p.made(nameNode, start, p.next())
		name.path = debuginfo.SplitName(name.token.text)
		return p.counted(name)
	case p.token.kind != sign && p.token.kind != atEnd:
		return p.made(literalNode, start, p.next())
	}
	p.note(p.token.span, "expected a value here")
	return &node{}
}

func (p *parser) counted(name *node) *node {
	if len(name.path) == 0 {
		p.note(name.span, "expected a name here")
	}
	p.names = append(p.names, name)
	return name
}
