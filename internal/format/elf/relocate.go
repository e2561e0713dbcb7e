package elf

import (
	"debug/elf"
	"fmt"
	"iter"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// Relocation is one entry of a SHT_REL or SHT_RELA section.
type Relocation struct {
	Offset, Addend uint64
	Symbol, Type   uint32
}

// Relocations yields the entries of a section, if it is of either type.
func (f *File) Relocations(s *Section) iter.Seq[Relocation] {
	return func(yield func(Relocation) bool) {
		if s.Type != elf.SHT_REL && s.Type != elf.SHT_RELA {
			return
		}
		data, _ := s.Data()
		for c := cursor.New(data, f.Order); c.Left() > 0; {
			r := Relocation{Offset: c.Uint(f.WordSize)}
			switch {
			case f.WordSize == 4:
				info := c.U32()
				r.Symbol, r.Type = elf.R_SYM32(info), elf.R_TYPE32(info)
			case f.Machine == elf.EM_MIPS:
				// MIPS64 packs three types, the first one last, whatever the byte order.
				r.Symbol = c.U32()
				c.Skip(3)
				r.Type = uint32(c.U8())
			default:
				info := c.U64()
				r.Symbol, r.Type = elf.R_SYM64(info), elf.R_TYPE64(info)
			}
			if s.Type == elf.SHT_RELA {
				r.Addend = uint64(c.Int(f.WordSize))
			}
			if c.Err() != nil || !yield(r) {
				return
			}
		}
	}
}

// objectBase keeps an object file's code away from address 0, which marks discarded code and ends lists.
const objectBase = 0x10000

// placeSections gives an object file's sections addresses of their own, as a
// linker would. Debug sections of one name are counted as if they were joined.
func (f *File) placeSections() {
	next, joined := uint64(objectBase), map[string]uint64{}
	for i := range f.Sections {
		if s := &f.Sections[i]; s.Flags&elf.SHF_ALLOC != 0 {
			s.Address, next = next, (next+s.Size+16)&^15
		} else if s.Type == elf.SHT_PROGBITS {
			s.Address = joined[s.Name]
			joined[s.Name] += s.Contents().Len()
		}
	}
}

// Fixup is what a type of relocation does to a field.
type Fixup struct {
	// Size is in bytes, or 0 for a ULEB128 number.
	Size int
	// Sign is +1 or -1 to add to what is there, and 0 to replace it.
	Sign int8
	// Keep masks the bits that stay.
	Keep uint64
}

// NeedsLinking reports whether sections of a name make sense only through Linked: there are several, or they have relocations.
func (f *File) NeedsLinking(name string) bool {
	parts := 0
	for i := range f.Sections {
		s := &f.Sections[i]
		relocates := (s.Type == elf.SHT_REL || s.Type == elf.SHT_RELA) && uint64(s.Info) < uint64(len(f.Sections))
		if s.hasName(name) || relocates && f.Sections[s.Info].hasName(name) {
			parts++
		}
	}
	return f.Type == elf.ET_REL && parts > 1
}

// Linked returns an object file's sections of a name as a linker would leave them: joined, and relocated.
// kinds holds the machine's relocations by type.
func (f *File) Linked(name string, kinds map[uint32]Fixup) ([]byte, error) {
	var joined []byte
	starts := map[uint32]uint64{}
	for i := range f.Sections {
		if s := &f.Sections[i]; s.hasName(name) {
			data, err := s.Data()
			if err != nil {
				return nil, err
			}
			if (len(joined)+len(data))/maxInflatedRatio > len(f.Data) || len(data) > maxInflatedSize-len(joined) {
				return nil, fmt.Errorf("its %s sections together are past the limit", name)
			}
			starts[uint32(i)], joined = uint64(len(joined)), append(joined, data...)
		}
	}
	symbols := f.Symbols(elf.SHT_SYMTAB)
	for i := range f.Sections {
		s := &f.Sections[i]
		start, ok := starts[s.Info]
		if !ok {
			continue
		}
		for r := range f.Relocations(s) {
			if kinds == nil {
				return nil, fmt.Errorf("object files for %v cannot be relocated; use the linked program", f.Machine)
			}
			if kind, ok := kinds[r.Type]; ok && r.Offset < uint64(len(joined))-start {
				if s.Type == elf.SHT_REL {
					kind.Sign = 1
				}
				kind.apply(joined[start+r.Offset:], f.Order, symbols.At(int(r.Symbol)).Value+r.Addend)
			}
		}
	}
	return joined, nil
}

func (x Fixup) apply(field []byte, order cursor.Order, value uint64) {
	c := cursor.New(field, order)
	old := c.Uint(x.Size)
	if x.Size == 0 {
		old = c.ULEB()
	}
	if c.Err() != nil {
		return
	}
	if x.Sign != 0 {
		value = old + uint64(x.Sign)*value
	}
	value, field = old&x.Keep|value&^x.Keep, field[:c.Pos()]
	for i := range field {
		switch {
		case x.Size == 0:
			field[i] = field[i]&0x80 | byte(value>>(7*i))&0x7f
		case order == cursor.Big:
			field[len(field)-1-i] = byte(value >> (8 * i))
		default:
			field[i] = byte(value >> (8 * i))
		}
	}
}
