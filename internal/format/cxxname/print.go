package cxxname

import "strconv"

func (d *demangler) write(text string) { d.out = append(d.out, text...) }

func (d *demangler) endsIn(c byte) bool {
	// GNU's demangler still sees the space of a comma that it took back.
	return len(d.out) > 0 && d.out[len(d.out)-1] == c && d.trimmed != len(d.out)
}

func (d *demangler) print(r ref) {
	if d.enter() && r != 0 {
		d.printNode(r, &d.nodes[r])
	}
	d.depth--
}

func (d *demangler) printNode(r ref, n *node) {
	switch n.kind {
	case kindText:
		d.write(n.text)
	case kindNested:
		d.print(n.a)
		d.write("::")
		d.print(n.b)
	case kindTemplate:
		d.printTemplate(n)
	case kindPack:
		d.printList(n.a)
	case kindExpansion:
		d.printExpansion(n.a)
	case kindStructor:
		d.write(n.text)
		d.print(n.a)
	case kindConversion:
		d.write("operator ")
		d.print(n.a)
	case kindTagged:
		d.print(n.a)
		d.write("[abi:" + n.text + "]")
	case kindLambda:
		d.printLambda(n)
	case kindLiteral:
		d.printLiteral(n)
	case kindEncoding:
		d.printEncoding(n.a, &d.nodes[n.b])
	default:
		d.printType(r, nil)
	}
}

// printList takes back the commas before any empty packs at the end.
func (d *demangler) printList(list ref) {
	keep := len(d.out)
	for cell := list; cell != 0; cell = d.nodes[cell].b {
		if cell != list {
			d.write(", ")
		}
		start := len(d.out)
		if d.print(d.nodes[cell].a); len(d.out) > start {
			keep = len(d.out)
		}
	}
	if keep < len(d.out) {
		d.out, d.trimmed = d.out[:keep], keep
	}
}

func (d *demangler) printTemplate(n *node) {
	if d.print(n.a); d.endsIn('<') {
		d.write(" ")
	}
	d.write("<")
	if d.printList(n.b); d.endsIn('>') {
		d.write(" ")
	}
	d.write(">")
}

func (d *demangler) printLambda(n *node) {
	was := d.inLambda
	d.write("{lambda(")
	d.inLambda = true
	d.printList(n.a)
	d.inLambda = was
	d.write(")#" + strconv.Itoa(int(n.b)) + "}")
}

var literalSuffixes = map[string]string{
	"int": "", "unsigned int": "u", "long": "l", "unsigned long": "ul", "long long": "ll", "unsigned long long": "ull",
}

func (d *demangler) printLiteral(n *node) {
	t := &d.nodes[n.a]
	switch suffix, plain := literalSuffixes[t.text]; {
	case t.kind == kindText && plain:
		d.write(n.text + suffix)
	case t.text == "bool" && n.text == "0":
		d.write("false")
	case t.text == "bool" && n.text == "1":
		d.write("true")
	default:
		d.write("(")
		d.print(n.a)
		d.write(")" + n.text)
	}
}

// printEncoding prints a function. Its own template arguments hold in its type, but not in its name.
func (d *demangler) printEncoding(name ref, function *node) {
	outer, inner := d.templates, d.templates
	if template := d.template(name); template != 0 {
		inner = &scope{d.nodes[template].b, outer}
	}
	if d.templates = inner; function.a != 0 {
		d.printResult(function.a)
	}
	d.templates = outer
	d.print(name)
	d.templates = inner
	d.printParameters(function)
	d.templates = outer
}

func (d *demangler) printParameters(function *node) {
	d.write("(")
	d.printList(function.b)
	d.write(")")
	d.write(function.text)
}

// printResult declines a pointer to a function or an array, which would have to go around the name.
func (d *demangler) printResult(t ref) {
	if d.printType(t, nil) {
		d.decline()
	}
	d.write(" ")
}

func (d *demangler) printExpansion(pattern ref) {
	pack := d.findPack(pattern)
	if pack == 0 || d.inLambda {
		d.decline()
		return
	}
	was := d.packIndex
	for i, cell := 0, d.nodes[pack].a; cell != 0; i, cell = i+1, d.nodes[cell].b {
		if d.packIndex = i; i > 0 {
			d.write(", ")
		}
		d.print(pattern)
	}
	d.packIndex = was
}

// findPack returns the first pack that a pattern's parameters stand for.
func (d *demangler) findPack(r ref) (pack ref) {
	switch n := &d.nodes[r]; {
	case !d.enter(), r == 0, n.kind == kindExpansion, n.kind == kindLambda:
	case n.kind == kindParameter:
		if argument := d.lookUp(n); d.nodes[argument].kind == kindPack {
			pack = argument
		}
	default:
		if pack = d.findPack(n.a); pack == 0 {
			pack = d.findPack(n.b)
		}
	}
	d.depth--
	return pack
}

func (d *demangler) lookUp(parameter *node) ref {
	if d.templates == nil {
		return d.decline()
	}
	return d.item(d.templates.arguments, int(parameter.a))
}

func (d *demangler) item(list ref, index int) ref {
	for ; index > 0 && list != 0; index, d.steps = index-1, d.steps+1 {
		list = d.nodes[list].b
	}
	if list == 0 || index < 0 {
		return d.decline()
	}
	return d.nodes[list].a
}
