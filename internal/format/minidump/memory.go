package minidump

import (
	"errors"
	"fmt"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// maxPackedSize bounds the packed stack once it is unpacked. The runtime packs no more.
const maxPackedSize = 256 << 20

// Range is a stretch of the process's memory. Ranges may overlap.
type Range struct {
	Address uint64
	Data    []byte
}

// Region is a MINIDUMP_MEMORY_INFO, with the values of VirtualQuery.
type Region struct {
	Address, Size     uint64
	State, Protection uint32
}

func (f *File) readMemory() {
	for c := range f.list(memoryList, 16) {
		f.Memory = append(f.Memory, Range{c.U64(), f.location(c)})
	}
	// In a full-memory dump the ranges' contents follow one another.
	header := f.open(memory64List)
	count, offset := header.U64(), header.U64()
	for c := range entries(header, count, 16) {
		address, size := c.U64(), c.U64()
		data := f.slice(offset, size)
		f.Memory = append(f.Memory, Range{address, data})
		if uint64(len(data)) < size {
			break
		}
		offset += size
	}
}

func (f *File) readRegions() {
	const leastEntrySize = 48
	header := f.open(memoryInfoList)
	headerSize, entrySize, count := header.U32(), header.U32(), header.U64()
	header.Seek(uint64(headerSize))
	for c := range entries(header, count, uint64(max(entrySize, leastEntrySize))) {
		region := Region{Address: c.U64()}
		c.Skip(16)
		region.Size, region.State, region.Protection = c.U64(), c.U32(), c.U32()
		f.Regions = append(f.Regions, region)
	}
}

// readPackedMemory unpacks the outer part of a deep stack. Runs of words that can
// be predicted from the two periods before them alternate with runs of stored words.
func (f *File) readPackedMemory() error {
	c := f.open(packedMemory)
	address, wordSize, period := c.U64(), int(c.U32()), int(c.U32())
	if c.Err() != nil {
		return nil //nolint:nilerr // There is no such stream.
	}
	if wordSize != 4 && wordSize != 8 || period < 1 || period > maxPackedSize/16 {
		return errors.New("its packed stack is damaged")
	}
	size := unpackedSize(c, wordSize)
	if size > maxPackedSize {
		return fmt.Errorf("its packed stack is damaged: it holds more than the limit of %d MiB", maxPackedSize>>20)
	}
	data, stride := make([]byte, 0, size+8), period*wordSize
	wordBefore := func(distance int) uint64 {
		word := cursor.New(data[max(len(data)-distance, 0):], f.Order)
		if len(data) < distance {
			return 0
		}
		return word.Uint(wordSize)
	}
	for uint64(len(data)) < size {
		predicted, stored := c.U16(), c.U16()
		for range predicted {
			data = f.Order.AppendUint(data, 2*wordBefore(stride)-wordBefore(2*stride), wordSize)
		}
		data = append(data, c.Bytes(uint64(stored)*uint64(wordSize))...)
	}
	f.Memory = append(f.Memory, Range{address, data})
	return nil
}

// unpackedSize adds up the runs that are whole.
func unpackedSize(c cursor.Cursor, wordSize int) (size uint64) {
	for {
		predicted, stored := uint64(c.U16()), uint64(c.U16())
		if c.Skip(stored * uint64(wordSize)); c.Err() != nil {
			return size
		}
		size += (predicted + stored) * uint64(wordSize)
	}
}
