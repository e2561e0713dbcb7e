package value

import (
	"cmp"
	"math"

	"github.com/backtrail/backtrail/internal/debuginfo"
)

// Rust's sequences.

// rustUnit is the name of the type that has one value, and how that is written. Debug info has it as an integer of no size.
const rustUnit = "()"

var utf8Unit = &debuginfo.Type{Kind: debuginfo.Char, Size: 1}

func rustString(o *object) Node { return o.rustSequence(utf8Unit) }

// rustCString leaves out the NUL that a CStr or a CString ends in.
func rustCString(o *object) Node {
	return o.frame.At(o.read("data_ptr"), utf8Unit).sequence(max(o.read("length"), 1) - 1)
}

func rustSlice(o *object) Node { return o.rustSequence(o.pointee(o.member("data_ptr").Type)) }

// rustVec takes the type of the elements from the Vec's arguments, since its pointer is one to bytes.
func rustVec(o *object) Node { return o.rustSequence(o.parameter(o.Type, 0)) }

func (o *object) rustSequence(element *debuginfo.Type) Node {
	length := o.read("length", "len")
	if element.Size > 0 && length > o.readOr(length, "cap") {
		return leaf(Invalid)
	}
	return o.frame.At(o.read("data_ptr", "ptr"), element).sequence(length)
}

// rustVecDeque reads a ring. Before Rust 1.67 it had a tail, where it starts, and a head, where it ends.
func rustVecDeque(o *object) Node {
	first, capacity, start := o.frame.At(o.read("ptr"), o.parameter(o.Type, 0)), o.read("cap"), o.read("head")
	if first.Size == 0 {
		capacity = math.MaxInt64 + 1
	}
	var length uint64
	if tail, ok := o.find("tail"); ok {
		end := start
		start = o.number(tail)
		length = (end - start) & (capacity - 1)
	} else {
		length = o.read("len")
	}
	if length > capacity || start > capacity || !first.plausiblyStarts(capacity) {
		return leaf(Invalid)
	}
	return o.titled(list(length, 0, func(i uint64) Value { return first.Part((start+i)%capacity*first.Size, first.Type) }))
}

func rustLinkedList(o *object) Node {
	f, head := o.frame, o.within(o.member("head"), "pointer")
	node := o.pointee(head.Type)
	stored := o.field(node, "element")
	element := func(node uint64) Child { return Child{Value: f.At(node+stored.Offset, stored.Type)} }
	return o.collection(List, o.read("len"), linkedOneWay, f.doubleList(o.number(head), 0, o.field(node, "next").Offset, o.field(node, "prev").Offset, element))
}

// rustEntries returns how a key and its value make a child of a map, or of a set, which is a map of nothing.
func (o *object) rustEntries() (Shape, func(key, mapped Value) Child) {
	if o.title == "HashSet" || o.title == "BTreeSet" {
		return List, func(key, _ Value) Child { return Child{Value: key} }
	}
	return Map, entry
}

// The control byte of a hash table's bucket that has no entry.
const (
	bucketEmpty   = 0xff
	bucketDeleted = 0x80
)

// rustHashTable reads hashbrown's: a control byte for each bucket, and the buckets before those, backwards.
func rustHashTable(o *object) Node {
	raw := o.member("table")
	pair := o.parameter(raw.Type, 0)
	key, mapped := o.field(pair, "__0"), o.field(pair, "__1")
	number := func(name string) uint64 { return o.number(o.within(raw, name)) }
	f, control, buckets, length, room := o.frame, number("ctrl"), number("bucket_mask")+1, number("items"), number("growth_left")
	if buckets&(buckets-1) != 0 || length > buckets || room > buckets-length || !f.At(control, unsigned(1)).plausiblyStarts(max(buckets, 1)) {
		return leaf(Invalid)
	}
	shape, child := o.rustEntries()
	return o.collection(shape, length, linkedOneWay, func(yield func(Child) bool) Absence {
		// A table never shrinks by itself, so a few entries may lie among any number of buckets.
		const maxScanned = 1 << 24
		for i, found := uint64(0), uint64(0); i < buckets && (found < length || buckets <= maxCounted); {
			marks := f.snap.View(control + i)
			if len(marks) == 0 {
				return Unreadable
			}
			for _, mark := range marks[:min(uint64(len(marks)), buckets-i, maxCounted)] {
				switch i++; {
				case mark == bucketEmpty || mark == bucketDeleted:
				case mark > bucketDeleted:
					return Corrupt
				default:
					found++
					if bucket := f.At(control-i*pair.Size, pair); !yield(child(bucket.Member(key), bucket.Member(mapped))) {
						return Present
					}
				}
			}
			if i >= maxScanned && found < length {
				return Omitted
			}
		}
		return Present
	})
}

// rustBTree reads a tree whose inner nodes are a leaf, followed by one more link than it has keys.
func rustBTree(o *object) Node {
	root := o.member("root")
	pointer := o.within(root, "pointer")
	f, node := o.frame, o.pointee(pointer.Type)
	parent, place, count := o.field(node, "parent"), o.field(node, "parent_idx"), o.field(node, "len")
	keys, values, key, mapped := o.field(node, "keys"), o.field(node, "vals"), o.parameter(node, 0), o.parameter(node, 1)
	shape, child := o.rustEntries()
	var visit func(at, above, index, height uint64, yield func(Child) bool) (more bool, problem Absence)
	visit = func(at, above, index, height uint64, yield func(Child) bool) (bool, Absence) {
		v := f.At(at, node)
		n, absent := v.Member(count).Uint()
		claimed, _ := v.Member(place).Part(0, unsigned(2)).Uint()
		if problem := cmp.Or(f.linksTo(at, parent.Offset, above), absent); problem != Present {
			return false, problem
		}
		if n > keys.Type.Count || height > maxHeight || above != 0 && (claimed != index || n == 0) {
			return false, Corrupt
		}
		for i := range n + 1 {
			if height > 0 {
				below, _ := f.link(at, node.Size+i*f.word())
				if more, problem := visit(below, at, i, height-1, yield); !more {
					return false, problem
				}
			}
			if i < n && !yield(child(v.Part(keys.Offset+i*key.Size, key), v.Part(values.Offset+i*mapped.Size, mapped))) {
				return false, Present
			}
		}
		return true, Present
	}
	top, height := o.number(pointer), uint64(0)
	if top != 0 {
		height = o.number(o.within(root, "height"))
	}
	return o.collection(shape, o.read("length"), linkedOneWay, func(yield func(Child) bool) (problem Absence) {
		if top != 0 {
			_, problem = visit(top, 0, 0, height, yield)
		}
		return problem
	})
}
