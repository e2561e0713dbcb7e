package value

import (
	"math/bits"

	"github.com/backtrail/backtrail/internal/debuginfo"
)

// blocks is a std::deque: a table of pointers to blocks of elements. The table is taken as a ring, which only MSVC's needs.
type blocks struct {
	element      *debuginfo.Type
	table, count uint64
	// start counts the places from the first block's first to the first element.
	perBlock, start, length uint64
}

// gnuDeque has an iterator for each end, which knows its block and that block's place in the table.
func gnuDeque(o *object) Node {
	type iterator struct{ at, first, last, entry uint64 }
	read := func(v Value) iterator {
		word := func(name string) uint64 { return o.number(o.within(v, name)) }
		return iterator{word("_M_cur"), word("_M_first"), word("_M_last"), word("_M_node")}
	}
	start := o.member("_M_start")
	from, to := read(start), read(o.member("_M_finish"))
	table, entries := o.read("_M_map"), o.read("_M_map_size")
	element := o.pointee(o.within(start, "_M_cur").Type)
	f, size, blockSize := o.frame, o.sizeOf(element), from.last-from.first
	for _, i := range []iterator{from, to} {
		inBlock := i.at >= i.first && i.at < i.last && (i.at-i.first)%size == 0 && i.last-i.first == blockSize
		if !inBlock || (i.entry-table)/f.word() >= entries || f.linksTo(i.entry, 0, i.first) == Corrupt {
			return leaf(Invalid)
		}
	}
	d := blocks{element: element, table: from.entry, count: (to.entry-from.entry)/f.word() + 1, perBlock: blockSize / size, start: (from.at - from.first) / size}
	d.length = (d.count-1)*d.perBlock + (to.at-to.first)/size - d.start
	return o.deque(d)
}

func llvmDeque(o *object) Node {
	table := o.member("__map_")
	begin := o.within(table, "__begin_")
	d := blocks{element: o.pointee(o.pointee(begin.Type)), table: o.number(begin), start: o.read("__start_"), length: o.read("__size_")}
	d.count, d.perBlock = (o.number(o.within(table, "__end_"))-d.table)/o.frame.word(), max(4096/o.sizeOf(d.element), 16)
	if d.start > d.count*d.perBlock || d.start+d.length > d.count*d.perBlock {
		return leaf(Invalid)
	}
	return o.deque(d)
}

func microsoftDeque(o *object) Node {
	table := o.member("_Map")
	d := blocks{element: o.pointee(o.pointee(table.Type)), table: o.number(table), count: o.read("_Mapsize"), start: o.read("_Myoff"), length: o.read("_Mysize")}
	// A block has the most elements that fit in 16 bytes, as a power of two.
	d.perBlock = max(uint64(16)>>bits.Len64(o.sizeOf(d.element)-1), 1)
	return o.deque(d)
}

func (o *object) deque(d blocks) Node {
	f, size := o.frame, o.sizeOf(d.element)
	table := f.At(d.table, &debuginfo.Type{Size: f.word()})
	if d.perBlock == 0 || d.length >= largestSequence || d.length > d.count*d.perBlock || !table.plausiblyStarts(d.count) {
		return leaf(Invalid)
	}
	index := func(i uint64) Value {
		place := d.start + i
		block, problem := f.link(table.address, place/d.perBlock%d.count*f.word())
		address := block + place%d.perBlock*size
		if problem == Present && (block == 0 || !f.mapped(address)) {
			problem = Corrupt
		}
		if problem != Present {
			return f.absent(d.element, problem)
		}
		return f.At(address, d.element)
	}
	if d.length > 0 && (index(0).Absent == Corrupt || index(d.length-1).Absent == Corrupt) {
		return leaf(Invalid)
	}
	return o.titled(list(d.length, 0, index))
}
