package value

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/system"
)

// maxSearched bounds the members that are looked at to find one. The libraries' containers need under a hundred.
const maxSearched = 2000

var opaque = &debuginfo.Type{}

// object is a value that a printer is reading. Its failures stick, so a printer reads on and checks nothing:
// its node is dropped if a member was missing or absent.
type object struct {
	Value
	// title is the type's name without its arguments, such as "std::map" or "HashMap".
	title string
	// unknown means that the layout is not the printer's.
	unknown bool
	absent  Absence
}

// require declines the object unless something holds of its type. It reports whether all is well so far.
func (o *object) require(holds bool) bool {
	o.unknown = o.unknown || !holds
	return !o.unknown && o.absent == Present
}

// member returns the one that has any of some names.
func (o *object) member(names ...string) Value { return o.within(o.Value, names...) }

// within is member, for a part of the object or for what it points at.
func (o *object) within(v Value, names ...string) Value {
	found, ok := v.find(names...)
	if o.require(ok); !ok {
		return v.frame.absent(opaque, UnknownType)
	}
	return found
}

// field returns where a member is in one of the container's nodes.
func (o *object) field(node *debuginfo.Type, names ...string) debuginfo.Member {
	m, ok := memberNamed(node, names...)
	o.require(ok)
	return m
}

// number reads an integer or a pointer or, from a class that wraps one, its first word.
func (o *object) number(v Value) uint64 {
	if !isScalar(v.Type) {
		v = v.Part(0, &debuginfo.Type{Kind: debuginfo.Integer, Size: v.frame.word()})
	}
	n, absent := v.Uint()
	o.absent = cmp.Or(o.absent, absent)
	return n
}

func (o *object) read(names ...string) uint64 { return o.number(o.member(names...)) }

// readOr is for a word that serves only as a check, since an optimizer that takes a container apart may drop it.
func (o *object) readOr(otherwise uint64, names ...string) uint64 {
	member, ok := o.find(names...)
	if n, absent := member.Part(0, unsigned(o.frame.word())).Uint(); ok && absent == Present {
		return n
	}
	return otherwise
}

// wordsAt reads pointer-sized words from the start of a value.
func (o *object) wordsAt(v Value, count uint64) []uint64 {
	words := make([]uint64, count)
	for i := range count {
		words[i] = o.number(v.Part(i*v.frame.word(), opaque))
	}
	return words
}

// pointee returns the type that a pointer leads to.
func (o *object) pointee(pointer *debuginfo.Type) *debuginfo.Type {
	if o.require(pointer.Kind == debuginfo.Pointer); pointer.Kind != debuginfo.Pointer {
		return opaque
	}
	return pointer.Element()
}

// target returns what a pointer leads to, even if it is null.
func (o *object) target(pointer Value) Value {
	return o.frame.At(o.number(pointer), o.pointee(pointer.Type))
}

// parameter returns one of a template's type arguments.
func (o *object) parameter(template *debuginfo.Type, i int) *debuginfo.Type {
	t := o.frame.parameterOf(template, i)
	o.require(t != nil)
	return cmp.Or(t, opaque)
}

// sizeOf is the size of an element, without which it cannot be reached by its number. It is never zero.
func (o *object) sizeOf(element *debuginfo.Type) uint64 {
	size := o.frame.SizeOf(element)
	o.require(size > 0)
	return max(size, 1)
}

func (p *Process) word() uint64 { return uint64(p.arch.PointerSize) }

func (p *Process) longSize() uint64 {
	if p.snap.System == system.Windows {
		return 4
	}
	return p.word()
}

// find returns the member that has one of some names: in the class, or else within its bases
// and members. That spares a printer the wrappers, which each release of a library changes.
func (v Value) find(names ...string) (Value, bool) {
	m, ok := memberNamed(v.Type, names...)
	return v.Member(m), ok
}

func memberNamed(t *debuginfo.Type, names ...string) (debuginfo.Member, bool) {
	return nearestMember(t, func(m debuginfo.Member) bool { return slices.Contains(names, m.Name) })
}

// nearestMember searches a class level by level, since a comparator or an element deep within
// a container may hold another of its kind. The offset that it returns counts from the class.
func nearestMember(t *debuginfo.Type, matches func(debuginfo.Member) bool) (debuginfo.Member, bool) {
	queue := []debuginfo.Member{{Type: t}}
	for i := 0; i < len(queue) && len(queue) < maxSearched; i++ {
		outer := queue[i].Type.Complete()
		if outer.Layout == nil {
			continue
		}
		members := slices.Clip(outer.Layout().Members)
		for _, variant := range outer.Layout().Variants {
			members = append(members, variant.Member)
		}
		for _, m := range members {
			if m.Offset += queue[i].Offset; m.Location != nil {
				continue
			}
			if matches(m) {
				return m, true
			}
			queue = append(queue, m)
		}
	}
	return debuginfo.Member{Type: opaque}, false
}
