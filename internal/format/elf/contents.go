package elf

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// Limits on what a compressed section may claim to hold.
const (
	maxInflatedSize  = 1<<31 - 1
	maxInflatedRatio = 2000
)

// inflateStep is the least that is inflated at once.
const inflateStep = 32 << 10

// Contents is what a section holds. A compressed one is inflated only as far as
// it is read, and the rest of its buffer is never touched. It is safe for concurrent use.
type Contents struct {
	size uint64
	// ready is how much of data may be read without the lock.
	ready atomic.Uint64
	data  []byte

	mu     sync.Mutex
	name   string
	open   func() (io.Reader, error)
	stream io.Reader
	err    error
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
	contents.open = func() (io.Reader, error) {
		switch method {
		case elf.COMPRESS_ZLIB:
			// zlib's checksum comes at the end, which is seldom reached, so its header is just skipped.
			c.Skip(2)
			return flate.NewReader(bytes.NewReader(c.Rest())), nil
		case elf.COMPRESS_ZSTD:
			return zstd.NewReader(bytes.NewReader(c.Rest()), zstd.WithDecoderConcurrency(1))
		}
		return nil, errors.New("its compression method is unknown")
	}
	return contents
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
	for c.ready.Load() < end && c.inflateMore(end) {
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
	var err error
	if c.stream == nil {
		c.data = make([]byte, c.size)
		c.stream, err = c.open()
	}
	if next := min(ready+inflateStep, c.size); err == nil {
		if _, err = io.ReadFull(c.stream, c.data[ready:next]); err == nil {
			c.ready.Store(next)
		}
	}
	if err != nil {
		c.err = fmt.Errorf("section %s cannot be decompressed: %w", c.name, err)
	}
	return err == nil
}
