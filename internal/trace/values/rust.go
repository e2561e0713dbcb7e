package values

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/value"
)

// Rust's own convention is not specified. This is what rustc does, in the cases that have not changed since 1.61: it
// passes a scalar, or a pair of them, as that many of C's arguments; anything else of up to a word as an integer; and
// the rest by address.

// rustForm is how rustc holds a type.
type rustForm struct {
	// scalars has one or two, unless the type is empty or inMemory.
	scalars            []cpu.Scalar
	inMemory, doubtful bool
}

const maxRustDepth = 16

func formOf(t *debuginfo.Type, depth int) rustForm {
	switch {
	case t.Size == 0 && t.Definition == nil:
		return rustForm{}
	case t.Kind == debuginfo.Array, t.Size > 32:
		return rustForm{inMemory: true}
	case t.Kind == debuginfo.Float:
		return rustForm{scalars: []cpu.Scalar{{Size: t.Size, Class: cpu.Floating}}}
	case t.Kind != debuginfo.Struct && t.Kind != debuginfo.Union:
		return rustForm{scalars: []cpu.Scalar{{Size: t.Size}}, doubtful: t.Kind == debuginfo.Opaque || mayBeFunctionItem(t)}
	case t.Layout == nil || depth > maxRustDepth:
		return rustForm{doubtful: true}
	case len(t.Layout().Variants) > 0:
		return formOfEnum(t, depth)
	}
	fields := fieldsOf(t)
	if t.Kind == debuginfo.Union && len(fields) > 1 {
		return rustForm{doubtful: true}
	}
	return formOfFields(fields, t.Size, depth)
}

// mayBeFunctionItem is there since rustc describes a function's own type, which takes no room, as a pointer to it.
func mayBeFunctionItem(t *debuginfo.Type) bool {
	return t.Kind == debuginfo.Pointer && t.Element().Kind == debuginfo.Function
}

// isOneBit reports whether only the lowest bit of a type's register is set on purpose.
func isOneBit(t *debuginfo.Type) bool {
	return t.Kind == debuginfo.Bool || t.Kind == debuginfo.Enum && t.Layout != nil &&
		!slices.ContainsFunc(t.Layout().Enumerators, func(e debuginfo.Enumerator) bool { return e.Value > 1 })
}

// mayBeForC reports whether a type may be a small #[repr(C)] struct, which debug info does not say.
func mayBeForC(t *debuginfo.Type) bool {
	isOwn := !isLibrarys(value.Family(t)) && !strings.HasPrefix(t.Tag, "&") && !strings.HasPrefix(t.Tag, "(")
	return t.Kind == debuginfo.Struct && t.Size <= 4*word && t.Layout != nil && len(t.Layout().Variants) == 0 && isOwn
}

// isLoneFloat reports whether a struct is just a float. With #[repr(C)], even Rust passes that as an integer.
func isLoneFloat(t *debuginfo.Type) bool {
	scalars := formOf(t, 0).scalars
	return len(scalars) == 1 && scalars[0].Class == cpu.Floating
}

// fieldsOf returns those that take room, in the order of memory.
func fieldsOf(t *debuginfo.Type) []debuginfo.Member {
	if t.Layout == nil {
		return nil
	}
	fields := slices.DeleteFunc(slices.Clone(t.Layout().Members), func(m debuginfo.Member) bool { return m.Type.Size == 0 })
	slices.SortFunc(fields, func(a, b debuginfo.Member) int { return cmp.Compare(a.Offset, b.Offset) })
	return fields
}

func formOfFields(fields []debuginfo.Member, size uint64, depth int) rustForm {
	switch {
	case len(fields) == 1 && fields[0].Type.Size == size:
		return formOf(fields[0].Type, depth+1)
	case slices.ContainsFunc(fields, func(m debuginfo.Member) bool { return mayBeFunctionItem(m.Type) }):
		return rustForm{doubtful: true}
	case len(fields) != 2:
		return rustForm{inMemory: true}
	}
	first, second := formOf(fields[0].Type, depth+1), formOf(fields[1].Type, depth+1)
	if len(first.scalars) != 1 || len(second.scalars) != 1 {
		return rustForm{inMemory: true, doubtful: first.doubtful || second.doubtful}
	}
	second.scalars[0].Offset = fields[1].Offset
	return pairOf(first.scalars[0], second.scalars[0], size)
}

// pairOf takes two scalars for a pair if they lie as in a plain struct of the two.
func pairOf(first, second cpu.Scalar, size uint64) rustForm {
	if wider := max(first.Size, second.Size); first.Offset != 0 || second.Offset != wider || size != 2*wider {
		return rustForm{inMemory: true}
	}
	return rustForm{scalars: []cpu.Scalar{first, second}}
}

func formOfEnum(t *debuginfo.Type, depth int) rustForm {
	layout := t.Layout()
	var payloads [][]debuginfo.Member
	hasNiche := layout.Discriminant == nil
	for _, variant := range layout.Variants {
		if fields := fieldsOf(variant.Type); len(fields) > 0 {
			payloads = append(payloads, fields)
		}
		hasNiche = hasNiche || variant.Default
	}
	if hasNiche {
		return formWithNiche(payloads, t.Size, depth)
	}
	tag := cpu.Scalar{Offset: layout.Discriminant.Offset, Size: layout.Discriminant.Type.Size}
	var common *cpu.Scalar
	for _, fields := range payloads {
		form := formOf(fields[0].Type, depth+1)
		if len(fields) > 1 || len(form.scalars) != 1 {
			return rustForm{inMemory: true, doubtful: form.doubtful}
		}
		if form.scalars[0].Offset = fields[0].Offset; common != nil && *common != form.scalars[0] {
			return rustForm{inMemory: true}
		}
		common = &form.scalars[0]
	}
	if common == nil {
		return rustForm{scalars: []cpu.Scalar{tag}, doubtful: tag.Size != t.Size}
	}
	return pairOf(tag, *common, t.Size)
}

// formWithNiche is that of an enum whose tag hides in a field of its largest variant.
func formWithNiche(payloads [][]debuginfo.Member, size uint64, depth int) rustForm {
	form := rustForm{inMemory: true}
	for _, fields := range payloads {
		if own := formOfFields(fields, size, depth); len(payloads) == 1 {
			return own
		} else if !own.inMemory || own.doubtful {
			form.doubtful = true
		}
	}
	return form
}

// parts returns the scalars in which a value travels, or reports that its address does.
func (f rustForm) parts(size uint64) (parts []cpu.Scalar, byAddress bool) {
	if f.inMemory && size <= word {
		return []cpu.Scalar{{Size: size}}, false
	}
	return f.scalars, f.inMemory
}

func isWide(s cpu.Scalar) bool { return s.Size > word }

// placeInRust is placeInC, by Rust's convention.
func placeInRust(s *debuginfo.Prototype, arch *cpu.Arch) (*cpu.Location, []cpu.Location) {
	form := formOf(s.Result, 0)
	if form.doubtful && s.Result.Size <= 2*word {
		return nil, nil
	}
	slots := cpu.Slots{General: arch.Arguments, Floats: arch.Passing.Floats}
	parts, byAddress := form.parts(s.Result.Size)
	var returned cpu.Location
	switch {
	case byAddress || s.Result.Size > 2*word:
		if returned, _ = arch.Passing.Place(cpu.Shape{ByReference: true}, nil); returned.Pieces[0].Register == slots.General[0] {
			slots.General = slots.General[1:]
		}
	case slices.ContainsFunc(parts, isWide):
		returned, _ = arch.Passing.Place(cpu.Shape{Size: s.Result.Size, Scalars: parts}, nil)
	default:
		returned, _ = (&cpu.Slots{General: arch.Passing.Results, Floats: arch.Passing.FloatResults}).InRegisters(parts)
	}
	var passed []cpu.Location
	for _, p := range s.Parameters {
		form := formOf(p.Type, 0)
		if form.doubtful || slices.ContainsFunc(form.scalars, isWide) {
			break
		}
		passed = append(passed, passInRust(&slots, form, p.Type.Size))
	}
	return &returned, passed
}

// passInRust places the halves of a pair one by one, so that the second may go on the stack alone.
func passInRust(slots *cpu.Slots, form rustForm, size uint64) (location cpu.Location) {
	parts, byAddress := form.parts(size)
	if byAddress {
		return slots.Address()
	}
	for _, part := range parts {
		own, fits := slots.InRegisters([]cpu.Scalar{part})
		if !fits {
			own = slots.Push(cpu.Shape{Size: part.Size})
			own.Pieces[0].Offset = part.Offset
		}
		location.Pieces = append(location.Pieces, own.Pieces...)
	}
	return location
}
