package values

import (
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
