package msvcname

import (
	"fmt"
	"strings"
)

// symbol is a function, a variable or one of the compiler's tables.
type symbol struct {
	// text is in the parser's style, name is qualified, and identifier is the last part of name.
	text, name, identifier string
}

var accesses = [...]string{"private: ", "protected: ", "public: ", ""}

func (p *parser) symbol() symbol {
	defer p.enter()()
	p.expect("?")
	var id identifier
	switch {
	case p.take("?_C@_"):
		p.rest = ""
		return symbol{text: "`string'"}
	case p.take("?_R0"):
		text := p.resultType().around("`RTTI Type Descriptor'")
		p.expect("@8")
		return symbol{text: text}
	case p.take("?_R1"):
		id.text = fmt.Sprintf("`RTTI Base Class Descriptor at (%d, %d, %d, %d)'", p.number(), p.number(), p.number(), p.number())
	case p.take("?_R"):
		id.text = p.pick(&typeInformation)
	case p.take("?__E"):
		return p.helper("`dynamic initializer for ")
	case p.take("?__F"):
		return p.helper("`dynamic atexit destructor for ")
	default:
		id = p.identifier()
	}
	return p.declaration(id, p.scopes())
}

// helper consumes the function that constructs or destroys a static variable.
func (p *parser) helper(title string) symbol {
	if p.peek() == '?' && !strings.HasPrefix(p.rest, "?$") {
		title += "`" + p.symbol().text
		p.expect("@@")
	} else {
		id := p.identifier()
		title += "'" + p.qualify(p.scopes(), id.text+id.arguments)
	}
	return p.declaration(identifier{text: title + "''"}, nil)
}

// declaration consumes what follows a symbol's name.
func (p *parser) declaration(id identifier, scopes []string) symbol {
	if id.role == constructor || id.role == destructor {
		if len(scopes) == 0 {
			p.fail()
			return symbol{}
		}
		if id.text = scopes[0]; id.role == destructor {
			id.text = "~" + id.text
		}
	}
	s := symbol{identifier: id.text + id.arguments}
	s.name = p.qualify(scopes, s.identifier)
	switch kind := p.peek(); {
	case kind >= '0' && kind <= '4':
		s.text = p.variable(s.name)
	case p.take("5"):
		if s.text = s.name; p.rest != "" {
			s.text += fmt.Sprintf("{%d}", p.number())
		}
	case p.take("6") || p.take("7"):
		s.text = p.table(s.name)
	case p.take("8"):
		s.text = s.name
	case p.take("9"):
		s.text = p.onlyInFull(`extern "C" `) + s.name
	case p.take("$B"):
		offset := p.number()
		p.expect("A")
		s.text = fmt.Sprintf("[thunk]: %s%s{%d, {flat}}", p.onlyInFull(p.pick(&conventions)+" "), s.name, offset)
	default:
		s.text = p.function(s.name, id.role == conversion)
	}
	return s
}

func (p *parser) onlyInFull(text string) string {
	if p.style == Full {
		return text
	}
	return ""
}

func (p *parser) variable(name string) string {
	access := ""
	if storage := p.next() - '0'; storage < 3 {
		access = accesses[storage] + "static "
	}
	t := p.typeOf("")
	// A pointer repeats its own qualifiers, and those of what it points at.
	if t.pointer {
		p.pointerQualifiers()
		if _, member := p.memberQualifiers(); member {
			p.typeName()
		}
	} else {
		t.before += p.qualifiers()
	}
	if p.style != Full {
		return name
	}
	return access + t.around(name)
}

// table consumes the rest of a virtual table, which may be one of several for different bases.
func (p *parser) table(name string) string {
	text := p.onlyInFull(spaced(strings.TrimSpace(p.qualifiers()))) + name
	var bases []string
	for p.more() {
		bases = append(bases, "`"+p.typeName()+"'")
	}
	if len(bases) > 0 {
		text += "{for " + strings.Join(bases, "s ") + "}"
	}
	return text
}

// functionKind consumes a function's access and sort, and what a thunk adds to the this pointer.
func (p *parser) functionKind() (prefix, adjustment string, hasThis bool) {
	offset := func() int32 { return int32(p.number()) }
	if p.take("$") {
		extended := p.take("R")
		code := p.next() - '0'
		if code > 5 {
			p.fail()
			return "", "", false
		}
		if prefix = accesses[code/2] + "virtual "; extended {
			return prefix, fmt.Sprintf("`vtordispex{%d, %d, %d, %d}'", offset(), offset(), offset(), offset()), true
		}
		return prefix, fmt.Sprintf("`vtordisp{%d, %d}'", offset(), offset()), true
	}
	// Each access has eight letters: near and far of plain, static, virtual and thunk.
	code := p.next() - 'A'
	if code > 'Z'-'A' {
		p.fail()
		return "", "", false
	}
	switch prefix = accesses[code/8]; {
	case prefix == "":
		return "", "", false
	case code%8/2 == 1:
		return prefix + "static ", "", false
	case code%8/2 == 2:
		return prefix + "virtual ", "", true
	case code%8/2 == 3:
		return prefix + "virtual ", fmt.Sprintf("`adjustor{%d}'", offset()), true
	}
	return prefix, "", true
}

func (p *parser) function(name string, converts bool) string {
	linkage := ""
	if p.take("$$J0") {
		linkage = `extern "C" `
	}
	prefix, adjustment, hasThis := p.functionKind()
	f := p.signature(hasThis)
	if converts {
		name += " " + f.result.String()
	}
	text := name + adjustment + f.parameters
	if p.style == Full {
		text = prefix + linkage + f.resultPrefix() + f.convention + " " + text + f.result.after
	}
	if adjustment != "" {
		return "[thunk]: " + text
	}
	return text
}
