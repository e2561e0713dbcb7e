// Package rustname demangles Rust's names, in the words of GNU's tools. See the
// chapter "Symbol Mangling" of the rustc book, and Rust RFC 2603 for v0.
//
// The general demangler drops the leading underscore of a legacy name's parts. In v0,
// it reads the "00" of a closure in a closure as one number, and loses what follows.
package rustname

import (
	"strconv"
	"strings"
)

// Limits past which a name is declined.
const (
	maxDepth  = 200
	maxSteps  = 200_000
	maxOutput = 128 << 10
)

// demangler prints as it reads.
type demangler struct {
	name            string
	pos             int
	out             []byte
	quiet, declined bool
	depth, steps    int
	// lifetimes counts those that the enclosing for<> have bound.
	lifetimes int
}

// Demangle returns a name as Rust writes it, without hashes, unless it is not mangled or is declined.
func Demangle(name string) (string, bool) {
	if path, ok := strings.CutPrefix(name, "_ZN"); ok && strings.Contains(path, "17h") {
		return legacy(path)
	}
	name, ok := strings.CutPrefix(name, "_R")
	if !ok {
		return "", false
	}
	name, _, _ = strings.Cut(name, ".")
	d := demangler{name: name}
	if d.path(true); d.pos < len(d.name) {
		// The crate that instantiated it.
		d.silently(func() { d.path(false) })
	}
	return string(d.out), !d.declined && d.pos == len(d.name)
}

// enter counts a level of recursion, and reports whether to go on. The caller defers leave.
func (d *demangler) enter() bool {
	d.depth, d.steps = d.depth+1, d.steps+1
	d.declined = d.declined || d.depth > maxDepth || d.steps > maxSteps || len(d.out) > maxOutput
	return !d.declined
}

func (d *demangler) leave() { d.depth-- }

func (d *demangler) write(texts ...string) {
	for _, text := range texts {
		if !d.quiet {
			d.out = append(d.out, text...)
		}
	}
}

func (d *demangler) silently(read func()) {
	was := d.quiet
	d.quiet = true
	read()
	d.quiet = was
}

func (d *demangler) next() byte {
	if d.pos >= len(d.name) {
		d.declined = true
		return 0
	}
	d.pos++
	return d.name[d.pos-1]
}

func (d *demangler) eat(c byte) bool {
	found := d.pos < len(d.name) && d.name[d.pos] == c
	if found {
		d.pos++
	}
	return found
}

// number reads _ as 0, and digits in base 62 and _ as one more than their value.
func (d *demangler) number() (n uint64) {
	if d.eat('_') {
		return 0
	}
	for !d.declined && !d.eat('_') {
		digit := strings.IndexByte("0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", d.next())
		n, d.declined = n*62+uint64(digit), digit < 0
	}
	return n + 1
}

// tagged reads a number that a letter introduces, as one more than it is, or nothing as 0.
func (d *demangler) tagged(letter byte) uint64 {
	if d.eat(letter) {
		return d.number() + 1
	}
	return 0
}

func (d *demangler) identifier() string {
	encoded := d.eat('u')
	start := d.pos
	if !d.eat('0') {
		d.pos = len(d.name) - len(strings.TrimLeft(d.name[start:], "0123456789"))
	}
	size, err := strconv.Atoi(d.name[start:d.pos])
	if d.eat('_'); err != nil || size > len(d.name)-d.pos {
		d.declined = true
		return ""
	}
	d.pos += size
	name := d.name[d.pos-size : d.pos]
	if encoded {
		decoded, ok := fromPunycode(name)
		name, d.declined = decoded, d.declined || !ok
	}
	return name
}

// list reads items up to an E, and returns how many there were.
func (d *demangler) list(separator string, item func()) (count int) {
	for ; !d.declined && !d.eat('E'); count++ {
		if count > 0 {
			d.write(separator)
		}
		item()
	}
	return count
}

// again reads something earlier in the name once more.
func (d *demangler) again(read func()) {
	here := d.pos
	target := d.number()
	if d.declined = d.declined || target >= uint64(here); !d.declined && !d.quiet {
		after := d.pos
		d.pos = int(target)
		read()
		d.pos = after
	}
}

// path prints ::<> around the arguments of a value, and <> around those of a type.
func (d *demangler) path(value bool) {
	defer d.leave()
	if !d.enter() {
		return
	}
	switch kind := d.next(); kind {
	case 'C':
		d.tagged('s')
		d.write(d.identifier())
	case 'N':
		d.nested(value)
	case 'M', 'X', 'Y':
		d.implementation(kind)
	case 'I':
		if d.path(value); value {
			d.write("::")
		}
		d.write("<")
		d.list(", ", d.argument)
		d.write(">")
	case 'B':
		d.again(func() { d.path(value) })
	default:
		d.declined = true
	}
}

func (d *demangler) nested(value bool) {
	namespace := d.next()
	d.path(value)
	ordinal, name := d.tagged('s'), d.identifier()
	if namespace >= 'a' {
		if name != "" {
			d.write("::", name)
		}
		return
	}
	what := string(rune(namespace))
	switch namespace {
	case 'C':
		what = "closure"
	case 'S':
		what = "shim"
	}
	if d.write("::{", what); name != "" {
		d.write(":", name)
	}
	d.write("#", strconv.FormatUint(ordinal, 10), "}")
}

func (d *demangler) implementation(kind byte) {
	if kind != 'Y' {
		d.tagged('s')
		d.silently(func() { d.path(false) })
	}
	d.write("<")
	if d.typ(); kind != 'M' {
		d.write(" as ")
		d.path(false)
	}
	d.write(">")
}
