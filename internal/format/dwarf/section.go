package dwarf

import (
	"bytes"
	"errors"
	"sync/atomic"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/parallel"
)

// Section is the contents of a debug section, which may be inflated only as far as it is read.
// One with a checksum also has the method Verify() bool.
type Section interface {
	Len() uint64
	// Range returns as much of a stretch as is there.
	Range(offset, size uint64) []byte
}

// Sections returns a file's section with a name such as ".debug_info", or nil.
type Sections func(name string) Section

func (s Sections) get(name string) Section {
	if s != nil {
		if section := s(name); section != nil {
			return section
		}
	}
	return Bytes(nil)
}

// verify reports whether sections are undamaged, as far as the checksums of the compressed ones can tell.
func verify(sections ...Section) bool {
	var compressed []verifier
	for _, section := range sections {
		if v, ok := section.(verifier); ok {
			compressed = append(compressed, v)
		}
	}
	var damaged atomic.Bool
	parallel.For(len(compressed), func(i int) {
		if !compressed[i].Verify() {
			damaged.Store(true)
		}
	})
	return !damaged.Load()
}

type verifier interface{ Verify() bool }

// verified returns a section, or an empty one in place of one that is damaged.
func verified(section Section) Section {
	if !verify(section) {
		return Bytes(nil)
	}
	return section
}

// Bytes is a Section that is all in memory.
type Bytes []byte

// Stored marks a Section that need not be inflated.
func (Bytes) Stored() {}

// Len implements Section.
func (b Bytes) Len() uint64 { return uint64(len(b)) }

// Range implements Section.
func (b Bytes) Range(offset, size uint64) []byte {
	rest := b[min(offset, b.Len()):]
	return rest[:min(size, rest.Len())]
}

// Records whose size is not stated are read through a window that grows until they fit.
const (
	firstWindow  = 1 << 10
	windowGrowth = 16
)

// scan runs read on the record at an offset, again with more data each time that it runs short.
func (d *Data) scan(section Section, offset uint64, read func(c cursor.Cursor) error) error {
	for window := uint64(firstWindow); ; window *= windowGrowth {
		data := section.Range(offset, window)
		err := read(cursor.New(data, d.config.Order))
		if err == nil || uint64(len(data)) < window || !errors.Is(err, cursor.ErrShort) {
			return err
		}
	}
}

func stringAt(section Section, offset uint64) []byte {
	for window := uint64(firstWindow); ; window *= windowGrowth {
		data := section.Range(offset, window)
		if end := bytes.IndexByte(data, 0); end >= 0 {
			return data[:end:end]
		}
		if uint64(len(data)) < window {
			return nil
		}
	}
}

// wordAt reads one number from a table.
func (d *Data) wordAt(section Section, offset uint64, size uint8) (uint64, bool) {
	c := cursor.New(section.Range(offset, uint64(size)), d.config.Order)
	word := c.Uint(int(size))
	return word, c.Err() == nil
}

// readLength reads an initial length, and tells the size of the offsets that follow it.
func readLength(c *cursor.Cursor) (length uint64, offsetSize uint8) {
	if length := c.U32(); length != 0xffffffff {
		return uint64(length), 4
	}
	return c.U64(), 8
}

// record returns the record at an offset that starts with its length, the length included.
func (d *Data) record(section Section, offset uint64) ([]byte, error) {
	c := cursor.New(section.Range(offset, 12), d.config.Order)
	length, _ := readLength(&c)
	if c.Err() == nil && length <= maxRecordSize {
		if data := section.Range(offset, c.Pos()+length); uint64(len(data)) == c.Pos()+length {
			return data, nil
		}
	}
	return nil, cursor.ErrShort
}

// maxRecordSize keeps positions in a unit or a line table within 31 bits.
const maxRecordSize = 1<<31 - 64

// warmStep is how much of .debug_info is worth a second core to inflate.
const warmStep = 128 << 10

// warm inflates .debug_info up to an offset and, beside it, the same share of the
// other sections: linkers lay them all out in the order of the units.
func (d *Data) warm(offset uint64) {
	others := []Section{d.abbrev, d.line, d.str, d.rnglists, d.ranges}
	if d.locationsExpected.Load() {
		others = append(others, d.loclists, d.loc)
	}
	d.warmWith(offset, others...)
}

// ExpectLocations says that variables will be read wherever an address is looked up.
func (d *Data) ExpectLocations() { d.locationsExpected.Store(true) }

func (d *Data) warmWith(offset uint64, others ...Section) {
	if _, stored := d.info.(interface{ Stored() }); stored || offset >= d.info.Len() || offset < d.warmed.Load()+warmStep {
		return
	}
	d.warmed.Store(offset)
	share := float64(offset) / float64(d.info.Len())
	parallel.Do(func() { d.info.Range(offset, 1) }, func() {
		for _, section := range others {
			section.Range(uint64(share*float64(section.Len())), 1)
		}
	})
}
