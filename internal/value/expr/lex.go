package expr

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	atEnd tokenKind = iota
	word
	register
	numeral
	// The text of these two has its escapes resolved.
	character
	text
	sign
)

type token struct {
	span
	kind tokenKind
	text string
}

// longSigns are tried before the signs of one character.
var longSigns = []string{"->", "::", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++", "--"}

func isWordPart(r rune) bool {
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// wordLength returns how many bytes at the start of some text make one word.
func wordLength(text string) int { return len(text) - len(strings.TrimLeftFunc(text, isWordPart)) }

// scan returns the token at or after an offset. afterDot says that digits there name a tuple's field.
func (p *parser) scan(offset int, afterDot bool) token {
	rest := strings.TrimLeftFunc(p.source[offset:], unicode.IsSpace)
	start := len(p.source) - len(rest)
	take := func(kind tokenKind, size int) token { return token{span{start, start + size}, kind, rest[:size]} }
	switch {
	case rest == "":
		return take(atEnd, 0)
	case !afterDot && (isDigit(rest[0]) || len(rest) > 1 && rest[0] == '.' && isDigit(rest[1]) && !p.endsOperand()):
		return take(numeral, numeralLength(rest))
	case rest[0] == '$':
		return take(register, wordLength(rest))
	case wordLength(rest) > 0:
		return take(word, wordLength(rest))
	case rest[0] == '"' || rest[0] == '\'':
		return p.quoted(start)
	}
	for _, long := range longSigns {
		if strings.HasPrefix(rest, long) {
			return take(sign, len(long))
		}
	}
	_, size := utf8.DecodeRuneInString(rest)
	return take(sign, size)
}

// endsOperand reports whether the token in hand can be the end of an operand.
func (p *parser) endsOperand() bool { return p.token.kind == word || p.is(")") || p.is("]") }

func numeralLength(text string) int {
	exponents := "eE"
	if strings.HasPrefix(strings.ToLower(text), "0x") {
		exponents = "pP"
	}
	for i, r := range text {
		signed := i > 0 && (r == '+' || r == '-') && strings.IndexByte(exponents, text[i-1]) >= 0 && i > 1 && isDigit(text[i-2])
		if !isWordPart(r) && r != '.' && r != '\'' && !signed {
			return i
		}
	}
	return len(text)
}

func (p *parser) quoted(start int) token {
	quote, rest, kind := p.source[start], p.source[start+1:], text
	if quote == '\'' {
		kind = character
	}
	var out []byte
	for rest != "" && rest[0] != quote {
		// C's octal escapes may be shorter than Go's.
		if digits := min(len(rest)-1-len(strings.TrimLeft(rest[1:], "01234567")), 3); rest[0] == '\\' && digits > 0 {
			code, _ := strconv.ParseUint(rest[1:1+digits], 8, 16)
			out, rest = append(out, byte(code)), rest[1+digits:]
			continue
		}
		r, multibyte, tail, err := strconv.UnquoteChar(rest, quote)
		switch at := len(p.source) - len(rest); {
		case err != nil:
			p.note(span{at, min(at+2, len(p.source))}, "this escape is not known")
			tail = rest[1:]
		case multibyte:
			out = utf8.AppendRune(out, r)
		default:
			out = append(out, byte(r))
		}
		rest = tail
	}
	if rest == "" {
		p.note(span{start, start + 1}, "this quote is never closed")
		return token{span{start, len(p.source)}, kind, ""}
	}
	return token{span{start, len(p.source) - len(rest) + 1}, kind, string(out)}
}
