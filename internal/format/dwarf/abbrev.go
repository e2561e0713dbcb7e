package dwarf

import (
	"debug/dwarf"
	"errors"
	"sync"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// maxAttributes bounds the work that an entry of one byte can cause. Compilers use about 20.
const maxAttributes = 256

// abbrev is the layout that a kind of entry has.
type abbrev struct {
	code  uint64
	specs []spec
	// steps and tail are how to skip an entry: runs of fixed size are one addition.
	steps []step
	tail  int32
	tag   Tag
	// hasCode is set if it has addresses, and endsInSibling if its last four bytes are DW_AT_sibling, as GCC has it.
	hasChildren, hasCode, hasSibling, endsInSibling bool
}

// spec is one attribute of an abbreviation.
type spec struct {
	implicit int64
	attr     Attr
	form     form
	// size is negative if it varies.
	size int8
}

// step is a run of bytes, and then one value whose size varies.
type step struct {
	run  uint16
	form form
}

type abbrevTable struct {
	list []abbrev
	// sparse is nil if the codes count up from 1, as compilers make them.
	sparse map[uint64]*abbrev
}

type abbrevKey struct {
	offset uint64
	encoding
}

func (t *abbrevTable) find(code uint64) *abbrev {
	if code-1 < uint64(len(t.list)) && t.sparse == nil {
		return &t.list[code-1]
	}
	return t.sparse[code]
}

// abbrevReader carves the attributes of many abbreviations out of few allocations.
type abbrevReader struct {
	encoding
	specs []spec
	steps []step
	// done is how many bytes of the table have been read.
	done uint64
}

// read reads the next abbreviation, unless the table ends.
func (r *abbrevReader) read(c *cursor.Cursor) (a abbrev, ok bool) {
	if a.code = c.ULEB(); a.code == 0 {
		return a, false
	}
	a.tag, a.hasChildren = Tag(c.ULEB()), c.U8() != 0
	firstSpec, firstStep := len(r.specs), len(r.steps)
	for c.Err() == nil {
		s := spec{attr: Attr(c.ULEB()), form: form(c.ULEB())}
		if s.attr == 0 && s.form == 0 {
			break
		}
		if s.form == formImplicitConst {
			s.implicit = c.SLEB()
		}
		if s.size = r.sizeOf(s.form); s.size >= 0 {
			a.tail += int32(s.size)
		} else {
			r.steps, a.tail = append(r.steps, step{uint16(a.tail), s.form}), 0
		}
		a.hasCode = a.hasCode || s.attr == dwarf.AttrLowpc || s.attr == dwarf.AttrRanges
		a.hasSibling = a.hasSibling || s.attr == dwarf.AttrSibling
		a.endsInSibling = s.attr == dwarf.AttrSibling && s.form == formRef4
		if r.specs = append(r.specs, s); len(r.specs)-firstSpec > maxAttributes {
			c.Fail(errors.New("an entry has too many attributes"))
		}
	}
	a.specs, a.steps = r.specs[firstSpec:], r.steps[firstStep:]
	return a, c.Err() == nil
}

// reserve starts new blocks when these are nearly full, so that they are seldom copied.
func (r *abbrevReader) reserve() {
	const block, usual = 256, 16
	if cap(r.specs)-len(r.specs) < usual {
		r.specs = make([]spec, 0, block)
	}
	if cap(r.steps)-len(r.steps) < usual {
		r.steps = make([]step, 0, block)
	}
}

// scanAbbrevs shows visit each abbreviation of a table in turn, until it returns false.
func (d *Data) scanAbbrevs(offset uint64, r *abbrevReader, visit func(abbrev) bool) {
	err := d.scan(d.abbrev, offset, func(c cursor.Cursor) error {
		// A larger window picks up where the last one ran short.
		for c.Seek(r.done); ; r.done = c.Pos() {
			if a, ok := r.read(&c); !ok || !visit(a) {
				return c.Err()
			}
		}
	})
	if err != nil {
		d.damaged("the abbreviations", offset, err)
	}
}

// readOneAbbrev serves the first entry of a unit, which is all that most units are asked for.
func (d *Data) readOneAbbrev(offset uint64, e encoding, code uint64) *abbrev {
	var found *abbrev
	r := abbrevReader{encoding: e}
	d.scanAbbrevs(offset, &r, func(a abbrev) bool {
		if a.code == code {
			found = new(a)
		}
		r.specs, r.steps = r.specs[:0], r.steps[:0]
		return found == nil
	})
	return found
}

func (d *Data) readAbbrevs(key abbrevKey) *abbrevTable {
	table := &abbrevTable{list: make([]abbrev, 0, 128)}
	dense := true
	r := abbrevReader{encoding: key.encoding}
	r.reserve()
	d.scanAbbrevs(key.offset, &r, func(a abbrev) bool {
		table.list = append(table.list, a)
		dense = dense && a.code == uint64(len(table.list))
		r.reserve()
		return true
	})
	if !dense {
		table.sparse = make(map[uint64]*abbrev, len(table.list))
		for i := range table.list {
			table.sparse[table.list[i].code] = &table.list[i]
		}
	}
	return table
}

// abbrevTable returns a table, which units may share.
func (d *Data) abbrevTable(key abbrevKey) *abbrevTable {
	d.mu.Lock()
	read := d.abbrevs[key]
	if read == nil {
		read = sync.OnceValue(func() *abbrevTable { return d.readAbbrevs(key) })
		d.abbrevs[key] = read
	}
	d.mu.Unlock()
	return read()
}
