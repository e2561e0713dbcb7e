package dwarf

import (
	"debug/dwarf"
	"iter"
	"maps"
	"slices"
)

// EveryUnit returns the units that may declare something, in a fixed order: a skeleton's split
// unit in its place, and also type units and those of the supplement.
func (d *Data) EveryUnit() []*Unit {
	units := d.ownUnits()
	isSplit := slices.ContainsFunc(units, (*Unit).IsSkeleton)
	for i, skeleton := range units {
		if split := skeleton.split(); split != skeleton {
			units[i] = split
			units = append(units, slices.DeleteFunc(split.file.ownUnits(), func(u *Unit) bool { return !u.isType() })...)
		}
	}
	if isSplit && d.pack() != nil {
		p := d.pack()
		for _, signature := range slices.Sorted(maps.Keys(p.types.rows)) {
			units = append(units, p.typeFile(signature).ownUnits()...)
		}
	}
	if d.config.HasSupplement {
		units = append(units, d.supplement().ownUnits()...)
	}
	return units
}

// HasSupplement reports whether dwz has moved entries to another file.
func (d *Data) HasSupplement() bool { return d.config.HasSupplement }

// ownUnits returns those of .debug_info and .debug_types.
func (d *Data) ownUnits() []*Unit {
	// Names need no lines or ranges.
	d.warmWith(d.info.Len()-1, d.abbrev, d.str)
	units := slices.Collect(d.Units())
	if d.types.Len() == 0 {
		return units
	}
	typeUnits := d.typeUnits()
	for _, signature := range slices.Sorted(maps.Keys(typeUnits)) {
		if u := typeUnits[signature]; u.version < 5 {
			units = append(units, u)
		}
	}
	return units
}

// WithImports yields the unit, and then the partial ones that it takes in, however indirectly.
func (u *Unit) WithImports() iter.Seq[*Unit] {
	return func(yield func(*Unit) bool) {
		seen := map[*Unit]bool{u: true, nil: true}
		for queue := []*Unit{u}; len(queue) > 0 && yield(queue[0]); queue = queue[1:] {
			for e := range queue[0].Root().Children() {
				if e.Tag() != dwarf.TagImportedUnit {
					continue
				}
				if imported := e.Attr(dwarf.AttrImport).Entry().Unit(); !seen[imported] {
					seen[imported], queue = true, append(queue, imported)
				}
			}
		}
	}
}

// Position returns where the entry is in its unit.
func (e Entry) Position() uint32 { return e.pos }

// The bits of an address that say where a unit is, if not in the file's own .debug_info.
const (
	inSupplement = 1 << 63
	inTypes      = 1 << 62
)

// AddressOf returns a number by which UnitOf finds a unit again in a later run. A split unit has none.
func (d *Data) AddressOf(u *Unit) (uint64, bool) {
	switch {
	case u.isType() && u.version < 5:
		return u.offset | inTypes, u.file == d
	case u.file == d:
		return u.offset, !u.IsSkeleton()
	}
	return u.offset | inSupplement, d.config.HasSupplement && u.file == d.supplement()
}

// UnitOf is the inverse of AddressOf. It may return nil.
func (d *Data) UnitOf(address uint64) *Unit {
	switch {
	case !d.sound():
	case address&inSupplement != 0:
		return d.supplement().unit(address &^ inSupplement)
	case address&inTypes == 0:
		return d.unit(address)
	default:
		for _, u := range d.typeUnits() {
			if u.version < 5 && u.offset == address&^inTypes {
				return u
			}
		}
	}
	return nil
}
