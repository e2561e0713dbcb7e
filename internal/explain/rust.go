package explain

import (
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
)

var narrow = debuginfo.Type{Kind: debuginfo.Char, Size: 1}

// rustLibrary writes a string, slice or Vec as its contents, and reports whether the object is one.
func (p *printer) rustLibrary(o object, depth int) bool {
	switch name := o.Tag; {
	case name == "&str" || name == "&mut str":
		return p.rustSlice(o, "data_ptr", "length", &narrow, depth)
	case name == "alloc::string::String":
		return p.rustSlice(o, "ptr", "len", &narrow, depth)
	case strings.HasPrefix(name, "&[") || strings.HasPrefix(name, "&mut ["):
		return p.rustSlice(o, "data_ptr", "length", nil, depth)
	case strings.HasPrefix(name, "alloc::vec::Vec<") && o.Layout != nil && len(o.Layout().Parameters) > 0:
		return p.rustSlice(o, "ptr", "len", o.Layout().Parameters[0], depth)
	}
	return false
}

func (p *printer) rustSlice(o object, data, length string, element *debuginfo.Type, depth int) bool {
	pointer, ok := p.field(o, data, 0)
	count, found := p.field(o, length, 0)
	// A Vec's pointer is wrapped in Unique and NonNull.
	for i := 0; ok && pointer.Kind == debuginfo.Struct && i < maxDepth; i++ {
		pointer, ok = p.field(pointer, "pointer", 0)
	}
	if !ok || !found || pointer.Kind != debuginfo.Pointer {
		return false
	}
	if element == nil {
		element = pointer.Element()
	}
	p.counted(pointer, count, element, depth)
	return true
}

// variant writes the case that a Rust enum holds, as Some(3) or Point {x = 1}.
func (p *printer) variant(o object, layout *debuginfo.Layout, depth int) {
	chosen, absent := p.choose(o, layout)
	if chosen == nil {
		p.write(string(absent))
		return
	}
	p.write(chosen.Name)
	payload := p.member(o, chosen.Member)
	if payload.Layout == nil || len(payload.Layout().Members) == 0 {
		return
	}
	if !isTuple(payload.Layout()) {
		p.write(" ")
	}
	p.value(payload, depth+1)
}

func (p *printer) choose(o object, layout *debuginfo.Layout) (*debuginfo.Variant, absence) {
	if layout.Discriminant == nil {
		return &layout.Variants[0], present
	}
	discriminant := p.member(o, *layout.Discriminant)
	value, absent := discriminant.word(p.snap)
	if absent != present {
		return nil, absent
	}
	var fallback *debuginfo.Variant
	for i := range layout.Variants {
		if v := &layout.Variants[i]; v.Default {
			fallback = v
		} else if (v.Value^value)<<(64-8*min(discriminant.Size, 8)) == 0 {
			return v, present
		}
	}
	return fallback, invalid
}

// isTuple reports whether a Rust type's fields are only numbered.
func isTuple(layout *debuginfo.Layout) bool {
	return len(layout.Members) > 0 && layout.Members[0].Name == "__0"
}
