package dwarf

import (
	"debug/dwarf"
	"sync"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// IsSkeleton reports whether the unit's entries are in a .dwo or .dwp file.
func (u *Unit) IsSkeleton() bool { return u.skeleton == u && u.splitName().Valid() }

func (u *Unit) splitName() Value {
	if name := u.top.Attr(dwarf.AttrDwoName); name.Valid() {
		return name
	}
	return u.top.Attr(attrGNUDwoName)
}

// openSplit returns the unit that holds a skeleton's entries, or else the unit itself.
func (u *Unit) openSplit() *Unit {
	if !u.IsSkeleton() {
		return u
	}
	d, found := u.file, u
	accept := func(sections Sections) bool {
		for split := range d.companion(sections).Units() {
			if split.id == u.id && !split.isType() {
				split.skeleton, found = u, split
				return true
			}
		}
		return false
	}
	if p := d.pack(); p != nil && accept(p.sections(&p.units, u.id)) || d.config.Split == nil {
		return found
	}
	err := d.config.Split(u.splitName().String(), u.top.Attr(dwarf.AttrCompDir).String(), func(file Sections) bool {
		return accept(func(name string) Section { return file(name + ".dwo") })
	})
	if err != nil {
		d.report(err)
	}
	return found
}

// pack is a .dwp file: the sections of many .dwo files, joined and indexed.
type pack struct {
	main         *Data
	file         Sections
	units, types packIndex
	typeFiles    sync.Map
}

// packIndex is .debug_cu_index or .debug_tu_index.
type packIndex struct {
	rows map[uint64]uint64
	// columns holds the name of the section in each column of the two tables.
	columns        []string
	offsets, sizes Bytes
}

func (d *Data) openPack() *pack {
	if d.config.Package == nil {
		return nil
	}
	file := d.config.Package()
	if file == nil {
		return nil
	}
	return &pack{main: d, file: file, units: d.readPackIndex(file.get(".debug_cu_index")), types: d.readPackIndex(file.get(".debug_tu_index"))}
}

func (d *Data) readPackIndex(section Section) packIndex {
	names := map[uint32]string{1: ".debug_info", 3: ".debug_abbrev", 4: ".debug_line", 5: ".debug_loclists", 6: ".debug_str_offsets", 8: ".debug_rnglists"}
	c := cursor.New(verified(section).Range(0, section.Len()), d.config.Order)
	if gnuVersion := c.U32(); gnuVersion == 2 {
		names[2], names[5], names[8] = ".debug_types", ".debug_loc", ""
	}
	columns, count, slots := uint64(c.U32()), uint64(c.U32()), uint64(c.U32())
	ids, rows, kinds := c.Sub(8*slots), c.Sub(4*slots), c.Sub(4*columns)
	index := packIndex{rows: map[uint64]uint64{}, offsets: c.Bytes(4 * columns * count), sizes: c.Bytes(4 * columns * count)}
	if c.Err() != nil {
		return packIndex{}
	}
	for range slots {
		if id, row := ids.U64(), rows.U32(); row != 0 {
			index.rows[id] = uint64(row - 1)
		}
	}
	for range columns {
		index.columns = append(index.columns, names[kinds.U32()])
	}
	return index
}

// sections returns one unit's part of each section, or nil.
func (p *pack) sections(index *packIndex, id uint64) Sections {
	row, ok := index.rows[id]
	if !ok {
		return nil
	}
	return func(name string) Section {
		whole := verified(p.file.get(name + ".dwo"))
		for column, held := range index.columns {
			if held == name {
				cell := 4 * (row*uint64(len(index.columns)) + uint64(column))
				offset, _ := p.main.wordAt(index.offsets, cell, 4)
				size, _ := p.main.wordAt(index.sizes, cell, 4)
				return Bytes(whole.Range(offset, size))
			}
		}
		if name == ".debug_str" {
			return whole
		}
		return nil
	}
}

// typeFile returns the part of the package that holds a type unit.
func (p *pack) typeFile(signature uint64) *Data {
	if p == nil {
		return nil
	}
	known, ok := p.typeFiles.Load(signature)
	if !ok {
		known, _ = p.typeFiles.LoadOrStore(signature, p.main.companion(p.sections(&p.types, signature)))
	}
	file, _ := known.(*Data)
	return file
}
