package dwarf

import (
	"debug/dwarf"
	"iter"
	"maps"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/backtrail/backtrail/internal/parallel"
)

// VisitEveryUnit shows visit, on all cores, the units that may declare something, and returns them by their
// numbers. A skeleton's split unit is in its place; type units and those of the supplement come last. A damaged unit is nil.
func (d *Data) VisitEveryUnit(visit func(number int, u *Unit)) []*Unit {
	if !d.sound() {
		return nil
	}
	// Names need no lines or ranges. One core inflates the next unit while another visits the last.
	d.warmed.Store(d.info.Len())
	var next atomic.Int64
	parallel.For(runtime.GOMAXPROCS(0), func(int) {
		for {
			number := int(next.Add(1) - 1)
			starts := d.unitStartsUntil(func(starts []uint64, _ uint64) bool { return len(starts) > number })
			if number >= len(starts) {
				return
			}
			if u := d.unit(starts[number]); u != nil {
				visit(number, u.split())
			}
		}
	})
	var units []*Unit
	for _, start := range d.unitStarts(d.info.Len()) {
		units = append(units, d.unit(start))
	}
	others := d.otherUnits(units)
	parallel.For(len(others), func(i int) { visit(len(units)+i, others[i]) })
	return append(units, others...)
}

// otherUnits puts split units in the places of their skeletons, and returns those that are outside .debug_info.
func (d *Data) otherUnits(units []*Unit) []*Unit {
	others, isSplit := d.oldTypeUnits(), false
	for i, skeleton := range units {
		if skeleton == nil || !skeleton.IsSkeleton() {
			continue
		}
		if isSplit, units[i] = true, skeleton.split(); units[i] != skeleton {
			others = append(others, slices.DeleteFunc(units[i].file.ownUnits(), func(u *Unit) bool { return !u.isType() })...)
		}
	}
	if isSplit && d.pack() != nil {
		p := d.pack()
		for _, signature := range slices.Sorted(maps.Keys(p.types.rows)) {
			others = append(others, p.typeFile(signature).ownUnits()...)
		}
	}
	if d.config.HasSupplement {
		others = append(others, d.supplement().ownUnits()...)
	}
	return others
}

// HasSupplement reports whether dwz has moved entries to another file.
func (d *Data) HasSupplement() bool { return d.config.HasSupplement }

// ownUnits returns those of .debug_info and .debug_types.
func (d *Data) ownUnits() []*Unit {
	d.warmWith(d.info.Len()-1, d.abbrev, d.str)
	return append(slices.Collect(d.Units()), d.oldTypeUnits()...)
}

// oldTypeUnits returns those of .debug_types.
func (d *Data) oldTypeUnits() (units []*Unit) {
	if d.types.Len() == 0 {
		return nil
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
	case u == nil:
		return 0, false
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
