package elf

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/inflate"
	"github.com/backtrail/backtrail/internal/mapped"
)

// Limits on what a compressed section may claim to hold.
const (
	maxInflatedSize  = 1<<31 - 1
	maxInflatedRatio = 2000
)

const (
	// inflateStep is the least that is inflated at once.
	inflateStep = 32 << 10
	// forgetStep is how much used input is kept in memory.
	forgetStep = 4 << 20
)

// Contents is what a section holds. A compressed one is inflated only as far as
// it is read, and the rest of its buffer is never touched. It is safe for concurrent use.
type Contents struct {
	size uint64
	// ready is how much of data may be read without the lock.
	ready atomic.Uint64
	data  []byte

	mu   sync.Mutex
	name string
	// start returns a function that fills the buffer at least as far as it is told, and says how far.
	start func(buffer []byte) func(n int) (int, error)
	fill  func(n int) (int, error)
	free  func()
	err   error
}

func plainContents(data []byte) *Contents {
	c := &Contents{size: uint64(len(data)), data: data}
	c.ready.Store(c.size)
	return c
}

func (s *Section) compressed(stored []byte) *Contents {
	contents := &Contents{name: s.Name}
	method := elf.COMPRESS_ZLIB
	c := cursor.New(stored, s.file.Order)
	if s.isZdebug() {
		c = cursor.At(stored, cursor.Big, uint64(len("ZLIB")))
		contents.size = c.U64()
	} else {
		method = elf.CompressionType(c.U32())
		c.Seek(uint64(s.file.WordSize))
		contents.size = c.Uint(s.file.WordSize)
		c.Skip(uint64(s.file.WordSize))
	}
	if size := contents.size; size > maxInflatedSize || size/maxInflatedRatio > uint64(len(stored)) {
		return &Contents{err: fmt.Errorf("section %s claims to hold %d bytes, which is past the limit", s.Name, size)}
	}
	switch method {
	case elf.COMPRESS_ZLIB:
		// zlib's checksum comes at the end, which is seldom reached, so its header is just skipped.
		c.Skip(2)
		contents.start = func(buffer []byte) func(int) (int, error) { return s.inflate(buffer, c.Rest(), s.Offset+c.Pos()) }
	case elf.COMPRESS_ZSTD:
		contents.start = func(buffer []byte) func(int) (int, error) { return unzstd(buffer, c.Rest()) }
	default:
		return &Contents{err: fmt.Errorf("section %s is compressed in an unknown way", s.Name)}
	}
	return contents
}

func (s *Section) inflate(buffer, stream []byte, fileOffset uint64) func(int) (int, error) {
	decoder, forgotten := inflate.New(buffer, stream), 0
	return func(n int) (int, error) {
		if used := decoder.Consumed(); used-forgotten >= forgetStep && s.file.Forget != nil {
			s.file.Forget(fileOffset+uint64(forgotten), uint64(used-forgotten))
			forgotten = used
		}
		return decoder.Fill(n)
	}
}

func unzstd(buffer, stream []byte) func(int) (int, error) {
	decoder, err := zstd.NewReader(bytes.NewReader(stream), zstd.WithDecoderConcurrency(1))
	done := 0
	return func(n int) (int, error) {
		if err != nil {
			return 0, err
		}
		read, err := io.ReadFull(decoder, buffer[done:n])
		done += read
		return done, err
	}
}

// Close frees the sections that were inflated. Nothing may use them afterwards.
func (f *File) Close() error {
	for i := range f.Sections {
		if c := f.Sections[i].contents; c != nil && c.free != nil {
			c.free()
			c.free = nil
		}
	}
	return nil
}

// Len returns the size, once inflated.
func (c *Contents) Len() uint64 { return c.size }

// Err says why a part could not be read.
func (c *Contents) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// Range returns as much of a stretch as is there.
func (c *Contents) Range(offset, size uint64) []byte {
	if offset >= c.size || size == 0 {
		return nil
	}
	end := offset + min(size, c.size-offset)
	for more := true; more && c.ready.Load() < end; {
		more = c.inflateMore(end)
	}
	if end = min(end, c.ready.Load()); offset >= end {
		return nil
	}
	return c.data[offset:end:end]
}

// inflateMore takes one step toward end, so that a reader who wants less is not kept waiting.
func (c *Contents) inflateMore(end uint64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	ready := c.ready.Load()
	if c.err != nil || ready >= end {
		return false
	}
	if c.fill == nil {
		var err error
		if c.data, c.free, err = mapped.Scratch(int(c.size)); err != nil {
			c.err = fmt.Errorf("section %s needs %d bytes to be decompressed: %w", c.name, c.size, err)
			return false
		}
		c.fill = c.start(c.data)
	}
	done, err := c.fill(int(min(ready+inflateStep, c.size)))
	c.ready.Store(uint64(done))
	if err != nil {
		c.err = fmt.Errorf("section %s cannot be decompressed: %w", c.name, err)
	}
	return err == nil
}
