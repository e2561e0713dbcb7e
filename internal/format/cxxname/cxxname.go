// Package cxxname demangles the common C++ names quickly, in the words of GNU's
// tools. See the Itanium C++ ABI, section 5.1, "External Names".
//
// A general demangler builds and copies trees, which takes half of the time of
// symbolizing a large C++ program. This one allocates only its result, and
// declines whatever is rare, such as expressions, for the general one to do.
package cxxname

import (
	"strings"
	"sync"
)

// Limits past which a name is declined.
const (
	maxDepth  = 200
	maxSteps  = 200_000
	maxOutput = 128 << 10
)

type kind uint8

// The kinds of node, and what each keeps in a, b and text.
const (
	kindText          kind = iota // text
	kindNested                    // a::b
	kindTemplate                  // a<b>, b being a list
	kindList                      // a, then the list b
	kindPack                      // the list a
	kindExpansion                 // a, for each member of the pack in it
	kindParameter                 // template argument number a
	kindStructor                  // text, which is "" or "~", and the class's name a
	kindConversion                // operator a
	kindTagged                    // a[abi:text]
	kindLambda                    // the parameter list a, and the number b
	kindLiteral                   // text, of the type a
	kindEncoding                  // the name a, and the function type b
	kindFunction                  // the result a, the parameter list b, and the qualifiers in text
	kindQualified                 // a, then text
	kindPointer                   // a, then text, which is "*", "&" or "&&"
	kindArray                     // a [text]
	kindMemberPointer             // b a::*
)

// ref is the index of a node. 0 is none.
type ref int32

type node struct {
	kind kind
	a, b ref
	text string
}

// demangler is the scratch space for one name.
type demangler struct {
	rest          string
	nodes         []node
	substitutions []ref
	declined      bool
	depth, steps  int

	out       []byte
	templates *scope
	// packIndex is the member that an expansion has reached.
	packIndex int
	inLambda  bool
	// trimmed is where a comma was taken back, after an empty pack.
	trimmed int
}

var demanglers = sync.Pool{New: func() any { return new(demangler) }}

// Demangle returns a name as C++ writes it, unless it is not mangled or is declined.
func Demangle(name string) (string, bool) {
	rest, ok := strings.CutPrefix(name, "_Z")
	if !ok {
		return "", false
	}
	d, _ := demanglers.Get().(*demangler)
	defer demanglers.Put(d)
	*d = demangler{rest: rest, nodes: append(d.nodes[:0], node{}), substitutions: d.substitutions[:0], out: d.out[:0], packIndex: -1}
	root := d.encoding()
	if d.declined || d.rest != "" {
		return "", false
	}
	if d.print(root); d.declined {
		return "", false
	}
	return string(d.out), true
}

func (d *demangler) decline() ref {
	d.declined, d.rest = true, ""
	return 0
}

// enter counts a level of recursion, and reports whether to go on. The caller takes it off depth.
func (d *demangler) enter() bool {
	d.depth++
	if d.steps++; d.depth > maxDepth || d.steps > maxSteps || len(d.out) > maxOutput {
		d.decline()
	}
	return !d.declined
}

func (d *demangler) add(k kind, a, b ref, text string) ref {
	d.nodes = append(d.nodes, node{k, a, b, text})
	return ref(len(d.nodes) - 1)
}

func (d *demangler) text(text string) ref { return d.add(kindText, 0, 0, text) }

// remember makes a node one that a later S_ can stand for.
func (d *demangler) remember(r ref) ref {
	d.substitutions = append(d.substitutions, r)
	return r
}

func (d *demangler) peek() byte {
	if d.rest == "" {
		return 0
	}
	return d.rest[0]
}

func (d *demangler) eat(prefix string) (found bool) {
	d.rest, found = strings.CutPrefix(d.rest, prefix)
	return found
}

func (d *demangler) expect(prefix string) {
	if !d.eat(prefix) {
		d.decline()
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func (d *demangler) digits() string {
	n := 0
	for n < len(d.rest) && isDigit(d.rest[n]) {
		n++
	}
	digits := d.rest[:n]
	d.rest = d.rest[n:]
	return digits
}

// number reads digits in a base up to 36. It returns -1 if there are none.
func (d *demangler) number(base int) int {
	n := -1
	for ; n < 1<<20; d.rest = d.rest[1:] {
		digit := int(d.peek() - '0')
		if c := d.peek(); 'A' <= c && c <= 'Z' {
			digit = int(c-'A') + 10
		} else if !isDigit(c) {
			break
		}
		if digit >= base {
			break
		}
		n = max(n, 0)*base + digit
	}
	return n
}

// index reads _ as 0, and a number and _ as one more than the number.
func (d *demangler) index(base int) ref {
	n := d.number(base)
	d.expect("_")
	return ref(n + 1)
}

// list reads items up to an E, which it leaves, or the end.
func (d *demangler) list(item func(*demangler) ref) (first ref) {
	for last := ref(0); d.rest != "" && d.rest[0] != 'E'; {
		cell := d.add(kindList, item(d), 0, "")
		if last == 0 {
			first = cell
		} else {
			d.nodes[last].b = cell
		}
		last = cell
	}
	return first
}
