// Package msvcname undecorates the names that Microsoft's C++ compiler, and clang
// for its ABI, give to symbols.
//
// Microsoft publishes no grammar. This follows Agner Fog's "Calling conventions",
// chapter 8, and writes names as llvm-undname does.
package msvcname

import "strings"

// Limits on one name. A few bytes can refer back to a long type, many times over.
const (
	maxDepth  = 256
	maxOutput = 1 << 20
)

// Style is how much of a declaration is written.
type Style uint8

// The styles.
const (
	// Plain is the name and the parameters: ns::f(Point const &).
	Plain Style = iota
	// Tagged adds keywords to the types: ns::f(struct Point const &).
	Tagged
	// Full is the whole declaration: int __cdecl ns::f(struct Point const &).
	Full
)

// Undecorate returns a symbol's name as C++ writes it, or unchanged if it cannot be read.
func Undecorate(name string, style Style) string {
	p := parser{rest: name, style: style}
	if text := p.symbol().text; !p.failed && p.rest == "" {
		return text
	}
	return name
}

// TypeName returns the type that a run-time type descriptor names, such as ".?AVerror@@".
func TypeName(name string) (string, bool) {
	p := parser{rest: name}
	p.expect(".")
	text := p.resultType().String()
	return text, !p.failed && p.rest == ""
}

// parser consumes a name. A failure sticks, and ends the input.
type parser struct {
	rest   string
	style  Style
	failed bool
	// depth and written count against the limits.
	depth, written int
	memory
}

// memory holds what the digits 0 to 9 stand for. Each template starts one of its own.
type memory struct {
	names      []remembered
	parameters []string
}

type remembered struct{ key, text string }

func (p *parser) fail() { p.rest, p.failed = "", true }

// enter counts a level of nesting, and returns what ends it.
func (p *parser) enter() (leave func()) {
	if p.depth++; p.depth > maxDepth {
		p.fail()
	}
	return func() { p.depth-- }
}

// counted charges text to the limit on output.
func (p *parser) counted(text string) string {
	if p.written += len(text); p.written > maxOutput {
		p.fail()
		return ""
	}
	return text
}

func (p *parser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *parser) expect(prefix string) {
	if !p.take(prefix) {
		p.fail()
	}
}

// peek returns the next byte, or zero at the end.
func (p *parser) peek() byte {
	if p.rest == "" {
		return 0
	}
	return p.rest[0]
}

func (p *parser) next() byte {
	c := p.peek()
	if c == 0 {
		p.fail()
		return 0
	}
	p.rest = p.rest[1:]
	return c
}

// more reports whether a list goes on, and consumes its end if it does not.
func (p *parser) more() bool { return !p.failed && !p.take("@") }

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

// number consumes a digit, which stands for one more than itself, or hex in the letters A to P.
func (p *parser) number() int64 {
	sign := int64(1)
	if p.take("?") {
		sign = -1
	}
	if isDigit(p.peek()) {
		return sign * int64(p.next()-'0'+1)
	}
	var value int64
	for p.more() {
		digit := p.next() - 'A'
		if digit > 15 {
			p.fail()
		}
		value = value<<4 | int64(digit)
	}
	return sign * value
}

// pick consumes a byte, and returns its entry in a table that has none for the invalid ones.
func (p *parser) pick(table *[128]string) string {
	if c := p.next(); c < 128 && table[c] != "" {
		return table[c]
	}
	p.fail()
	return ""
}

// spaced readies text for another word.
func spaced(text string) string {
	if text == "" {
		return text
	}
	if c := text[len(text)-1]; c == '>' || c == '_' || isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'z' || c >= 0x80 {
		return text + " "
	}
	return text
}
