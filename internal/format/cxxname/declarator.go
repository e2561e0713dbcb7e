package cxxname

import "strconv"

// scope holds the template arguments of a function that is being printed.
type scope struct {
	arguments ref
	outer     *scope
}

// modifier is a pointer, reference or qualifier that waits for the type it applies to. outer is the next one out.
type modifier struct {
	node  *node
	outer *modifier
}

func (m *modifier) isReference() bool {
	return m != nil && m.node.kind == kindPointer && m.node.text != "*"
}

func (m *modifier) isQualifier() bool { return m != nil && m.node.kind == kindQualified }

// printType prints a type with its modifiers, and reports whether they went inside it, as in void (*)(int).
func (d *demangler) printType(r ref, outer *modifier) (inside bool) {
	switch n := &d.nodes[r]; {
	case !d.enter():
	case n.kind == kindParameter:
		inside = d.printParameter(n, outer)
	case n.kind == kindPointer && outer.isReference() && n.text != "*":
		// A reference to a reference is one, and an rvalue one only if both are.
		if n.text == "&" {
			outer = &modifier{n, outer.outer}
		}
		inside = d.printType(n.a, outer)
	case n.kind == kindQualified && outer.isQualifier():
		if n.text != outer.node.text {
			d.decline()
		}
		inside = d.printType(n.a, outer)
	case n.kind == kindPointer, n.kind == kindQualified:
		inside = d.printType(n.a, &modifier{n, outer})
	case n.kind == kindMemberPointer:
		inside = d.printType(n.b, &modifier{n, outer})
	case n.kind == kindFunction:
		inside = true
		d.printFunction(n, outer)
	case n.kind == kindArray:
		inside = true
		d.printArray(n, outer)
	default:
		d.print(r)
		d.printModifiers(outer)
	}
	d.depth--
	return inside
}

// printParameter prints the argument, in the scope that the argument was written in.
func (d *demangler) printParameter(n *node, outer *modifier) bool {
	if d.inLambda {
		d.write("auto:" + strconv.Itoa(int(n.a)+1))
		d.printModifiers(outer)
		return false
	}
	argument, was := d.lookUp(n), d.templates
	if d.nodes[argument].kind == kindPack {
		argument = d.item(d.nodes[argument].a, d.packIndex)
	}
	for m := outer; m != nil; m = m.outer {
		if m.node.kind == kindMemberPointer {
			d.decline()
		}
	}
	if d.declined {
		return false
	}
	d.templates = was.outer
	inside := d.printType(argument, outer)
	d.templates = was
	return inside
}

func (d *demangler) printModifiers(m *modifier) {
	for ; m != nil; m = m.outer {
		if m.node.kind != kindMemberPointer {
			d.write(m.node.text)
			continue
		}
		if !d.endsIn('(') {
			d.write(" ")
		}
		d.print(m.node.a)
		d.write("::*")
	}
}

func (d *demangler) printFunction(n *node, outer *modifier) {
	if d.printResult(n.a); outer.isQualifier() {
		d.decline()
	}
	if outer != nil {
		d.write("(")
		d.printModifiers(outer)
		d.write(")")
	}
	d.printParameters(n)
}

func (d *demangler) printArray(n *node, outer *modifier) {
	// An array's qualifier is that of its elements.
	var qualifier *modifier
	if outer.isQualifier() {
		qualifier, outer = &modifier{node: outer.node}, outer.outer
	}
	if d.printType(n.a, qualifier) {
		d.decline()
	}
	if outer != nil {
		d.write(" (")
		d.printModifiers(outer)
		d.write(")")
	}
	d.write(" [" + n.text + "]")
}
