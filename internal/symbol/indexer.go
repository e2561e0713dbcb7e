package symbol

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/dwarf"
)

// rowsPerBlock trades the size of the list of blocks for the time of a look-up.
const rowsPerBlock = 24

// indexer gathers the records of an Index from several cores.
type indexer struct {
	source *dwarfLines

	mu      sync.Mutex
	records []byte
	shared  map[string]uint64
}

type indexBlock struct{ start, record uint64 }

// BuildIndex returns the two parts of an Index of the table's DWARF. It fails if
// some answers are missing, or depend on .dwo files, which may change by themselves.
func (t *Table) BuildIndex() (blocks, records []byte, ok bool) {
	if slices.ContainsFunc(t.DWARF.Code(), func(code dwarf.Code) bool { return code.Unit.IsSkeleton() }) {
		return nil, nil, false
	}
	// Record 0 is an empty one.
	x := &indexer{source: t.source, records: []byte{0}, shared: map[string]uint64{"": 0}}
	list := gather(t, x.addUnit)
	slices.SortFunc(list, func(a, b indexBlock) int { return cmp.Compare(a.start, b.start) })
	for _, block := range list {
		blocks = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(blocks, block.start), uint32(block.record))
	}
	return blocks, x.records, len(x.records) <= math.MaxInt32 && len(t.Problems()) == 0
}

// add appends a record, unless it is to be shared and is there already.
func (x *indexer) add(record []byte, share bool) uint64 {
	x.mu.Lock()
	defer x.mu.Unlock()
	offset := uint64(len(x.records))
	if share {
		if known, ok := x.shared[string(record)]; ok {
			return known
		}
		x.shared[string(record)] = offset
	}
	x.records = append(binary.AppendUvarint(x.records, uint64(len(record))), record...)
	return offset
}

// unitIndexer remembers the records that one unit has made.
type unitIndexer struct {
	*indexer
	unit  *dwarf.Unit
	files map[uint32]uint64
	names map[*functionName]uint64
	calls map[dwarf.Entry]uint64
}

// indexRow is the answer for some addresses: its call, file, line, column and discriminator.
type indexRow [5]uint64

// addUnit asks the unit at each address where its answer may change, so the index cannot differ from it.
func (x *indexer) addUnit(code dwarf.Code) (blocks []indexBlock) {
	u := unitIndexer{x, code.Unit, map[uint32]uint64{}, map[*functionName]uint64{}, map[dwarf.Entry]uint64{}}
	bounds := code.Unit.Boundaries()
	var record []byte
	var start uint64
	rows := 0
	flush := func() {
		if rows > 0 {
			blocks = append(blocks, indexBlock{start, x.add(record, false)})
		}
		record, rows = record[:0], 0
	}
	for _, r := range code.Ranges {
		next, _ := slices.BinarySearch(bounds, r.Low+1)
		for address := r.Low; address < r.High; next++ {
			end := r.High
			if next < len(bounds) {
				end = min(end, bounds[next])
			}
			row, ok := u.row(address)
			if !ok || rows == rowsPerBlock {
				flush()
			}
			if rows == 0 {
				start = address
			}
			if ok {
				record, rows = cursor.AppendULEBs(cursor.AppendULEBs(record, end-address), row[:]...), rows+1
			}
			address = end
		}
		flush()
	}
	return blocks
}

func (u *unitIndexer) row(address uint64) (indexRow, bool) {
	call := u.call(u.unit.CallAt(address))
	row, ok := u.unit.Lines().Find(address)
	if !ok {
		return indexRow{call}, call != 0
	}
	return indexRow{call, u.file(row.File), uint64(row.Line), uint64(row.Column), uint64(row.Discriminator)}, true
}

func (u *unitIndexer) file(index uint32) uint64 {
	offset, ok := u.files[index]
	if !ok {
		offset = u.add([]byte(u.unit.Lines().File(uint64(index))), true)
		u.files[index] = offset
	}
	return offset
}

func (u *unitIndexer) call(call *dwarf.Call) uint64 {
	if call == nil {
		return 0
	}
	offset, ok := u.calls[call.Entry]
	if !ok {
		var record [32]byte
		name, caller := u.name(u.source.nameOf(call.Entry)), u.call(call.Caller)
		offset = u.add(cursor.AppendULEBs(record[:0], name, caller, u.file(call.File), uint64(call.Line), uint64(call.Column)), false)
		u.calls[call.Entry] = offset
	}
	return offset
}

func (u *unitIndexer) name(name *functionName) uint64 {
	offset, ok := u.names[name]
	if !ok {
		record := append([]byte{0}, name.linkage+"\x00"...)
		if name.bare {
			record[0] = 1
		}
		if name.bare || !isMangled(name.linkage) {
			record = append(record, u.source.readable(name, name.linkage)...)
		}
		offset = u.add(record, true)
		u.names[name] = offset
	}
	return offset
}
