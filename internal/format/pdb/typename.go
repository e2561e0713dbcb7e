package pdb

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// maxTypeName bounds a name that is put together from others.
const maxTypeName = 16 << 10

// declarator is a type as C writes it: what comes before a variable's name, and what after.
type declarator struct{ before, after string }

func (d declarator) String() string {
	if d.after == "" {
		return d.before
	}
	return spaced(d.before) + d.after
}

// spaced readies the start of a declaration for the next word.
func spaced(before string) string {
	if strings.HasSuffix(before, "*") || strings.HasSuffix(before, "&") {
		return before
	}
	return before + " "
}

// speller writes types: as the source would declare them or, within a function's name,
// as the demangler does ("char const*"), so that a PDB and DWARF give the same name.
type speller struct {
	*File
	demangled bool
}

// TypeName returns a type as the source would declare it.
func (f *File) TypeName(index TypeIndex) string { return speller{f, false}.declare(index, 0).String() }

func (f speller) declare(index TypeIndex, depth int) declarator {
	key := uint64(index)
	if f.demangled {
		key |= 1 << 32
	}
	if cached, ok := f.typeNames.Load(key); ok {
		return cached.(declarator)
	}
	d := declarator{before: "..."}
	if depth < maxTypeDepth {
		if whole := f.compose(index, depth+1); len(whole.before)+len(whole.after) <= maxTypeName {
			d = whole
		}
	}
	f.typeNames.Store(key, d)
	return d
}

func (f speller) compose(index TypeIndex, depth int) declarator {
	kind, c := f.types.record(index)
	switch kind {
	case 0:
		t := builtIn(index)
		if t.Kind == Pointer {
			return f.pointerTo(f.declare(t.Element, depth), "*")
		}
		return declarator{before: cmp.Or(t.Tag, "...")}
	case leafModifier:
		d := f.declare(TypeIndex(c.U32()), depth)
		qualifiers := [4]string{"", "const ", "volatile ", "const volatile "}[c.U16()&3]
		if f.demangled {
			return declarator{strings.TrimSpace(d.before + " " + qualifiers), d.after}
		}
		if strings.HasSuffix(d.before, "*") {
			return declarator{d.before + strings.TrimSpace(qualifiers), d.after}
		}
		return declarator{qualifiers + d.before, d.after}
	case leafPointer:
		return f.pointerTo(f.declare(TypeIndex(c.U32()), depth), f.pointerSign(&c, depth))
	case leafArray:
		t := f.Type(index)
		d := f.declare(t.Element, depth)
		return declarator{d.before, "[" + strconv.FormatUint(t.Size/max(f.Type(t.Element).Size, 1), 10) + "]" + d.after}
	case leafProcedure, leafMemberFunction:
		d := f.declare(TypeIndex(c.U32()), depth)
		return declarator{d.before, f.parameters(index, depth) + d.after}
	}
	return declarator{before: cmp.Or(string(readTagged(kind, c).name), "...")}
}

func (f speller) pointerSign(c *cursor.Cursor, depth int) string {
	const constant = 1 << 10
	sign, attributes := "*", c.U32()
	switch attributes >> 5 & 7 {
	case modeReference:
		return "&"
	case modeRValue:
		return "&&"
	case modeDataMember, modeMethod:
		sign = f.declare(TypeIndex(c.U32()), depth).before + "::*"
	}
	switch {
	case attributes&constant == 0:
		return sign
	case f.demangled:
		return sign + " const"
	}
	return sign + "const"
}

func (f speller) pointerTo(target declarator, sign string) declarator {
	if target.after != "" && target.after[0] != ')' {
		return declarator{spaced(target.before) + "(" + sign, ")" + target.after}
	}
	if f.demangled && !strings.Contains(sign, "::") {
		return declarator{target.before + sign, target.after}
	}
	return declarator{spaced(target.before) + sign, target.after}
}

// signature returns the types of a function's arguments and of its this pointer, if it is a function.
func (f *File) signature(index TypeIndex) (arguments cursor.Cursor, this TypeIndex, ok bool) {
	kind, c := f.types.record(index)
	if kind == leafMemberFunction {
		c.Skip(8)
		this = TypeIndex(c.U32())
	} else {
		c.Skip(4)
	}
	c.Skip(4)
	listKind, list := f.types.record(TypeIndex(c.U32()))
	return list.Sub(4 * uint64(list.U32())), this, listKind == leafArguments && (kind == leafProcedure || kind == leafMemberFunction)
}

// parameterList returns what follows a C++ function's name, such as "(int, char*) const".
func (f *File) parameterList(index TypeIndex) string { return speller{f, true}.parameters(index, 0) }

func (f speller) parameters(index TypeIndex, depth int) string {
	arguments, this, ok := f.signature(index)
	if !ok {
		return ""
	}
	list := []byte{'('}
	for arguments.Left() > 0 && len(list) <= maxTypeName {
		if len(list) > 1 {
			list = append(list, ", "...)
		}
		list = append(list, f.declare(TypeIndex(arguments.U32()), depth).String()...)
	}
	if this != 0 {
		kind, object := f.types.record(f.Type(this).Element)
		if object.Skip(4); kind == leafModifier && object.U16()&1 != 0 {
			return string(list) + ") const"
		}
	}
	return string(list) + ")"
}

// functionID returns the qualified name and the type of a function in the ID stream.
func (f *File) functionID(id TypeIndex) (string, TypeIndex) {
	kind, c := f.ids.record(id)
	owner, signature, name := TypeIndex(c.U32()), TypeIndex(c.U32()), string(c.CString())
	switch {
	case kind == leafMethodID:
		return f.TypeName(owner) + "::" + name, signature
	case kind != leafFunctionID:
		return "", 0
	case owner != 0:
		return nameAnonymous(f.stringID(owner)) + "::" + name, signature
	}
	return name, signature
}

// nameAnonymous replaces what MSVC calls an anonymous namespace in a scope, such as ?A0x1f2e3d4c.
func nameAnonymous(scope string) string {
	parts := strings.Split(scope, "::")
	for i, part := range parts {
		if strings.HasPrefix(part, "?A") {
			parts[i] = "`anonymous namespace'"
		}
	}
	return strings.Join(parts, "::")
}

// stringID returns a string in the ID stream. A long one starts with a list of others.
func (f *File) stringID(id TypeIndex) string {
	var text []byte
	_, c := f.ids.record(id)
	if kind, list := f.ids.record(TypeIndex(c.U32())); kind == leafSubstrings {
		for parts := list.Sub(4 * uint64(list.U32())); parts.Left() > 0 && len(text) <= maxTypeName; {
			_, part := f.ids.record(TypeIndex(parts.U32()))
			part.Skip(4)
			text = append(text, part.CString()...)
		}
	}
	return string(append(text, c.CString()...))
}
