package explain

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/snapshot"
)

func (p *printer) array(o object, depth int) {
	first := o.part(0, o.Element())
	count, ok := p.length(o.Type)
	switch {
	case !ok && o.Bound != nil:
		p.write(string(optimizedOut))
	case !ok:
		p.write(elided)
	case first.Kind == debuginfo.Char && (!isByte(first.Type) || p.readsAsText(first, count)):
		p.text(first, count, true)
	default:
		p.elements(first, count, depth)
	}
}

// isByte reports whether a character type is one that programs also use for small numbers.
func isByte(t *debuginfo.Type) bool { return t.Tag == "unsigned char" || t.Tag == "signed char" }

// readsAsText reports whether some bytes are printable, and followed only by NULs.
func (p *printer) readsAsText(first object, count uint64) bool {
	data, _ := first.bytes(p.snap, min(count, maxCharacters))
	return isText(bytes.TrimRight(data, "\x00"))
}

// length returns the number of an array's elements.
func (r *Reader) length(t *debuginfo.Type) (uint64, bool) {
	if t.Bound == nil {
		return t.Count, t.Count > 0
	}
	bound := t.Bound(r.frame.Offset())
	variable := debuginfo.Variable{Type: &debuginfo.Type{Size: bound.Size}, Location: bound.Location}
	count, absent := r.object(&variable).word(r.snap)
	if bound.Last {
		count = r.snap.Arch.Wrap(count + 1)
	}
	return count, absent == present && bound.Size > 0
}

// size returns that of a type, also of an array of variable length.
func (r *Reader) size(t *debuginfo.Type) uint64 {
	scale := uint64(1)
	for depth := 0; t.Kind == debuginfo.Array && t.Size == 0 && depth < maxDepth; depth++ {
		count, ok := r.length(t)
		if !ok {
			return 0
		}
		scale, t = scale*count, t.Element()
	}
	if t.Size == 0 && strings.HasPrefix(t.Tag, "std::__cxx11::basic_string<") {
		// clang leaves its description to libstdc++: a pointer, a length and 16 bytes.
		return scale * (2*uint64(r.snap.Arch.PointerSize) + 16)
	}
	return scale * t.Complete().Size
}

func (p *printer) elements(first object, count uint64, depth int) {
	stride := p.size(first.Type)
	if stride == 0 && count > 0 {
		p.write(elided)
		return
	}
	if first.Kind == debuginfo.Char && isByte(first.Type) {
		first.Type = &debuginfo.Type{Kind: debuginfo.Integer, Size: 1, Signed: first.Signed}
	}
	p.write("{")
	for i, shown := uint64(0), 0; i < count; shown++ {
		if i > 0 {
			p.write(", ")
		}
		if shown == maxElements || p.spent() {
			p.write("...")
			break
		}
		element := first.part(i*stride, first.Type)
		p.value(element, depth+1)
		run := p.repeats(element, stride, count-i)
		if run >= minRepeats {
			p.out = fmt.Appendf(p.out, " <repeats %d times>", run)
			i += run - 1
		}
		if _, absent := element.bytes(p.snap, 1); absent == unreadable {
			shown = maxElements - 1
		}
		i++
	}
	p.write("}")
}

// repeats counts the elements that equal the first, within a bounded stretch of memory.
func (p *printer) repeats(first object, stride, count uint64) uint64 {
	const maxStretch = 64 << 10
	if !first.inMemory() || count < minRepeats || stride > maxStretch {
		return 1
	}
	data := snapshot.Read(p.snap, first.address, int(min(count, maxStretch/stride)*stride))
	run := uint64(1)
	for (run+1)*stride <= uint64(len(data)) && bytes.Equal(data[:stride], data[run*stride:][:stride]) {
		run++
	}
	return run
}
