package pdb

import (
	"bytes"
	"encoding/binary"
	"sort"
	"sync"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// TypeIndex names a type or, in the ID stream, a function or a string.
type TypeIndex uint32

// firstRecord is the first index that is not a built-in type.
const firstRecord TypeIndex = 0x1000

const typeHeaderSize = 56

// typeStream is the TPI or the IPI stream.
type typeStream struct {
	data, hash  stream
	start, end  uint32
	last        TypeIndex
	hashBuckets uint32
	// hashes holds each record's bucket, and landmarks the index and offset of a record every few kilobytes.
	hashes, landmarks func() []byte
	// runs holds the offsets of the records from each landmark to the next.
	runs sync.Map
}

func (f *File) newTypeStream(number uint32) *typeStream {
	t := &typeStream{data: f.stream(number)}
	c := t.data.cursor(0, typeHeaderSize)
	c.Skip(4)
	t.start = c.U32()
	c.Skip(4)
	t.last, t.end = TypeIndex(c.U32()), t.start+c.U32()
	t.hash = f.stream(uint32(c.U16()))
	c.Skip(6)
	t.hashBuckets = c.U32()
	part := func(offset, size uint32) func() []byte {
		return sync.OnceValue(func() []byte { return t.hash.slice(offset, size) })
	}
	t.hashes, t.landmarks = part(c.U32(), c.U32()), part(c.U32(), c.U32())
	return t
}

// record returns a record's kind, which is zero if there is none, and its body.
func (t *typeStream) record(index TypeIndex) (uint16, cursor.Cursor) {
	if index < firstRecord || index >= t.last {
		return 0, cursor.Cursor{}
	}
	landmarks := t.landmarks()
	word := func(i int) uint32 { return binary.LittleEndian.Uint32(landmarks[4*i:]) }
	next := sort.Search(len(landmarks)/8, func(i int) bool { return TypeIndex(word(2*i)) > index })
	first, start, end := firstRecord, t.start, t.end
	if next > 0 {
		first, start = TypeIndex(word(2*next-2)), t.start+word(2*next-1)
	}
	if next < len(landmarks)/8 {
		end = t.start + word(2*next+1)
	}
	if offsets := t.run(start, end); uint32(index-first) < uint32(len(offsets)) {
		return t.data.record(offsets[index-first])
	}
	return 0, cursor.Cursor{}
}

func (t *typeStream) run(start, end uint32) []uint32 {
	if offsets, ok := t.runs.Load(start); ok {
		return offsets.([]uint32)
	}
	var offsets []uint32
	for c := t.data.cursor(start, max(start, end)-start); c.Left() > 0; c.Skip(uint64(c.U16())) {
		offsets = append(offsets, start+uint32(c.Pos()))
	}
	t.runs.Store(start, offsets)
	return offsets
}

// hashedAs returns the records in the bucket of a name.
func (t *typeStream) hashedAs(name []byte) []TypeIndex {
	if t.hashBuckets == 0 {
		return nil
	}
	var found []TypeIndex
	bucket, hashes := binary.LittleEndian.AppendUint32(nil, hashName(name)%t.hashBuckets), t.hashes()
	for at := 0; ; at++ {
		distance := bytes.Index(hashes[at:], bucket)
		if distance < 0 {
			return found
		}
		if at += distance; at%4 == 0 {
			found = append(found, firstRecord+TypeIndex(at/4))
		}
	}
}

// hashName is the PDB's first string hash.
func hashName(name []byte) (hash uint32) {
	c := cursor.New(name, cursor.Little)
	for c.Left() >= 4 {
		hash ^= c.U32()
	}
	if c.Left() >= 2 {
		hash ^= uint32(c.U16())
	}
	hash ^= uint32(c.U8())
	hash |= 0x20202020
	hash ^= hash >> 11
	return hash ^ hash>>16
}

// numeric consumes a number that is either small, or follows the code of its type.
func numeric(c *cursor.Cursor) uint64 {
	const first = 0x8000
	code := c.U16()
	switch code {
	case first:
		return uint64(c.Int(1))
	case first + 1:
		return uint64(c.Int(2))
	case first + 2:
		return c.Uint(2)
	case first + 3:
		return uint64(c.Int(4))
	case first + 4, first + 5:
		return c.Uint(4)
	case first + 6, first + 9, first + 10:
		return c.Uint(8)
	}
	if code > first {
		c.Fail(errContainer)
	}
	return uint64(code)
}
