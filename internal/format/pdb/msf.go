package pdb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

const (
	magic     = "Microsoft C/C++ MSF 7.00\r\n\x1aDS\x00\x00\x00"
	noStream  = 0xffffffff
	blockSize = 512 // the smallest
)

var errContainer = errors.New("the PDB is damaged or cut short; copy it again")

// stream is one of the files in the multi-stream container: a list of its blocks.
type stream struct {
	file   []byte
	shift  uint
	size   uint32
	blocks []byte
}

// readStreams reads the container's directory.
func readStreams(data []byte) ([]stream, error) {
	c := cursor.At(data, cursor.Little, uint64(len(magic)))
	size := c.U32()
	c.Skip(4)
	total := uint64(c.U32()) * uint64(size)
	directorySize := c.U32()
	c.Skip(4)
	if !bytes.HasPrefix(data, []byte(magic)) || size < blockSize || bits.OnesCount32(size) != 1 || total > uint64(len(data)) {
		return nil, errContainer
	}
	left := uint64(len(data))
	take := func(c *cursor.Cursor, length uint32) stream {
		// Streams share no blocks, so a file cannot make us copy more than its size.
		if uint64(length) > left {
			c.Fail(errContainer)
			return stream{}
		}
		left -= uint64(length)
		count := (uint64(length) + uint64(size) - 1) / uint64(size)
		if blocks := c.Bytes(4 * count); c.Err() == nil {
			return stream{data, uint(bits.TrailingZeros32(size)), length, blocks}
		}
		return stream{}
	}
	blockMap := cursor.New(take(&c, uint32(4*((uint64(directorySize)+uint64(size)-1)/uint64(size)))).all(), cursor.Little)
	directory := cursor.New(take(&blockMap, directorySize).all(), cursor.Little)
	sizes := directory.Sub(4 * uint64(directory.U32()))
	streams := make([]stream, sizes.Left()/4)
	for i := range streams {
		if length := sizes.U32(); length != noStream {
			streams[i] = take(&directory, length)
		}
	}
	if directory.Err() != nil {
		return nil, errContainer
	}
	return streams, nil
}

func (s stream) all() []byte { return s.slice(0, s.size) }

func (s stream) cursor(offset, size uint32) cursor.Cursor {
	return cursor.New(s.slice(offset, size), cursor.Little)
}

// slice returns as much of a range as there is: a view if its blocks adjoin, else a copy.
func (s stream) slice(offset, size uint32) []byte {
	if offset >= s.size {
		return nil
	}
	size = min(size, s.size-offset)
	run := s.run(offset, size)
	if len(run) == int(size) {
		return run
	}
	joined := make([]byte, 0, size)
	for len(run) > 0 {
		joined = append(joined, run...)
		run = s.run(offset+uint32(len(joined)), size-uint32(len(joined)))
	}
	return joined
}

// run returns the start of a range, for as long as its blocks adjoin.
func (s stream) run(offset, size uint32) []byte {
	if size == 0 {
		return nil
	}
	index, last := offset>>s.shift, (offset+size-1)>>s.shift
	first := binary.LittleEndian.Uint32(s.blocks[4*index:])
	count := uint32(1)
	for index+count <= last && binary.LittleEndian.Uint32(s.blocks[4*(index+count):]) == first+count {
		count++
	}
	start := uint64(first)<<s.shift + uint64(offset&(1<<s.shift-1))
	end := min(start+uint64(size), (uint64(first)+uint64(count))<<s.shift)
	if end > uint64(len(s.file)) {
		return nil
	}
	return s.file[start:end:end]
}

// record returns the symbol or type at an offset, which starts with its length and kind.
func (s stream) record(offset uint32) (kind uint16, body cursor.Cursor) {
	header := s.cursor(offset, 2)
	body = s.cursor(offset+2, uint32(header.U16()))
	return body.U16(), body
}

// nextRecord consumes a symbol or a type.
func nextRecord(c *cursor.Cursor) (kind uint16, body cursor.Cursor) {
	body = c.Sub(uint64(c.U16()))
	return body.U16(), body
}
