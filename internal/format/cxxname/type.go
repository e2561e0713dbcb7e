package cxxname

import "strings"

var builtinTypes = [256]string{
	'a': "signed char", 'b': "bool", 'c': "char", 'd': "double", 'e': "long double", 'f': "float", 'g': "__float128",
	'h': "unsigned char", 'i': "int", 'j': "unsigned int", 'l': "long", 'm': "unsigned long", 'n': "__int128",
	'o': "unsigned __int128", 's': "short", 't': "unsigned short", 'v': "void", 'w': "wchar_t", 'x': "long long",
	'y': "unsigned long long", 'z': "...",
}

// moreTypes are the built-in types whose code starts with D.
var moreTypes = [256]string{
	'a': "auto", 'c': "decltype(auto)", 'i': "char32_t", 'n': "decltype(nullptr)", 's': "char16_t", 'u': "char8_t",
}

func (d *demangler) qualifiers() string {
	switch {
	case d.eat("K"):
		return " const"
	case d.eat("VK"):
		return " const volatile"
	case d.eat("V"):
		return " volatile"
	}
	return ""
}

func (d *demangler) typ() (t ref) {
	if d.enter() {
		t = d.anyType()
	}
	d.depth--
	return t
}

func (d *demangler) anyType() ref {
	c := d.peek()
	switch {
	case builtinTypes[c] != "":
		d.rest = d.rest[1:]
		return d.text(builtinTypes[c])
	case c == 'D' && len(d.rest) > 1 && moreTypes[d.rest[1]] != "":
		name := moreTypes[d.rest[1]]
		d.rest = d.rest[2:]
		return d.text(name)
	case c == 'S' && !strings.HasPrefix(d.rest, "St"):
		d.rest = d.rest[1:]
		known := d.substitution()
		if d.peek() != 'I' {
			return known
		}
		return d.remember(d.withArguments(known))
	case c == 'S' || c == 'N' || c == 'Z' || isDigit(c):
		if name, qualifiers := d.name(); qualifiers == "" {
			return d.remember(name)
		}
		return d.decline()
	}
	return d.remember(d.compoundType())
}

func (d *demangler) compoundType() ref {
	qualifiers := d.qualifiers()
	if qualifiers == "" && strings.HasPrefix(d.rest, "DoF") {
		qualifiers, d.rest = " noexcept", d.rest[2:]
	}
	switch {
	case d.eat("F"):
		function := d.add(kindFunction, d.typ(), d.parameters(), qualifiers)
		d.expect("E")
		return function
	case qualifiers != "" && strings.HasPrefix(d.rest, "Do"):
		return d.decline()
	case qualifiers != "":
		return d.add(kindQualified, d.typ(), 0, qualifiers)
	case d.eat("P"):
		return d.add(kindPointer, d.typ(), 0, "*")
	case d.eat("R"):
		return d.add(kindPointer, d.typ(), 0, "&")
	case d.eat("O"):
		return d.add(kindPointer, d.typ(), 0, "&&")
	case d.eat("T"):
		parameter := d.add(kindParameter, d.index(10), 0, "")
		if d.peek() == 'I' {
			return d.withArguments(d.remember(parameter))
		}
		return parameter
	case d.eat("Dp"):
		return d.add(kindExpansion, d.typ(), 0, "")
	case d.eat("A"):
		size := d.digits()
		d.expect("_")
		return d.add(kindArray, d.typ(), 0, size)
	case d.eat("M"):
		return d.add(kindMemberPointer, d.typ(), d.typ(), "")
	}
	return d.decline()
}

func (d *demangler) withArguments(name ref) ref {
	d.expect("I")
	arguments := d.list((*demangler).argument)
	d.expect("E")
	return d.add(kindTemplate, name, arguments, "")
}

func (d *demangler) argument() (argument ref) {
	switch {
	case !d.enter():
	case d.eat("J"), d.eat("I"):
		argument = d.add(kindPack, d.list((*demangler).argument), 0, "")
		d.expect("E")
	case d.eat("X"):
		argument = d.expression()
		d.expect("E")
	case d.eat("L"):
		argument = d.literal()
	default:
		argument = d.anyType()
	}
	d.depth--
	return argument
}

// literal reads an integer, or an enumerator.
func (d *demangler) literal() ref {
	if strings.ContainsRune("defgD", rune(d.peek())) {
		return d.decline()
	}
	t, sign := d.typ(), ""
	if d.eat("n") {
		sign = "-"
	}
	value := d.digits()
	if d.expect("E"); value == "" {
		return d.decline()
	}
	return d.add(kindLiteral, t, 0, sign+value)
}

// expression reads the few that are usual: a parameter, a pack of them, and a trait's ::value.
func (d *demangler) expression() ref {
	switch {
	case d.eat("T"):
		return d.add(kindParameter, d.index(10), 0, "")
	case d.eat("spT"):
		return d.add(kindExpansion, d.add(kindParameter, d.index(10), 0, ""), 0, "")
	case d.eat("sr") && !isDigit(d.peek()):
		return d.add(kindNested, d.typ(), d.text(d.identifier()), "")
	}
	return d.decline()
}
