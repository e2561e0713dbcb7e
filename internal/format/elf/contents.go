package elf

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"hash/crc32"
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
	// populateStep is how much of the output's memory is got ready at once, one step ahead.
	populateStep = 1 << 20
)

var (
	errChecksum = errors.New("its checksum is wrong")
	errTooLong  = errors.New("it holds more than its header says")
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
	file *File
	// start returns a function that fills the buffer at least as far as it is told, and says how far.
	// With the last byte, it checks the stream's checksum.
	start func(buffer []byte) func(n int) (int, error)
	fill  func(n int) (int, error)
	free  func()
	err   error
	// populated is how far the memory of data has been asked for.
	populated  uint64
	populating sync.WaitGroup
}

func plainContents(data []byte) *Contents {
	c := &Contents{size: uint64(len(data)), data: data}
	c.ready.Store(c.size)
	return c
}

func (s *Section) compressed(stored []byte) *Contents {
	contents := &Contents{name: s.Name, file: s.file}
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
		c.Skip(2) // zlib's header says nothing that a decoder with the whole output needs.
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
	checksum, summed := uint32(1), 0
	return func(n int) (int, error) {
		if used := decoder.Consumed(); used-forgotten >= forgetStep && s.file.Forget != nil {
			s.file.Forget(fileOffset+uint64(forgotten), uint64(used-forgotten))
			forgotten = used
		}
		done, err := decoder.Fill(n)
		// Summing is cheapest while the bytes are in the cache, but a CRC of the whole file will most likely make it needless.
		if s.file.intact.Load() == nil {
			checksum, summed = inflate.UpdateAdler32(checksum, buffer[summed:done]), done
		}
		if err != nil || done < len(buffer) {
			return done, err
		}
		trailer, err := decoder.Finish()
		if err != nil || len(buffer) > inflateStep && s.file.provesIntact() {
			return done, err
		}
		if c := cursor.New(trailer, cursor.Big); c.U32() != inflate.UpdateAdler32(checksum, buffer[summed:]) || c.Err() != nil {
			err = errChecksum
		}
		return done, err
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
		if done += read; err != nil || done < len(buffer) {
			return done, err
		}
		extra, err := io.Copy(io.Discard, io.LimitReader(decoder, 1))
		if extra > 0 {
			err = errTooLong
		}
		return done, err
	}
}

// ExpectCRC gives the CRC-32 that a .gnu_debuglink states for the whole file. If that proves right, which
// is thirty times as quick to find out as inflating, Verify need not reach a section's own checksum.
func (f *File) ExpectCRC(want uint32) {
	f.intact.CompareAndSwap(nil, new(sync.OnceValue(func() bool {
		var crc uint32
		for offset := uint64(0); offset < uint64(len(f.Data)); offset += forgetStep {
			crc = crc32.Update(crc, crc32.IEEETable, f.Data[offset:min(offset+forgetStep, uint64(len(f.Data)))])
			if f.Forget != nil && offset > 0 {
				f.Forget(offset, forgetStep)
			}
		}
		return crc == want
	})))
}

func (f *File) provesIntact() bool {
	check := f.intact.Load()
	return check != nil && (*check)()
}

// Close frees the sections that were inflated. Nothing may use them afterwards.
func (f *File) Close() error {
	for i := range f.Sections {
		if c := f.Sections[i].contents; c != nil && c.free != nil {
			c.populating.Wait()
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

// Verify reports whether the section is undamaged, as far as a checksum can tell. That may take inflating all of it.
func (c *Contents) Verify() bool {
	if c.start != nil && (c.size <= inflateStep || !c.file.provesIntact()) {
		c.Range(0, c.size)
	}
	return c.Err() == nil
}

// Range returns as much of a stretch as is there. Nothing from it may be shown before Verify has passed.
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
	c.populateAhead(ready)
	done, err := c.fill(int(min(ready+inflateStep, c.size)))
	if err != nil {
		c.err = fmt.Errorf("section %s cannot be decompressed: %w; copy or build the file again", c.name, err)
		return false
	}
	c.ready.Store(uint64(done))
	return true
}

// populateAhead leaves to another core the page faults of a long section, which are a fifth of the time that inflating takes.
func (c *Contents) populateAhead(ready uint64) {
	const least = 8 * populateStep
	start := (ready/populateStep + 1) * populateStep
	if ready < least || start < c.populated || start >= c.size {
		return
	}
	c.populated = min(start+populateStep, c.size)
	ahead := c.data[start:c.populated]
	c.populating.Go(func() { mapped.Populate(ahead) })
}
