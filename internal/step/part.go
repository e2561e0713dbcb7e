package step

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
)

// maxNesting bounds the way down into a type, which damaged debug info can make endless.
const maxNesting = 24

// part is a variable, or a member or element of one, under the name that its source would use.
type part struct {
	// name is the pointer's if arrow is set.
	name string
	// arrow is what stands between that pointer and a member.
	arrow string
	start uint64
	// Type is nil if it is not known.
	*debuginfo.Type
}

func (p part) String() string {
	if p.arrow != "" {
		return "*" + p.name
	}
	return p.name
}

// closed is String, fit to have something appended.
func (p part) closed() string {
	if name := p.String(); strings.HasPrefix(name, "*") {
		return "(" + name + ")"
	}
	return p.name
}

func (p part) end() uint64 { return p.start + p.Size }

// pointee returns the object that holds an address, of those that a pointer with some value leads to.
// indexed says that the program has added to the pointer.
func (p part) pointee(pointer, address uint64, indexed bool) (part, bool) {
	const longestArray = 1 << 28
	if p.name == "" || p.Kind != debuginfo.Pointer && p.Kind != debuginfo.Reference {
		return part{}, false
	}
	t := p.Element()
	size, offset := int64(t.Size), int64(address-pointer)
	if size <= 0 || t.Kind == debuginfo.Function || offset%size != 0 && offset < 0 {
		return part{}, false
	}
	isRust := strings.HasPrefix(p.Name, "&") || strings.HasPrefix(p.Name, "*")
	switch index := offset / size; {
	case p.Kind == debuginfo.Reference:
		return part{name: p.String(), start: pointer, Type: t}, index == 0
	case index == 0 && isRust:
		return part{p.closed(), ".", pointer, t}, true
	case index == 0 && (!indexed || t.Kind == debuginfo.Struct):
		return part{p.closed(), "->", pointer, t}, true
	default:
		// A fixed offset past the end of a struct is into a larger one that it was cast to.
		isElement := (indexed || t.Kind != debuginfo.Struct) && max(index, -index) < longestArray
		return part{name: fmt.Sprintf("%s[%d]", p.closed(), index), start: pointer + uint64(index*size), Type: t}, isElement
	}
}

// inner returns the element or member that holds an address. Nothing says which member of a union is meant.
func (p part) inner(address uint64) (part, bool) {
	switch {
	case p.Kind == debuginfo.Array && p.Element().Size > 0:
		t := p.Element()
		index := (address - p.start) / t.Size
		return part{name: fmt.Sprintf("%s[%d]", p.closed(), index), start: p.start + index*t.Size, Type: t}, true
	case p.Kind != debuginfo.Struct || p.Layout == nil:
		return part{}, false
	}
	// An empty base class shares its place with what follows it.
	for _, m := range slices.Backward(p.Layout().Members) {
		switch start := p.start + m.Offset; {
		case m.Bits > 0 || m.Location != nil || address-start >= m.Type.Size:
		case m.Name == "":
			return part{p.name, p.arrow, start, m.Type}, true
		case p.arrow != "":
			return part{name: p.name + p.arrow + memberName(m.Name), start: start, Type: m.Type}, true
		default:
			return part{name: p.name + "." + memberName(m.Name), start: start, Type: m.Type}, true
		}
	}
	return part{}, false
}

// memberName turns the __0 of a Rust tuple into 0.
func memberName(name string) string {
	if number, ok := strings.CutPrefix(name, "__"); ok && number != "" && strings.Trim(number, "0123456789") == "" {
		return number
	}
	return name
}

// around returns the parts that hold an address, from this one inwards.
func (p part) around(address uint64) (parts []part) {
	for ok := true; ok && len(parts) < maxNesting; p, ok = p.inner(address) {
		parts = append(parts, p)
	}
	return parts
}

// startingAt returns the largest part that starts at an address and is not past an end.
func (p part) startingAt(address, end uint64) (part, bool) {
	for _, inner := range p.around(address) {
		if inner.start == address && inner.end() <= end {
			return inner, true
		}
	}
	return part{}, false
}

// stretch names some bytes of the part. The result has a type only if they are exactly one object.
func (p part) stretch(start, size uint64) part {
	end, parts := start+size, p.around(start)
	for _, inner := range slices.Backward(parts) {
		if inner.start == start && inner.Size == size {
			return inner
		}
	}
	if first, ok := p.startingAt(start, end); ok {
		for _, last := range p.around(end - 1) {
			if last.start > start && last.end() == end && (p.Size == 0 || end <= p.end()) {
				return part{name: first.String() + " to " + last.String()}
			}
		}
	}
	for _, inner := range slices.Backward(parts) {
		if end <= inner.end() || inner.Size == 0 {
			return part{name: "a part of " + inner.String()}
		}
	}
	return part{}
}
