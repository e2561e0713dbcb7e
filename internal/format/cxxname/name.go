package cxxname

import "strings"

func (d *demangler) encoding() ref {
	name, qualifiers := d.name()
	if d.rest == "" || d.peek() == 'E' {
		if qualifiers != "" {
			return d.decline()
		}
		return name
	}
	var result ref
	if last := d.nodes[d.template(name)]; last.kind == kindTemplate {
		switch d.nodes[d.lastPart(last.a)].kind {
		case kindConversion:
			return d.decline()
		case kindStructor:
		default:
			result = d.typ()
		}
	}
	return d.add(kindEncoding, name, d.add(kindFunction, result, d.parameters(), qualifiers), "")
}

// template returns the arguments that end a function's name, with the name before them, or 0.
func (d *demangler) template(name ref) ref {
	for d.nodes[name].kind == kindNested {
		name = d.nodes[name].b
	}
	if d.nodes[name].kind != kindTemplate {
		return 0
	}
	return name
}

// lastPart returns the last element of a qualified name, without its arguments and tags.
func (d *demangler) lastPart(name ref) ref {
	for {
		switch n := &d.nodes[name]; n.kind {
		case kindNested:
			name = n.b
		case kindTemplate, kindTagged:
			name = n.a
		default:
			return name
		}
	}
}

func (d *demangler) parameters() ref {
	if d.rest == "v" || strings.HasPrefix(d.rest, "vE") {
		d.rest = d.rest[1:]
		return 0
	}
	if list := d.list((*demangler).typ); list != 0 {
		return list
	}
	return d.decline()
}

// name also returns the qualifiers of a method.
func (d *demangler) name() (name ref, qualifiers string) {
	defer func() { d.depth-- }()
	switch {
	case !d.enter():
		return 0, ""
	case d.eat("N"):
		return d.nested()
	case d.eat("Z"):
		return d.local()
	case d.eat("St"):
		name = d.add(kindNested, d.text("std"), d.unqualified(0), "")
	case d.eat("S"):
		return d.withArguments(d.substitution()), ""
	default:
		name = d.unqualified(0)
	}
	if d.peek() == 'I' {
		name = d.withArguments(d.remember(name))
	}
	return name, ""
}

func (d *demangler) nested() (name ref, qualifiers string) {
	qualifiers = d.qualifiers()
	if d.eat("R") {
		qualifiers += " &"
	} else if d.eat("O") {
		qualifiers += " &&"
	}
	for !d.declined && !d.eat("E") {
		switch c := d.peek(); {
		case name == 0 && d.eat("St"):
			name = d.text("std")
			continue
		case name == 0 && d.eat("S"):
			name = d.substitution()
			continue
		case name == 0 && d.eat("T"):
			name = d.add(kindParameter, d.index(10), 0, "")
		case name == 0:
			name = d.unqualified(0)
		case c == 'I':
			name = d.withArguments(name)
		default:
			name = d.add(kindNested, name, d.unqualified(name), "")
		}
		if d.peek() != 'E' {
			d.remember(name)
		}
	}
	if name == 0 {
		d.decline()
	}
	return name, qualifiers
}

// local reads the name of something inside a function, which is shown without its result.
func (d *demangler) local() (ref, string) {
	function := d.encoding()
	if n := d.nodes[function]; n.kind == kindEncoding {
		d.nodes[n.b].a = 0
	}
	d.expect("E")
	if c := d.peek(); c == 's' || c == 'd' {
		return d.decline(), ""
	}
	entity, qualifiers := d.name()
	d.skipDiscriminator()
	return d.add(kindNested, function, entity, ""), qualifiers
}

func (d *demangler) skipDiscriminator() {
	if d.eat("_") && len(d.digits()) != 1 {
		d.decline()
	}
}

func (d *demangler) identifier() string {
	size := d.number(10)
	if size <= 0 || size > len(d.rest) {
		d.decline()
		return ""
	}
	text := d.rest[:size]
	if d.rest = d.rest[size:]; strings.HasPrefix(text, "_GLOBAL__N") {
		return "(anonymous namespace)"
	}
	return text
}

func (d *demangler) unqualified(scope ref) (name ref) {
	switch c := d.peek(); {
	case isDigit(c):
		name = d.text(d.identifier())
	case d.eat("L"):
		name = d.text(d.identifier())
		d.skipDiscriminator()
	case (c == 'C' || c == 'D') && len(d.rest) > 1 && '0' <= d.rest[1] && d.rest[1] <= '5':
		class := d.lastPart(scope)
		if class == 0 || d.nodes[class].kind != kindText {
			return d.decline()
		}
		name, d.rest = d.add(kindStructor, class, 0, "~"[:c-'C']), d.rest[2:]
	case d.eat("CI1"), d.eat("CI2"):
		// GNU names an inherited constructor after the base class.
		name = d.add(kindStructor, d.lastPart(d.typ()), 0, "")
	case d.eat("Ul"):
		list := d.parameters()
		d.expect("E")
		name = d.add(kindLambda, list, d.index(10)+1, "")
	case d.eat("cv"):
		name = d.add(kindConversion, d.typ(), 0, "")
	default:
		name = d.operator()
	}
	for d.eat("B") {
		name = d.add(kindTagged, name, 0, d.identifier())
	}
	return name
}

// operators holds each operator's code, its text, and a comma.
const operators = ",nw new,na new[],dl delete,da delete[],ps+,ng-,ad&,de*,co~,pl+,mi-,ml*,dv/,rm%,an&,or|,eo^,aS=,pL+=,mI-=,mL*=," +
	"dV/=,rM%=,aN&=,oR|=,eO^=,ls<<,rs>>,lS<<=,rS>>=,eq==,ne!=,lt<,gt>,le<=,ge>=,ss<=>,nt!,aa&&,oo||,pp++,mm--,pm->*,pt->,cl(),ix[],"

func (d *demangler) operator() ref {
	if len(d.rest) < 2 {
		return d.decline()
	}
	_, text, ok := strings.Cut(operators, ","+d.rest[:2])
	if !ok {
		return d.decline()
	}
	text, _, _ = strings.Cut(text, ",")
	d.rest = d.rest[2:]
	return d.text("operator" + text)
}

var standardNames = [128]string{'a': "allocator", 'b': "basic_string", 's': "string", 'i': "istream", 'o': "ostream", 'd': "iostream"}

// substitution reads what follows an S.
func (d *demangler) substitution() ref {
	if c := d.peek(); c < 'a' || c > 'z' {
		if i := d.index(36); int(i) < len(d.substitutions) {
			return d.substitutions[i]
		}
		return d.decline()
	}
	name := standardNames[d.peek()]
	short := d.peek() != 'a' && d.peek() != 'b'
	d.rest = d.rest[1:]
	// The constructors of std::string and the streams spell the class out.
	if c := d.peek(); name == "" || c == 'B' || short && (c == 'C' || c == 'D') {
		return d.decline()
	}
	return d.add(kindNested, d.text("std"), d.text(name), "")
}
