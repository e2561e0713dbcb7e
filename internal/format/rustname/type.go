package rustname

import (
	"math/big"
	"strconv"
	"strings"
)

// maxDigits is how many a u128 has in hexadecimal.
const maxDigits = 32

var basicTypes = [256]string{
	'a': "i8", 'b': "bool", 'c': "char", 'd': "f64", 'e': "str", 'f': "f32", 'h': "u8", 'i': "isize", 'j': "usize", 'l': "i32", 'm': "u32",
	'n': "i128", 'o': "u128", 'p': "_", 's': "i16", 't': "u16", 'u': "()", 'v': "...", 'x': "i64", 'y': "u64", 'z': "!",
}

func (d *demangler) argument() {
	switch {
	case d.eat('L'):
		d.lifetime(d.number())
	case d.eat('K'):
		d.constant()
	default:
		d.typ()
	}
}

// lifetime prints a lifetime by its index, which counts back from the last that was bound. 0 is an erased one.
func (d *demangler) lifetime(index uint64) {
	switch letter := uint64(d.lifetimes) - index; {
	case index == 0:
		d.write("'_")
	case letter < 26:
		d.write("'", string(rune('a'+letter)))
	default:
		d.declined = true
	}
}

func (d *demangler) constant() {
	defer d.leave()
	if !d.enter() {
		return
	}
	switch kind := d.next(); kind {
	case 'B':
		d.again(d.constant)
	case 'p':
		d.write("_")
	default:
		d.literal(kind)
	}
}

func (d *demangler) literal(kind byte) {
	if d.eat('n') {
		d.write("-")
	}
	digits, _, ended := strings.Cut(d.name[d.pos:], "_")
	value, ok := new(big.Int).SetString(digits[:min(len(digits), maxDigits)], 16)
	switch {
	case !ended || !ok || len(digits) > maxDigits || !strings.ContainsRune("abchijlmnostxy", rune(kind)):
		d.declined = true
		return
	case kind == 'b':
		d.write(strconv.FormatBool(value.Sign() != 0))
	case kind == 'c':
		d.write(strconv.QuoteRune(rune(value.Int64())))
	default:
		d.write(value.String())
	}
	d.pos += len(digits) + 1
}

func (d *demangler) typ() {
	defer d.leave()
	kind := d.next()
	if !d.enter() {
		return
	}
	switch kind {
	case 'R', 'Q':
		d.reference(kind == 'Q')
	case 'P':
		d.write("*const ")
		d.typ()
	case 'O':
		d.write("*mut ")
		d.typ()
	case 'A', 'S':
		d.write("[")
		if d.typ(); kind == 'A' {
			d.write("; ")
			d.constant()
		}
		d.write("]")
	case 'T':
		if d.write("("); d.list(", ", d.typ) == 1 {
			d.write(",")
		}
		d.write(")")
	case 'F':
		d.bound(d.function)
	case 'D':
		d.object()
	case 'B':
		d.again(d.typ)
	default:
		if d.write(basicTypes[kind]); basicTypes[kind] == "" {
			d.pos--
			d.path(false)
		}
	}
}

func (d *demangler) reference(mutable bool) {
	d.write("&")
	if index := d.tagged('L'); index > 1 {
		d.lifetime(index - 1)
		d.write(" ")
	}
	if mutable {
		d.write("mut ")
	}
	d.typ()
}

// bound reads something that may bind lifetimes of its own.
func (d *demangler) bound(read func()) {
	was, count := d.lifetimes, d.tagged('G')
	for separator := "for<"; count > 0 && !d.declined; separator, count = ", ", count-1 {
		d.write(separator)
		d.lifetimes++
		d.lifetime(1)
	}
	if d.lifetimes > was {
		d.write("> ")
	}
	read()
	d.lifetimes = was
}

func (d *demangler) function() {
	if d.eat('U') {
		d.write("unsafe ")
	}
	if d.eat('K') {
		abi := "C"
		if !d.eat('C') {
			abi = strings.ReplaceAll(d.identifier(), "_", "-")
		}
		d.write(`extern "`, abi, `" `)
	}
	d.write("fn(")
	d.list(", ", d.typ)
	if d.write(")"); !d.eat('u') {
		d.write(" -> ")
		d.typ()
	}
}

func (d *demangler) object() {
	d.write("dyn ")
	d.bound(func() { d.list(" + ", d.trait) })
	if index := d.tagged('L'); index > 1 {
		d.write(" + ")
		d.lifetime(index - 1)
	}
}

// trait prints its associated types inside the brackets of its arguments.
func (d *demangler) trait() {
	for d.path(false); !d.declined && d.eat('p'); d.write(">") {
		if last := len(d.out) - 1; !d.quiet && last >= 0 && d.out[last] == '>' {
			d.out = append(d.out[:last], ", "...)
		} else {
			d.write("<")
		}
		d.write(d.identifier(), " = ")
		d.typ()
	}
}
