package values

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/value"
)

// The bounds of one value. A struct beyond them is shown as elided.
const (
	maxObject = 64
	maxDepth  = 4
	maxSteps  = 48
	// maxEnumerators bounds the names of an enum, beyond which it is shown as a number.
	maxEnumerators = 1024
)

const elided = "{...}"

// object is a value, or a part of one, as the runtime will find it.
type object struct {
	*debuginfo.Type
	spans  []span
	offset uint64
	depth  int
}

func (o object) member(m debuginfo.Member) object {
	return object{m.Type, o.spans, o.offset + m.Offset, o.depth + 1}
}

// describer writes the steps that record one value, and returns the parts that show what they record.
// A method that returns no parts has written no steps.
type describer struct {
	arch  *cpu.Arch
	rust  bool
	steps []step
	// scratch is how much of the runtime's holds objects that are being read.
	scratch uint64
}

type parts = []tracefile.Part

func literal(text string) parts { return parts{{Text: text}} }

// read adds a step that reads some bits of an object, if they are all in one place.
func (d *describer) read(do op, o object, firstBit, bits uint64) bool {
	start, shift := o.offset+firstBit/8, firstBit%8
	for _, s := range o.spans {
		if start >= s.offset && start+(shift+bits+7)/8 <= s.offset+s.size && bits > 0 && shift+bits <= 64 {
			d.steps = append(d.steps, step{Op: do, Space: s.space, Offset: uint16(s.at + start - s.offset), Shift: uint8(shift), Bits: uint8(bits)})
			return true
		}
	}
	return false
}

// describe returns no parts if nothing of the object is known.
func (d *describer) describe(o object) parts {
	start := len(d.steps)
	var found parts
	switch o.Kind {
	case debuginfo.Pointer, debuginfo.Reference:
		found = d.pointer(o)
	case debuginfo.Struct:
		found = d.class(o)
	case debuginfo.Array:
		found = d.array(o)
	case debuginfo.Complex:
		found = d.complex(o)
	case debuginfo.Union, debuginfo.Opaque, debuginfo.Function:
		found = literal(elided)
	default:
		found = d.scalar(o, 0, 8*o.Size)
	}
	if found == nil || len(d.steps) > maxSteps {
		d.steps = d.steps[:start]
		if found != nil {
			return literal(elided)
		}
	}
	return found
}

var scalarForms = map[debuginfo.Kind]tracefile.Form{
	debuginfo.Integer: tracefile.Integer, debuginfo.Bool: tracefile.Bool, debuginfo.Char: tracefile.Character,
	debuginfo.Float: tracefile.Float, debuginfo.Enum: tracefile.Enum,
}

func isScalar(t *debuginfo.Type) bool { return scalarForms[t.Kind] != 0 && t.Size > 0 && t.Size <= 16 }

func (d *describer) scalar(o object, firstBit, bits uint64) parts {
	if o.Size == 0 && d.rust {
		return literal("()")
	}
	part := tracefile.Part{Form: scalarForms[o.Kind], Signed: o.Signed}
	switch {
	case !isScalar(o.Type) || bits > 128:
		return nil
	case classOf(o.Type, d.arch) == cpu.Extended:
		bits = 80
	case o.Kind == debuginfo.Float && o.Size == 2:
		part.Text = o.Tag
	case o.Kind == debuginfo.Enum && o.Layout != nil && len(o.Layout().Enumerators) <= maxEnumerators:
		for _, e := range o.Layout().Enumerators {
			part.Cases = append(part.Cases, tracefile.Case{Number: e.Value, Parts: literal(shortEnumerator(e.Name))})
		}
	}
	if d.rust && isOneBit(o.Type) {
		bits, part.Signed = 1, false
	}
	if part.Bits = uint8(bits); !d.read(opNumber, o, firstBit, min(bits, 64)) || bits > 64 && !d.read(opNumber, o, firstBit+64, bits-64) {
		return nil
	}
	return parts{part}
}

// shortEnumerator keeps only the scope next to the name, and not that if it is a template, whose arguments may fill a screen.
func shortEnumerator(name string) string {
	scopes := strings.Split(name, "::")
	if scopes = scopes[max(len(scopes)-2, 0):]; strings.ContainsAny(scopes[0], ">)") {
		scopes = scopes[1:]
	}
	return strings.Join(scopes, "::")
}

func (d *describer) complex(o object) parts {
	half := &debuginfo.Type{Kind: debuginfo.Float, Size: o.Size / 2, Tag: o.Tag}
	if classOf(o.Type, d.arch) == cpu.Extended {
		half.Tag = "long double"
	}
	re, im := d.describe(o.member(debuginfo.Member{Type: half})), d.describe(o.member(debuginfo.Member{Type: half, Offset: half.Size}))
	if re == nil || im == nil {
		return nil
	}
	return slices.Concat(re, literal(" + "), im, literal("i"))
}

func (d *describer) pointer(o object) parts {
	target, form := o.Element(), tracefile.Pointer
	isReference := o.Kind == debuginfo.Reference || d.rust && strings.HasPrefix(o.Tag, "&")
	switch {
	case d.rust && o.depth > 0 && mayBeFunctionItem(o.Type):
		return literal(elided)
	case strings.Contains(target.Name, "volatile"): // To read a device's register may change it.
	case isReference && (isScalar(target) || value.StringLayoutOf(target, word).Kind != value.NoString) && o.depth < maxDepth:
		if !d.read(opLoad, o, 0, 64) {
			return nil
		}
		return d.behind(target, o.depth)
	case target.Kind == debuginfo.Char && target.Size == 1 && target.Tag == "char":
		form = tracefile.CString
	case target.Kind == debuginfo.Char && target.Size == 1:
		form = tracefile.MaybeCString
	}
	if !d.read(opNumber, o, 0, 64) {
		return nil
	}
	if form != tracefile.Pointer {
		d.steps = append(d.steps, step{Op: opCString, Operand: maxString + 1})
	} else if o.Kind == debuginfo.Reference {
		return parts{{Text: "@"}, {Form: form}}
	}
	return parts{{Form: form}}
}

// behind describes the object at the address that the last step loaded.
func (d *describer) behind(t *debuginfo.Type, depth int) parts {
	size := value.StringLayoutOf(t, word).Size
	if size == 0 {
		t = t.Complete()
		size = t.Size
	}
	if size == 0 || size > maxObject || d.scratch+size > scratchSize {
		return literal(elided)
	}
	fetch, at := len(d.steps), d.scratch
	d.steps, d.scratch = append(d.steps, step{Op: opFetch, Space: inScratch, Offset: uint16(at), Operand: size}), at+size
	inner := d.describe(object{Type: t, spans: []span{{size: size, space: inScratch, at: at}}, depth: depth})
	if d.scratch = at; len(d.steps) == fetch+1 {
		d.steps = d.steps[:fetch]
		return inner
	}
	d.steps[fetch].Skip = uint16(len(d.steps) - fetch - 1)
	return parts{{Form: tracefile.Behind, Cases: []tracefile.Case{{Parts: inner}}}}
}

func (d *describer) counted(o object, layout value.StringLayout) parts {
	if !d.read(opLoad, o, 8*layout.Pointer, 64) || !d.read(opNumber, o, 8*layout.Length, 64) {
		return nil
	}
	d.steps = append(d.steps, step{Op: opString, Operand: maxString})
	return parts{{Form: tracefile.String}}
}

// llvmString has a first bit that says whether it is long. If not, seven bits of length and the characters follow.
func (d *describer) llvmString(o object, layout value.StringLayout) parts {
	if !d.read(opNumber, o, 0, 1) {
		return nil
	}
	return d.choose([]tracefile.Case{{Number: 1}, {Default: true}}, func(i int) parts {
		if i == 0 {
			return d.counted(o, layout)
		}
		if !d.read(opAddress, o, 8, 8) || !d.read(opNumber, o, 1, 7) {
			return nil
		}
		d.steps = append(d.steps, step{Op: opString, Operand: layout.Size - 1})
		return parts{{Form: tracefile.String}}
	})
}

// choose fills in some cases, of which the runtime records the first that fits the number that it has just recorded.
func (d *describer) choose(cases []tracefile.Case, describe func(int) parts) parts {
	var ends []int
	for i := range cases {
		test := len(d.steps)
		if !cases[i].Default {
			d.steps = append(d.steps, step{Op: opSkipUnless, Operand: cases[i].Number})
		}
		if cases[i].Parts = describe(i); cases[i].Parts == nil {
			return nil
		}
		ends, d.steps = append(ends, len(d.steps)), append(d.steps, step{Op: opSkip})
		if !cases[i].Default {
			d.steps[test].Skip = uint16(len(d.steps) - test - 1)
		}
	}
	for _, end := range ends {
		d.steps[end].Skip = uint16(len(d.steps) - end - 1)
	}
	return parts{{Form: tracefile.Choice, Cases: cases}}
}

func (d *describer) class(o object) parts {
	switch layout := value.StringLayoutOf(o.Type, word); layout.Kind {
	case value.CountedString:
		return d.counted(o, layout)
	case value.LLVMString:
		return d.llvmString(o, layout)
	}
	if o.Type = o.Complete(); o.Layout == nil || o.Size > maxObject || o.depth >= maxDepth {
		return literal(elided)
	}
	switch family := value.Family(o.Type); {
	case len(o.Layout().Variants) > 0:
		return d.variants(o)
	case family == "alloc::Vec<", family == "&[":
		return d.length(o, map[string]string{"alloc::Vec<": "Vec", "&[": "slice"}[family])
	case family == "std::optional<":
		return d.optional(o)
	case isLibrarys(family) && !slices.Contains([]string{"std::pair<", "std::array<", "core::Range<"}, family):
		return d.wrapped(o)
	}
	return d.members(o)
}

// isLibrarys reports whether a type is a standard library's, whose fields would mean little.
func isLibrarys(family string) bool {
	namespace, _, qualified := strings.Cut(family, "::")
	return qualified && slices.Contains([]string{"std", "core", "alloc", "__gnu_cxx"}, namespace) || family == "&dyn"
}

func (d *describer) length(o object, title string) parts {
	for _, m := range o.Layout().Members {
		if m.Name == "len" || m.Name == "length" {
			if length := d.describe(o.member(m)); length != nil {
				return append(literal(title+" of length "), length...)
			}
		}
	}
	return nil
}

func (d *describer) optional(o object) parts {
	engaged, hasFlag := value.MemberNamed(o.Type, "_M_engaged", "__engaged_")
	held, hasValue := value.MemberNamed(o.Type, "_M_value", "__val_")
	if !hasFlag || !hasValue {
		return literal(elided)
	}
	if !d.read(opNumber, o.member(engaged), 0, 8) {
		return nil
	}
	return d.choose([]tracefile.Case{{Number: 0}, {Number: 1}}, func(i int) parts {
		if i == 0 {
			return literal("std::nullopt")
		}
		return d.describe(o.member(held))
	})
}

// wrapped describes a library's type by the one number or pointer that fills it, as one does an iterator or a unique_ptr.
func (d *describer) wrapped(o object) parts {
	for range maxRustDepth {
		fields := slices.DeleteFunc(fieldsOf(o.Type), func(m debuginfo.Member) bool { return m.Type.Size != o.Size })
		if len(fields) != 1 || o.Kind != debuginfo.Struct {
			break
		}
		o.Type = fields[0].Type
	}
	switch {
	case o.Kind == debuginfo.Pointer && d.read(opNumber, o, 0, 64):
		return parts{{Form: tracefile.Pointer}}
	case o.Kind == debuginfo.Pointer:
		return nil
	case isScalar(o.Type):
		return d.describe(o)
	}
	return literal(elided)
}

func isEmpty(t *debuginfo.Type) bool {
	return t.Kind == debuginfo.Struct && t.Size <= 1 && t.Layout != nil && len(t.Layout().Members)+len(t.Layout().Variants) == 0
}

func (d *describer) members(o object) parts {
	members := slices.DeleteFunc(slices.Clone(o.Layout().Members), func(m debuginfo.Member) bool { return m.Base && isEmpty(m.Type) })
	if len(members) > 0 && members[0].Name == "__0" {
		return d.list("(", o, members, false, ")")
	}
	return d.list("{", o, members, true, "}")
}

func (d *describer) array(o object) parts {
	if o.Count == 0 || o.Count > 8 || o.depth >= maxDepth {
		return literal(elided)
	}
	elements := make([]debuginfo.Member, o.Count)
	for i := range elements {
		elements[i] = debuginfo.Member{Type: o.Element(), Offset: uint64(i) * o.Element().Size}
	}
	return d.list("{", o, elements, false, "}")
}

func (d *describer) list(opening string, o object, members []debuginfo.Member, named bool, closing string) parts {
	if len(members) > maxSteps {
		return literal(elided)
	}
	all, anyKnown := literal(opening), len(members) == 0
	for i, m := range members {
		if i > 0 {
			all = append(all, literal(", ")...)
		}
		if named && m.Name != "" {
			all = append(all, literal(m.Name+" = ")...)
		}
		var own parts
		switch {
		case m.Location != nil:
			own = literal(elided)
		case m.Bits > 0:
			own = d.scalar(o.member(m), m.BitOffset, min(m.Bits, 64))
		default:
			own = d.describe(o.member(m))
		}
		if anyKnown = anyKnown || own != nil; own == nil {
			own = literal(string(value.OptimizedOut))
		}
		all = append(all, own...)
	}
	if !anyKnown {
		return nil
	}
	return append(all, literal(closing)...)
}

// variants describes one of Rust's enums.
func (d *describer) variants(o object) parts {
	variants, tag := slices.Clone(o.Layout().Variants), o.Layout().Discriminant
	describe := func(i int) parts {
		payload := o.member(variants[i].Member)
		if payload.Layout == nil || len(payload.Layout().Members) == 0 {
			return literal(variants[i].Name)
		}
		fields := d.members(payload)
		if fields == nil {
			fields = literal("(" + string(value.OptimizedOut) + ")")
		} else if fields[0].Text != "(" {
			fields = append(literal(" "), fields...)
		}
		return append(literal(variants[i].Name), fields...)
	}
	if tag == nil && len(variants) == 1 {
		return describe(0)
	}
	if tag == nil || len(variants) > maxSteps || tag.Type.Size > word {
		return literal(elided)
	}
	slices.SortStableFunc(variants, func(a, b debuginfo.Variant) int { return cmp.Compare(rank(a.Default), rank(b.Default)) })
	bits, cases := 8*tag.Type.Size, make([]tracefile.Case, len(variants))
	for i, v := range variants {
		cases[i] = tracefile.Case{Number: v.Value & (1<<bits - 1), Default: v.Default}
	}
	// A tag that can only be 0 or 1 travels as a bool does.
	if !slices.ContainsFunc(cases, func(c tracefile.Case) bool { return c.Default || c.Number > 1 }) {
		bits = 1
	}
	if !d.read(opNumber, o.member(*tag), 0, bits) {
		return nil
	}
	return d.choose(cases, describe)
}

func rank(last bool) int {
	if last {
		return 1
	}
	return 0
}
