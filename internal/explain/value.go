package explain

import (
	"unicode/utf8"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// The bounds of one value. What lies beyond them is shown as "...".
const (
	maxCharacters = 200
	maxElements   = 100
	maxDepth      = 6
	// maxValueText is where a value stops taking on more parts.
	maxValueText = 2000
	// maxParts bounds the work, also where parts add no text.
	maxParts = 20000
	// minRepeats is the shortest run of equal elements that is written once.
	minRepeats = 10
)

const (
	elided        = "{...}"
	notUnderstood = "<unknown type>"
)

// printer writes one value, with the memory that it owns or points at.
type printer struct {
	*Reader
	out   []byte
	parts int
}

// brief writes a scalar or a pointer, and never what memory holds beyond it.
func (r *Reader) brief(out []byte, o object) []byte {
	switch {
	case o.absent != present:
		return append(out, o.absent...)
	case !isScalar(o.Type):
		return append(out, elided...)
	}
	data, absent := o.bytes(r.snap, o.Size)
	if absent != present {
		return append(out, absent...)
	}
	return appendScalar(out, o.Type, data, r.snap.Arch)
}

func isScalar(t *debuginfo.Type) bool {
	switch t.Kind {
	case debuginfo.Opaque, debuginfo.Array, debuginfo.Struct, debuginfo.Union, debuginfo.Function:
		return false
	}
	return t.Size > 0 && t.Size <= maxScalar
}

// full returns a value with its contents.
func (r *Reader) full(o object) string {
	p := printer{Reader: r}
	p.value(o, 0)
	return string(p.out)
}

func (p *printer) write(text string) { p.out = append(p.out, text...) }

func (p *printer) spent() bool { return len(p.out) >= maxValueText || p.parts >= maxParts }

func (p *printer) value(o object, depth int) {
	p.parts++
	switch {
	case o.absent != present || depth > maxDepth:
		p.out = p.brief(p.out, o)
	case o.Kind == debuginfo.Array:
		p.array(o, depth)
	case o.Kind == debuginfo.Struct || o.Kind == debuginfo.Union:
		p.class(o, depth)
	case o.Kind == debuginfo.Pointer:
		p.pointer(o)
	case o.Kind == debuginfo.Reference:
		p.out = p.brief(p.out, o)
		if target, ok := p.follow(o); ok {
			p.write(": ")
			p.value(target, depth+1)
		}
	case isScalar(o.Type):
		p.out = p.brief(p.out, o)
	default:
		p.write(notUnderstood)
	}
}

// follow returns what a pointer or reference points at.
func (r *Reader) follow(o object) (object, bool) {
	address, absent := o.word(r.snap)
	if absent == synthetic && r.scope.Links != nil {
		piece := o.parts.implicit[o.address]
		if v, ok := r.scope.Links.Pointee(piece.Target); ok {
			return r.object(&v).part(uint64(piece.Offset), o.Element()), true
		}
	}
	return r.at(address, o.Element()), absent == present && address != 0
}

// at returns the object at an address that a pointer gave.
func (r *Reader) at(address uint64, t *debuginfo.Type) object {
	address = r.snap.Arch.Untag(address)
	if r.environment.holds(address) || t.Kind == debuginfo.Char && t.Size-1 < 4 && r.environment.mayHold(address, t.Size) {
		return object{Type: t, absent: inEnvironment}
	}
	return object{Type: t, address: address}
}

func (p *printer) pointer(o object) {
	p.out = p.brief(p.out, o)
	target, ok := p.follow(o)
	switch {
	case !ok:
	case target.Kind == debuginfo.Char:
		p.write(" ")
		p.text(target, maxCharacters+1, true)
	case target.Kind == debuginfo.Function && target.inMemory():
		if name := p.functionAt(target.address); name != "" {
			p.write(" <" + name + ">")
		}
	}
}

// text writes count characters or, if terminated is set, those before a NUL.
func (p *printer) text(first object, count uint64, terminated bool) {
	width := first.Size
	if width == 0 || width > 4 {
		p.write(notUnderstood)
		return
	}
	data, absent := first.bytes(p.snap, min(count, maxCharacters)*width)
	if absent == unreadable {
		data = snapshot.Read(p.snap, first.address, int(min(count, maxCharacters)*width))
	}
	if absent != present && uint64(len(data)) < width {
		p.write(string(absent))
		return
	}
	if first.inMemory() {
		data = data[:p.environment.before(first.address, len(data))]
	}
	p.write(`"`)
	read := uint64(0)
	for ; uint64(len(data)) >= width; read++ {
		c, size, wide := littleEndian(data[:width]), int(width), width > 1
		if c == 0 && terminated {
			count = read
			break
		}
		if r, n := utf8.DecodeRune(data); !wide && n > 1 {
			c, size, wide, read = uint64(r), n, true, read+uint64(n-1)
		}
		p.out, data = appendCharacter(p.out, c, wide, '"'), data[size:]
	}
	p.write(`"`)
	if read < count {
		p.write("...")
	}
}

func (p *printer) class(o object, depth int) {
	// A string needs no definition, which saves searching for it.
	if p.library(o, depth) {
		return
	}
	declared := o.Type
	if o.Type = declared.Complete(); o.Type == declared || !p.library(o, depth) {
		p.structure(o, depth)
	}
}

func (p *printer) structure(o object, depth int) {
	if o.Layout == nil {
		p.write("<incomplete type>")
		return
	}
	layout := o.Layout()
	if len(layout.Variants) > 0 {
		p.variant(o, layout, depth)
		return
	}
	brackets, tuple := "{}", isTuple(layout)
	if tuple {
		brackets = "()"
	}
	p.write(brackets[:1])
	opened := len(p.out)
	for _, m := range layout.Members {
		if p.parts++; m.Base && isEmpty(m.Type) {
			continue
		}
		if len(p.out) > opened {
			p.write(", ")
		}
		if p.spent() {
			p.write("...")
			break
		}
		if m.Base {
			p.write("<" + m.Type.Name + "> = ")
		} else if m.Name != "" && !tuple {
			p.write(m.Name + " = ")
		}
		p.value(p.member(o, m), depth+1)
	}
	p.write(brackets[1:])
}

// isEmpty reports whether a class has no fields, as allocators and tags have none.
func isEmpty(t *debuginfo.Type) bool {
	return t.Size <= 1 && t.Layout != nil && len(t.Layout().Members) == 0
}

func (r *Reader) member(o object, m debuginfo.Member) object {
	switch {
	case m.Bits > 0:
		return o.bitField(r.snap, m)
	case m.Location == nil:
		return o.part(m.Offset, m.Type)
	case !o.inMemory():
		return object{Type: m.Type, absent: optimizedOut}
	}
	address, err := dwarfexpr.Value(m.Location, &r.context, o.address)
	if err != nil {
		return object{Type: m.Type, absent: unreadable}
	}
	return r.at(address, m.Type)
}
