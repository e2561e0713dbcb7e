package msvcname

import (
	"slices"
	"strconv"
	"strings"
)

// role marks the names that are completed from elsewhere.
type role uint8

const (
	ordinary role = iota
	constructor
	destructor
	conversion
)

// identifier is the last part of a symbol's name.
type identifier struct {
	role            role
	text, arguments string
}

func (p *parser) remember(key, text string) {
	if len(p.names) < 10 && !slices.ContainsFunc(p.names, func(r remembered) bool { return r.key == key }) {
		p.names = append(p.names, remembered{key, text})
	}
}

// word consumes text up to an @.
func (p *parser) word() string {
	word, rest, found := strings.Cut(p.rest, "@")
	if p.rest = rest; !found || word == "" {
		p.fail()
	}
	return word
}

func (p *parser) simpleName() string {
	if isDigit(p.peek()) {
		if i := int(p.next() - '0'); i < len(p.names) {
			return p.counted(p.names[i].text)
		}
		p.fail()
	}
	name := p.word()
	p.remember(name, name)
	return name
}

func (p *parser) identifier() identifier {
	switch {
	case p.take("?$"):
		return p.template()
	case p.take("?"):
		return p.operator()
	}
	return identifier{text: p.simpleName()}
}

func (p *parser) operator() identifier {
	switch {
	case p.take("0"):
		return identifier{role: constructor}
	case p.take("1"):
		return identifier{role: destructor}
	case p.take("B"):
		return identifier{role: conversion, text: "operator"}
	case p.take("__K"):
		return identifier{text: `operator ""` + p.word()}
	case p.take("__"):
		return identifier{text: p.pick(&thirdOperators)}
	case p.take("_"):
		return identifier{text: p.pick(&secondOperators)}
	}
	return identifier{text: p.pick(&firstOperators)}
}

func (p *parser) template() identifier {
	defer p.enter()()
	outer := p.memory
	p.memory = memory{}
	id := p.identifier()
	var arguments []string
	for p.more() {
		// An empty pack, or the separator between two, leaves nothing to write.
		if !p.take("$S") && !p.take("$$V") && !p.take("$$$V") && !p.take("$$Z") {
			arguments = append(arguments, p.templateArgument())
		}
	}
	p.memory, id.arguments = outer, p.counted("<"+strings.Join(arguments, ", ")+">")
	return id
}

func (p *parser) templateArgument() string {
	switch {
	case p.take("$$Y"):
		return p.typeName()
	case p.take("$$B"):
		return p.typeOf("").String()
	case p.take("$$C"):
		return p.typeOf(p.qualifiers()).String()
	case p.take("$M"):
		// An auto parameter gives its type, then its value without the dollar sign.
		p.typeOf("")
		return p.constant()
	case !strings.HasPrefix(p.rest, "$$") && p.take("$"):
		return p.constant()
	}
	return p.typeOf("").String()
}

// constant consumes a template's argument that is a number, an address or a pointer to a member.
func (p *parser) constant() string {
	kind := p.next()
	var parts []string
	if strings.IndexByte("1EHIJ", kind) >= 0 && p.peek() == '?' {
		target := p.symbol()
		p.remember(target.identifier, target.identifier)
		parts = append(parts, target.text)
	}
	offsets, known := map[byte]int{'0': 1, '1': 0, 'E': 0, 'F': 2, 'G': 3, 'H': 1, 'I': 2, 'J': 3}[kind]
	for range offsets {
		parts = append(parts, strconv.FormatInt(p.number(), 10))
	}
	switch {
	case !known || len(parts) == 0:
		p.fail()
		return ""
	case kind == '1':
		return "&" + parts[0]
	case kind == '0' || kind == 'E':
		return parts[0]
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// className consumes one part of a type's name.
func (p *parser) className() string {
	if !p.take("?$") {
		return p.simpleName()
	}
	id := p.template()
	name := id.text + id.arguments
	p.remember(name, name)
	return name
}

// scopes consumes the classes, namespaces and functions around a name, and returns them innermost first.
func (p *parser) scopes() (scopes []string) {
	for p.more() {
		switch {
		case p.take("?A"):
			const anonymous = "`anonymous namespace'"
			p.remember(p.word(), anonymous)
			scopes = append(scopes, anonymous)
		case !strings.HasPrefix(p.rest, "?$") && p.take("?"):
			block := p.number()
			p.expect("?")
			scopes = append(scopes, "`"+p.symbol().text+"'::`"+strconv.FormatInt(block, 10)+"'")
		default:
			scopes = append(scopes, p.className())
		}
	}
	return scopes
}

func (p *parser) qualify(scopes []string, name string) string {
	var text strings.Builder
	for _, scope := range slices.Backward(scopes) {
		text.WriteString(scope + "::")
	}
	return p.counted(text.String() + name)
}

func (p *parser) typeName() string {
	name := p.className()
	return p.qualify(p.scopes(), name)
}

var firstOperators = [128]string{
	'2': "operator new", '3': "operator delete", '4': "operator=", '5': "operator>>", '6': "operator<<",
	'7': "operator!", '8': "operator==", '9': "operator!=", 'A': "operator[]", 'C': "operator->",
	'D': "operator*", 'E': "operator++", 'F': "operator--", 'G': "operator-", 'H': "operator+",
	'I': "operator&", 'J': "operator->*", 'K': "operator/", 'L': "operator%", 'M': "operator<",
	'N': "operator<=", 'O': "operator>", 'P': "operator>=", 'Q': "operator,", 'R': "operator()",
	'S': "operator~", 'T': "operator^", 'U': "operator|", 'V': "operator&&", 'W': "operator||",
	'X': "operator*=", 'Y': "operator+=", 'Z': "operator-=",
}

var secondOperators = [128]string{
	'0': "operator/=", '1': "operator%=", '2': "operator>>=", '3': "operator<<=", '4': "operator&=",
	'5': "operator|=", '6': "operator^=", 'U': "operator new[]", 'V': "operator delete[]",
	'7': "`vftable'", '8': "`vbtable'", '9': "`vcall'", 'B': "`local static guard'",
	'D': "`vbase dtor'", 'E': "`vector deleting dtor'", 'F': "`default ctor closure'", 'G': "`scalar deleting dtor'",
	'H': "`vector ctor iterator'", 'I': "`vector dtor iterator'", 'J': "`vector vbase ctor iterator'",
	'K': "`virtual displacement map'", 'L': "`eh vector ctor iterator'", 'M': "`eh vector dtor iterator'",
	'N': "`eh vector vbase ctor iterator'", 'O': "`copy ctor closure'", 'S': "`local vftable'",
	'T': "`local vftable ctor closure'", 'X': "`placement delete closure'", 'Y': "`placement delete[] closure'",
}

var thirdOperators = [128]string{
	'A': "`managed vector ctor iterator'", 'B': "`managed vector dtor iterator'",
	'C': "`EH vector copy ctor iterator'", 'D': "`EH vector vbase copy ctor iterator'",
	'G': "`vector copy ctor iterator'", 'H': "`vector vbase copy constructor iterator'",
	'I': "`managed vector vbase copy constructor iterator'", 'J': "`local static thread guard'",
	'L': "operator co_await", 'M': "operator<=>",
}

var typeInformation = [128]string{
	'2': "`RTTI Base Class Array'", '3': "`RTTI Class Hierarchy Descriptor'", '4': "`RTTI Complete Object Locator'",
}
