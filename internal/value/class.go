package value

import (
	"iter"

	"github.com/backtrail/backtrail/internal/debuginfo"
)

func (v Value) openClass() Node {
	// A string needs no definition, which saves searching for it.
	if node, ok := v.openByPrinter(); ok {
		return node
	}
	if full := v.Complete(); full != v.Type {
		v.Type = full
		if node, ok := v.openByPrinter(); ok {
			return node
		}
	}
	switch {
	case v.Layout == nil:
		return leaf(Incomplete)
	case len(v.Layout().Variants) > 0:
		return v.openVariant()
	case isTuple(v.Type):
		return Node{Shape: Tuple, children: v.Members()}
	}
	return Node{Shape: Record, children: v.Members()}
}

// Members yields the fields and base classes that a class declares, whatever its printer makes of them.
// It leaves out the bases that have no fields, as allocators and tags have none.
func (v Value) Members() iter.Seq[Child] {
	return func(yield func(Child) bool) {
		for _, m := range membersOf(v.Type) {
			if (!m.Base || !isEmpty(m.Type)) && !yield(Child{Value: v.Member(m), Name: m.Name, Base: m.Base}) {
				return
			}
		}
	}
}

func membersOf(t *debuginfo.Type) []debuginfo.Member {
	if t.Layout == nil {
		return nil
	}
	return t.Layout().Members
}

func isEmpty(t *debuginfo.Type) bool { return t.Size <= 1 && t.Layout != nil && len(membersOf(t)) == 0 }

// isTuple reports whether a Rust type's fields are only numbered.
func isTuple(t *debuginfo.Type) bool {
	members := membersOf(t)
	return len(members) > 0 && members[0].Name == "__0"
}

// openVariant gives the case that a Rust enum holds.
func (v Value) openVariant() Node {
	chosen, absent := v.chooseVariant()
	if chosen == nil {
		return leaf(absent)
	}
	if len(membersOf(chosen.Type)) == 0 {
		return leaf(chosen.Name)
	}
	return parent(Variant, chosen.Name, v.Member(chosen.Member))
}

func (v Value) chooseVariant() (*debuginfo.Variant, Absence) {
	layout := v.Layout()
	if layout.Discriminant == nil {
		return &layout.Variants[0], Present
	}
	discriminant := v.Member(*layout.Discriminant)
	number, absent := discriminant.Uint()
	if absent != Present {
		return nil, absent
	}
	var fallback *debuginfo.Variant
	for i := range layout.Variants {
		if variant := &layout.Variants[i]; variant.Default {
			fallback = variant
		} else if (variant.Value^number)<<(64-8*min(discriminant.Size, 8)) == 0 {
			return variant, Present
		}
	}
	return fallback, Invalid
}
