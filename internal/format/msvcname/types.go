package msvcname

import (
	"strconv"
	"strings"
)

// declarator is a type as C++ writes it: what comes before a variable's name, and what after.
type declarator struct {
	before, after  string
	pointer, array bool
}

func (d declarator) String() string { return d.before + d.after }

func (d declarator) around(name string) string { return spaced(d.before) + name + d.after }

// signature is a function's type.
type signature struct {
	// result is empty for a constructor or a destructor.
	result     declarator
	convention string
	// parameters ends with any qualifiers.
	parameters string
}

func (s signature) resultPrefix() string {
	if s.result.before == "" {
		return ""
	}
	return s.result.before + " "
}

// memberQualifiers consumes const and volatile, in the form for a member's type or for any other.
func (p *parser) memberQualifiers() (qualifiers string, member bool) {
	code := p.next() - 'A'
	if member = code >= 'Q'-'A'; member {
		code -= 'Q' - 'A'
	}
	if code > 3 {
		p.fail()
	}
	return [...]string{"", " const", " volatile", " const volatile"}[code&3], member
}

func (p *parser) qualifiers() string {
	qualifiers, _ := p.memberQualifiers()
	return qualifiers
}

func (p *parser) pointerQualifiers() (restrict, unaligned string) {
	p.take("E") // __ptr64
	if p.take("I") {
		restrict = " __restrict"
	}
	if p.take("F") {
		unaligned = " __unaligned"
	}
	return restrict, unaligned
}

// resultType consumes a type that may start with qualifiers.
func (p *parser) resultType() declarator {
	if p.take("?") {
		return p.typeOf(p.qualifiers())
	}
	return p.typeOf("")
}

func (p *parser) typeOf(qualifiers string) declarator {
	defer p.enter()()
	var name string
	switch c := p.peek(); {
	case c == 'A' || c == 'B' || c >= 'P' && c <= 'S' || strings.HasPrefix(p.rest, "$$Q"):
		return p.pointer(qualifiers)
	case p.take("Y"):
		return p.array(qualifiers)
	case p.take("$$A6"):
		return p.bareFunction(false)
	case p.take("$$A8@@"):
		return p.bareFunction(true)
	case c >= 'T' && c <= 'W':
		if name = p.pick(&tags); c == 'W' {
			p.next() // the enum's size
		}
		if p.style == Plain {
			name = ""
		}
		name += p.typeName()
	case p.take("?"):
		// A deduced result, such as <auto>.
		name, qualifiers = p.className(), ""
		p.expect("@")
	case p.take("$$T"):
		name = "std::nullptr_t"
	case p.take("_"):
		name = p.pick(&newerTypes)
	default:
		name = p.pick(&basicTypes)
	}
	return declarator{before: name + qualifiers}
}

func (p *parser) bareFunction(hasThis bool) declarator {
	f := p.signature(hasThis)
	return declarator{before: f.resultPrefix() + p.onlyInFull(f.convention), after: f.parameters + f.result.after}
}

func (p *parser) array(qualifiers string) declarator {
	var bounds []byte
	for range min(p.number(), int64(len(p.rest))) {
		if bounds = append(bounds, '['); !p.take("A@") {
			bounds = strconv.AppendInt(bounds, p.number(), 10)
		}
		bounds = append(bounds, ']')
	}
	if p.take("$$C") {
		qualifiers = p.qualifiers()
	}
	element := p.typeOf("")
	return declarator{before: element.before + qualifiers, after: string(bounds) + element.after, array: true}
}

// pointer consumes a pointer or a reference. An outer pointer repeats its qualifiers.
func (p *parser) pointer(qualifiers string) declarator {
	sign := "&&"
	if !p.take("$$Q") {
		code := p.next()
		if sign = "&"; code >= 'P' {
			sign = "*"
		}
		if own := ownQualifiers[code]; len(own) > len(qualifiers) {
			qualifiers = own
		}
	}
	restrict, unaligned := p.pointerQualifiers()
	sign += strings.TrimSpace(qualifiers + restrict)
	if method := p.take("8"); method || p.take("6") {
		if method {
			sign = p.typeName() + "::" + sign
		}
		f := p.signature(method)
		if p.style != Plain {
			sign = f.convention + " " + sign
		}
		return declarator{before: f.resultPrefix() + "(" + sign, after: ")" + f.parameters + f.result.after, pointer: true}
	}
	targetQualifiers, member := p.memberQualifiers()
	if member {
		sign = p.typeName() + "::" + sign
	}
	target := p.typeOf(targetQualifiers)
	before := spaced(target.before) + spaced(strings.TrimSpace(unaligned))
	if target.array {
		return declarator{before: before + "(" + sign, after: ")" + target.after, pointer: true}
	}
	return declarator{before: before + sign, after: target.after, pointer: true}
}

func (p *parser) signature(hasThis bool) (s signature) {
	var qualifiers, reference string
	if hasThis {
		restrict, unaligned := p.pointerQualifiers()
		if p.take("G") {
			reference = " &"
		} else if p.take("H") {
			reference = " &&"
		}
		qualifiers = p.qualifiers() + restrict + unaligned
	}
	if s.convention = p.pick(&conventions); !p.take("@") {
		s.result = p.resultType()
	}
	s.parameters = "(" + p.parameterList() + ")" + qualifiers
	if p.take("_E") {
		s.parameters += " noexcept"
	} else {
		p.expect("Z")
	}
	s.parameters += reference
	return s
}

func (p *parser) parameterList() string {
	if p.take("X") {
		if p.style == Plain {
			return ""
		}
		return "void"
	}
	var list []string
	for p.more() {
		if p.take("Z") {
			list = append(list, "...")
			break
		}
		list = append(list, p.counted(p.parameter()))
	}
	return strings.Join(list, ", ")
}

func (p *parser) parameter() string {
	if isDigit(p.peek()) {
		if i := int(p.next() - '0'); i < len(p.parameters) {
			return p.parameters[i]
		}
		p.fail()
	}
	left := len(p.rest)
	text := p.typeOf("").String()
	// A type of one letter is not worth a digit.
	if left-len(p.rest) > 1 && len(p.parameters) < 10 {
		p.parameters = append(p.parameters, text)
	}
	return text
}

var ownQualifiers = [128]string{'B': " volatile", 'Q': " const", 'R': " volatile", 'S': " const volatile"}

var tags = [128]string{'T': "union ", 'U': "struct ", 'V': "class ", 'W': "enum "}

var basicTypes = [128]string{
	'C': "signed char", 'D': "char", 'E': "unsigned char", 'F': "short", 'G': "unsigned short", 'H': "int",
	'I': "unsigned int", 'J': "long", 'K': "unsigned long", 'M': "float", 'N': "double", 'O': "long double", 'X': "void",
}

var newerTypes = [128]string{
	'J': "__int64", 'K': "unsigned __int64", 'L': "__int128", 'M': "unsigned __int128", 'N': "bool",
	'P': "auto", 'Q': "char8_t", 'S': "char16_t", 'T': "decltype(auto)", 'U': "char32_t", 'W': "wchar_t",
}

var conventions = [128]string{
	'A': "__cdecl", 'B': "__cdecl", 'C': "__pascal", 'D': "__pascal", 'E': "__thiscall", 'F': "__thiscall",
	'G': "__stdcall", 'H': "__stdcall", 'I': "__fastcall", 'J': "__fastcall", 'M': "__clrcall", 'N': "__clrcall",
	'O': "__eabi", 'P': "__eabi", 'Q': "__vectorcall", 'w': "__regcall",
}
