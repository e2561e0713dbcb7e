package trace

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/klauspost/compress/s2"
)

const (
	// MaxStack is how many of a call's nearest callers an answer keeps.
	MaxStack = 128
	// segment is how many entries of a stack are packed together.
	segment = 8 * batchSize
)

// stack holds something for each open call. All but its top is packed, since a stack
// that has overflowed is millions deep and says the same throughout. Entry must hold
// no pointer, and its size must be a multiple of 4.
type stack[Entry any] struct {
	top    []Entry
	packed [][]byte
	spare  []byte
}

func (s *stack[Entry]) depth() int   { return len(s.packed)*segment + len(s.top) }
func (s *stack[Entry]) push(e Entry) { s.top = append(s.top, e) }
func (s *stack[Entry]) peek() *Entry { return &s.top[len(s.top)-1] }

// pop returns an entry that is valid until the next push.
func (s *stack[Entry]) pop() *Entry {
	e := s.peek()
	s.top = s.top[:len(s.top)-1]
	return e
}

// nearest returns the top MaxStack entries, the innermost last.
func (s *stack[Entry]) nearest() []Entry { return s.top[max(len(s.top)-MaxStack, 0):] }

// settle must be called before each batch of events. That leaves push and pop small enough to inline.
func (s *stack[Entry]) settle() {
	for len(s.top) >= 2*segment {
		s.packed = append(s.packed, s.pack(s.top[:segment]))
		s.top = slices.Delete(s.top, 0, segment)
	}
	if last := len(s.packed) - 1; last >= 0 && len(s.top) <= batchSize+MaxStack {
		kept := len(s.top)
		s.top = slices.Grow(s.top, segment)[:segment+kept]
		copy(s.top[segment:], s.top[:kept])
		s.unpack(s.top[:segment], s.packed[last])
		s.packed = slices.Delete(s.packed, last, last+1)
	}
}

// drain empties the stack, and passes its entries to take from the bottom up.
func (s *stack[Entry]) drain(take func(Entry)) {
	if len(s.packed) > 0 {
		entries := make([]Entry, segment)
		for _, packed := range s.packed {
			s.unpack(entries, packed)
			for _, e := range entries {
				take(e)
			}
		}
	}
	for _, e := range s.top {
		take(e)
	}
	s.top, s.packed = s.top[:0], nil
}

// pack compresses how each word of an entry differs from that of the entry before.
func (s *stack[Entry]) pack(entries []Entry) []byte {
	words, stride := wordsOf(entries)
	s.spare = s.spare[:0]
	for i, word := range words {
		if i >= stride {
			word -= words[i-stride]
		}
		s.spare = binary.AppendVarint(s.spare, int64(word))
	}
	size := len(s.spare)
	s.spare = slices.Grow(s.spare, s2.MaxEncodedLen(size))
	return slices.Clone(s2.Encode(s.spare[size:cap(s.spare)], s.spare))
}

func (s *stack[Entry]) unpack(entries []Entry, packed []byte) {
	words, stride := wordsOf(entries)
	data, _ := s2.Decode(s.spare[:cap(s.spare)], packed) // We have just encoded it.
	for i := range words {
		difference, size := binary.Varint(data)
		if words[i], data = int32(difference), data[size:]; i >= stride {
			words[i] += words[i-stride]
		}
	}
}

// wordsOf returns the memory of some entries, and how many of its words each takes.
func wordsOf[Entry any](entries []Entry) (words []int32, stride int) {
	stride = int(unsafe.Sizeof(entries[0]) / 4)
	return unsafe.Slice((*int32)(unsafe.Pointer(&entries[0])), stride*len(entries)), stride
}
