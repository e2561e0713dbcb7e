package values

import (
	"math/bits"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/value"
)

const (
	word = 8
	// maxInRegisters is the size of the largest type that any CPU passes in registers: four 128-bit floats.
	maxInRegisters = 64
	// maxMembers bounds those that are looked at in one type, at all levels.
	maxMembers = 4096
)

// shaper describes one of C's or C++'s types to a calling convention.
type shaper struct {
	cpu.Shape
	arch    *cpu.Arch
	members int
}

// shapeOf reports false where debug info cannot settle how a type is passed.
func shapeOf(t *debuginfo.Type, arch *cpu.Arch) (cpu.Shape, bool) {
	if t.Kind == debuginfo.Opaque && t.Tag == "void" {
		return cpu.Shape{}, true
	}
	s := shaper{arch: arch}
	s.Aggregate = t.Kind == debuginfo.Struct || t.Kind == debuginfo.Union
	if !isCxxString(t) {
		s.Size = t.Complete().Size
	}
	ok := s.add(t, 0, false)
	return s.Shape, ok || s.ByReference
}

// isCxxString spares a search for a class that clang only declares.
func isCxxString(t *debuginfo.Type) bool {
	return t.Kind == debuginfo.Struct && value.Family(t) == "std::basic_string<"
}

// add adds the scalars of something at an offset. If its class's convention is stated, it has no say in that.
func (s *shaper) add(t *debuginfo.Type, offset uint64, stated bool) bool {
	if s.members++; s.members > maxMembers {
		return false
	}
	switch t.Kind {
	case debuginfo.Opaque, debuginfo.Function:
		return false
	case debuginfo.Complex:
		return s.scalar(offset, t.Size/2, classOf(t, s.arch)) && s.scalar(offset+t.Size/2, t.Size/2, classOf(t, s.arch))
	case debuginfo.Array:
		count, ok := t.Count, !t.Vector
		if s.Size > maxInRegisters {
			count = min(count, 1)
		}
		for i := uint64(0); i < count && ok; i++ {
			ok = s.add(t.Element(), offset+i*t.Element().Size, stated)
		}
		return ok
	case debuginfo.Struct, debuginfo.Union:
		return s.class(t, offset, stated)
	}
	return s.scalar(offset, t.Size, classOf(t, s.arch))
}

func (s *shaper) scalar(offset, size uint64, class cpu.Class) bool {
	if size > 16 || bits.OnesCount64(size) != 1 {
		return false
	}
	s.Scalars, s.Alignment = append(s.Scalars, cpu.Scalar{Offset: offset, Size: size, Class: class}), max(s.Alignment, size)
	return true
}

func classOf(t *debuginfo.Type, arch *cpu.Arch) cpu.Class {
	switch isLong := strings.Contains(t.Tag, "long double") || strings.Contains(t.Tag, "64x") || t.Tag == "complex" && t.Size == 32; {
	case t.Kind != debuginfo.Float && t.Kind != debuginfo.Complex:
		return cpu.Whole
	case isLong && arch.ExtendedFloat:
		return cpu.Extended
	}
	return cpu.Floating
}

func (s *shaper) class(t *debuginfo.Type, offset uint64, stated bool) bool {
	if isCxxString(t) {
		s.ByReference = true
		return true
	}
	if t = t.Complete(); t.Traits == nil {
		return false
	}
	if len(t.Layout().Members) == 0 && t.Kind == debuginfo.Union && t.Size > 1 { // as GCC describes a transparent one
		return s.scalar(offset, t.Size, cpu.Whole)
	}
	traits := t.Traits()
	s.ByReference = s.ByReference || traits.ByReference && !stated
	// Compilers have changed their minds on where a type goes that asks for more than a word's alignment.
	ok := traits.Alignment <= word
	for _, m := range t.Layout().Members {
		switch {
		case s.ByReference:
			return true
		case m.Bits > 0:
			first := 8*(offset+m.Offset) + m.BitOffset
			s.Scalars = append(s.Scalars, cpu.Scalar{Offset: first / 8, Size: 1}, cpu.Scalar{Offset: (first + m.Bits - 1) / 8, Size: 1})
			s.Alignment = max(s.Alignment, min(m.Type.Size, 16))
		default:
			ok = s.add(m.Type, offset+m.Offset, stated || traits.Stated) && ok
		}
	}
	return ok
}

// placeInC returns where a C or C++ function's values are. The result is nil, and the arguments stop, where that is in doubt.
func placeInC(s *debuginfo.Prototype, arch *cpu.Arch) (*cpu.Location, []cpu.Location) {
	if s.Result == nil {
		return nil, nil
	}
	result, ok := shapeOf(s.Result, arch)
	if !ok {
		return nil, nil
	}
	var shapes []cpu.Shape
	for _, p := range s.Parameters {
		shape, ok := shapeOf(p.Type, arch)
		if !ok {
			break
		}
		shapes = append(shapes, shape)
	}
	returned, passed := arch.Passing.Place(result, shapes)
	for i := range passed {
		if t := s.Parameters[i].Type; s.OldStyle && t.Kind == debuginfo.Float && t.Size == 4 {
			passed[i] = cpu.Location{}
		}
	}
	return &returned, passed
}
