// Package dwarf reads debug information in DWARF versions 2 to 5, with the GNU
// extensions for split units and dwz. See the DWARF 5 standard (dwarfstd.org).
//
// Nothing is read until it is asked for: first the ranges of the units, then one
// unit's lines and functions, then one function's inlined calls. Damaged data
// gives no answer, and Data.Problems says why. Everything is safe for concurrent use.
package dwarf

import (
	"debug/dwarf"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/span"
)

// Tags and attributes have the numbers that debug/dwarf gives them.
type (
	// Tag says what an entry describes.
	Tag = dwarf.Tag
	// Attr names an attribute.
	Attr = dwarf.Attr
)

// maxProblems bounds what a file that is damaged all through can report.
const maxProblems = 3

// Config says where debug information is.
type Config struct {
	Sections Sections
	Order    cursor.Order
	// Base is taken off every address, as a PE image needs.
	Base uint64
	// Live, if set, reports whether a range is that of code which the linker kept.
	Live func(Range) bool
	// Supplement, if set, opens the file that dwz moved shared entries to.
	Supplement func() (Sections, error)
	// HasSupplement is set if the file names one.
	HasSupplement bool
	// Package, if set, opens the .dwp file, or returns nil.
	Package func() Sections
	// Split, if set, offers the files that may be a unit's .dwo until one is accepted.
	Split func(name, dir string, accept func(Sections) bool) error
}

// Data is the debug information in one file.
type Data struct {
	config Config
	// main is the program's own Data, if this is a supplement or a split file.
	main *Data

	info, types, abbrev, line, str, lineStr, strOffsets, addr Section
	aranges, ranges, rnglists, loc, loclists                  Section

	// sound is asked before any unit is handed out. With one section missing, the others would give
	// wrong answers: a function that has lost its inlined calls takes on their lines.
	sound, soundLocations func() bool

	listed, scanned func() span.Map
	supplement      func() *Data
	pack            func() *pack
	typeUnits       func() map[uint64]*Unit
	kept            keptTrees
	// units maps an offset to its *Unit, which is nil if it is damaged.
	units             sync.Map
	warmed            atomic.Uint64
	locationsExpected atomic.Bool

	mu       sync.Mutex
	abbrevs  map[abbrevKey]func() *abbrevTable
	problems []error

	chain struct {
		sync.Mutex
		// starts holds the offsets of the units found so far, and next that of the one after.
		starts []uint64
		next   uint64
	}
}

// New returns the debug information in a file. It reads none of it yet.
func New(config Config) *Data {
	d := &Data{config: config, abbrevs: map[abbrevKey]func() *abbrevTable{}}
	d.main = d
	for name, section := range d.sections() {
		*section = config.Sections.get(name)
	}
	d.sound = sync.OnceValue(func() bool {
		return verify(d.info, d.str, d.line, d.abbrev, d.rnglists, d.ranges, d.types, d.lineStr, d.strOffsets, d.addr)
	})
	d.soundLocations = sync.OnceValue(func() bool { return verify(d.loc, d.loclists) })
	d.listed, d.scanned = sync.OnceValue(d.readAranges), sync.OnceValue(d.scanRanges)
	d.supplement, d.pack = sync.OnceValue(d.openSupplement), sync.OnceValue(d.openPack)
	d.typeUnits = sync.OnceValue(d.findTypeUnits)
	return d
}

func (d *Data) sections() map[string]*Section {
	return map[string]*Section{
		".debug_info": &d.info, ".debug_types": &d.types, ".debug_abbrev": &d.abbrev, ".debug_line": &d.line,
		".debug_str": &d.str, ".debug_line_str": &d.lineStr, ".debug_str_offsets": &d.strOffsets,
		".debug_addr": &d.addr, ".debug_aranges": &d.aranges, ".debug_ranges": &d.ranges,
		".debug_rnglists": &d.rnglists, ".debug_loc": &d.loc, ".debug_loclists": &d.loclists,
	}
}

// SectionNames lists the sections that are read.
func SectionNames() []string { return slices.Sorted(maps.Keys(new(Data).sections())) }

// Size returns that of .debug_info, once inflated.
func (d *Data) Size() uint64 { return d.info.Len() }

// Base returns what is taken off every address.
func (d *Data) Base() uint64 { return d.config.Base }

// companion returns the Data of another file that belongs to the same program.
func (d *Data) companion(sections Sections) *Data {
	other := New(Config{Sections: sections, Order: d.config.Order, Base: d.config.Base, Live: d.config.Live})
	other.main = d.main
	return other
}

func (d *Data) openSupplement() *Data {
	if d.config.Supplement == nil {
		return d.companion(nil)
	}
	sections, err := d.config.Supplement()
	if err != nil {
		d.report(err)
	}
	if supplement := d.companion(sections); supplement.sound() {
		return supplement
	}
	return d.companion(nil)
}

// Problems returns what was found missing or damaged so far.
func (d *Data) Problems() []error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.problems)
}

func (d *Data) report(problem error) {
	d = d.main
	d.mu.Lock()
	defer d.mu.Unlock()
	same := func(other error) bool { return other.Error() == problem.Error() }
	if len(d.problems) < maxProblems && !slices.ContainsFunc(d.problems, same) {
		d.problems = append(d.problems, problem)
	}
}

func (d *Data) damaged(what string, offset uint64, cause error) {
	d.report(fmt.Errorf("its debug info is damaged: %s at %#x: %w", what, offset, cause))
}

// Range is the addresses from Low up to, but not including, High.
type Range struct{ Low, High uint64 }

// Contains reports whether an address is in the range.
func (r Range) Contains(address uint64) bool { return r.Low <= address && address < r.High }

// isLive reports whether a range holds code. Linkers move what they discard to 0, 1, -1 or -2.
func (d *Data) isLive(r Range) bool {
	if r.Low >= r.High {
		return false
	}
	if d.config.Live != nil {
		return d.config.Live(r)
	}
	return r.Low > 1
}
