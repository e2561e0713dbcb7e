package values

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/value"
)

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
