package lastwords

import (
	"bytes"
	"strings"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/msvcname"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// catchable is one of the types that Microsoft's ABI lists an object as: its own, and then each public base.
type catchable struct {
	name string
	// A virtual base's offset is counted from the place that an entry of a table gives.
	offset, table, entry int32
}

// ThrownByMSVC reads an object by its ThrowInfo, as the exception's parameters give them.
func ThrownByMSVC(s *snapshot.Snapshot, object, throwInfo uint64) Exception {
	p, m, thrown := processOf(s), s.ModuleAt(throwInfo), Exception{Object: object}
	if m == nil {
		return thrown
	}
	for i, c := range p.catchables(m.Image(), throwInfo-m.Bias) {
		if i == 0 {
			thrown.Type, _ = msvcname.TypeName(c.name)
		}
		switch c.name {
		case ".PAD", ".PEAD":
			thrown.Message = p.terminated(p.word(object, 0))
		case ".?AV?$basic_string@DU?$char_traits@D@std@@V?$allocator@D@2@@std@@":
			thrown.Message = p.msvcString(p.baseOf(object, c))
		case ".?AVexception@std@@":
			// One destructor comes before what().
			thrown.Message = p.what(p.baseOf(object, c), 1)
		}
	}
	if thrown.Type == "" {
		thrown.Type = typeInSymbol(m.Image(), throwInfo-m.Bias)
	}
	return thrown
}

// catchables reads from the file: a type's descriptor is in writable data, which small dumps leave out, but nothing changes its name.
func (p process) catchables(image *module.Image, throwInfo uint64) (all []catchable) {
	const listOffset = 12
	open := func(address uint64) cursor.Cursor { return cursor.New(image.Bytes(address), p.Arch.Order) }
	follow := func(c *cursor.Cursor) uint64 { return image.FromVirtual(uint64(c.U32())) }
	info := open(throwInfo + listOffset)
	list := open(follow(&info))
	for range min(list.U32(), maxBases) {
		c := open(follow(&list) + 4)
		name, _, _ := bytes.Cut(image.Bytes(follow(&c)+2*p.wordSize), []byte{0})
		all = append(all, catchable{string(name[:min(len(name), maxMessage)]), int32(c.U32()), int32(c.U32()), int32(c.U32())})
	}
	return all
}

func (p process) baseOf(object uint64, c catchable) uint64 {
	if c.table >= 0 {
		object += uint64(c.table)
		object += uint64(int32(p.uint32(p.word(object, 0) + uint64(c.entry))))
	}
	return object + uint64(c.offset)
}

// typeInSymbol serves where there is only the PDB, since a ThrowInfo's own name has the type: _TI2?AVerror@@.
func typeInSymbol(image *module.Image, throwInfo uint64) string {
	s, _ := image.Symbols().At(throwInfo)
	if rest, ok := strings.CutPrefix(s.Name, "_TI"); ok && s.Address == throwInfo {
		if text, ok := msvcname.TypeName("." + strings.TrimLeft(strings.TrimLeft(rest, "CVU"), "0123456789")); ok {
			return text
		}
	}
	return ""
}
