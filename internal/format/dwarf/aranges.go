package dwarf

import (
	"debug/dwarf"
	"maps"
	"slices"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/span"
	"github.com/backtrail/backtrail/internal/parallel"
)

// UnitAt returns the unit whose code holds an address, or nil.
func (d *Data) UnitAt(address uint64) *Unit { return new(Locator).UnitAt(d, address) }

// unitSpan returns the code around an address, whose owner is its unit's offset.
// It asks .debug_aranges and then, since clang writes none, the units themselves.
func (d *Data) unitSpan(address uint64) (span.Span, bool) {
	s, ok := d.listed().Find(address)
	if !ok && (d.config.Live == nil || d.config.Live(Range{address, address + 1})) {
		s, ok = d.scanned().Find(address)
	}
	return s, ok
}

// Several units may claim one inline function. The linker kept the first one's copy.
func newUnitMap(spans []span.Span) span.Map { return span.NewMap(spans, span.Lowest) }

func (d *Data) readAranges() span.Map {
	const longestLength = 12
	if !verify(d.aranges) {
		return nil
	}
	var spans []span.Span
	for offset := uint64(0); offset < d.aranges.Len(); {
		c := cursor.New(d.aranges.Range(offset, longestLength), d.config.Order)
		length, offsetSize := readLength(&c)
		if c.Err() != nil || length == 0 || length > d.aranges.Len()-offset-c.Pos() {
			break // The units themselves tell the rest.
		}
		set := cursor.New(d.aranges.Range(offset+c.Pos(), length), d.config.Order)
		offset += c.Pos() + length
		version, unit, size, segmentSize := set.U16(), set.Uint(int(offsetSize)), int(set.U8()), set.U8()
		if version != 2 || size == 0 || size > 8 || segmentSize != 0 {
			continue
		}
		// The pairs are aligned to their own size, counting from the length.
		header := 2*int(offsetSize) - 4 + int(set.Pos())
		set.Skip(uint64((2*size - header%(2*size)) % (2 * size)))
		for set.Left() >= 2*size {
			low := set.Uint(size) - d.config.Base
			if r := (Range{low, low + set.Uint(size)}); d.isLive(r) {
				spans = append(spans, span.Span{Low: r.Low, High: r.High, Owner: unit})
			}
		}
	}
	return newUnitMap(spans)
}

func (d *Data) scanRanges() span.Map {
	var spans []span.Span
	var ranges []Range
	for u := range d.Units() {
		if tag := u.top.Tag(); tag != dwarf.TagCompileUnit && tag != dwarf.TagSkeletonUnit {
			continue
		}
		ranges = u.top.Ranges(ranges[:0])
		if !u.top.Attr(dwarf.AttrRanges).Valid() && (u.version == 2 || !u.top.Attr(dwarf.AttrHighpc).Valid()) {
			// DWARF 2 has no way to state a unit's ranges if its code is in several sections.
			for _, s := range u.Lines().sequences {
				ranges = append(ranges, Range{s.Low, s.High})
			}
		}
		for _, r := range ranges {
			spans = append(spans, span.Span{Low: r.Low, High: r.High, Owner: u.offset})
		}
	}
	return newUnitMap(spans)
}

// Code is a unit, and the addresses that UnitAt gives it.
type Code struct {
	Unit   *Unit
	Ranges []Range
}

// Code returns the units that have code, in the order of the file.
func (d *Data) Code() []Code {
	const unlisted = 1 << 63
	if !d.sound() {
		return nil
	}
	spans := slices.Concat(d.scanned(), d.listed())
	for i := range d.scanned() {
		spans[i].Owner |= unlisted
	}
	ranges := map[uint64][]Range{}
	for _, s := range newUnitMap(spans) {
		ranges[s.Owner&^unlisted] = append(ranges[s.Owner&^unlisted], Range{s.Low, s.High})
	}
	var code []Code
	for _, offset := range slices.Sorted(maps.Keys(ranges)) {
		if u := d.unit(offset); u != nil {
			code = append(code, Code{u, ranges[offset]})
		}
	}
	return code
}

// Boundaries returns, in order, every address where the unit's line or call may change.
func (u *Unit) Boundaries() []uint64 {
	var bounds []uint64
	add := func(spans span.Map) {
		for _, s := range spans {
			bounds = append(bounds, s.Low, s.High)
		}
	}
	for row, end := range u.Lines().Rows() {
		if end > row.Address {
			bounds = append(bounds, row.Address)
		}
	}
	add(u.Lines().sequences)
	u = u.split()
	add(u.outer().spans)
	add(u.all().spans)
	for i := range u.all().functions {
		add(readCallTree(u.read(u.all().functions[i].pos)).spans)
	}
	slices.Sort(bounds)
	return slices.Compact(bounds)
}

// Prepare reads the units of many addresses on all cores. It takes them in the
// order of the file, so that one is parsed while the next is inflated. It
// gives no answers, so it need not wait for the checksums.
func (d *Data) Prepare(addresses []uint64) {
	wanted := map[uint64]bool{}
	var last span.Span
	for _, address := range addresses {
		if last.Low <= address && address < last.High {
			continue
		}
		if s, ok := d.unitSpan(address); ok {
			last, wanted[s.Owner] = s, true
		}
	}
	offsets := slices.Sorted(maps.Keys(wanted))
	parallel.For(len(offsets), func(i int) {
		if u := d.unit(offsets[i]); u != nil {
			u.Lines()
			u.split().outer()
		}
	})
}
