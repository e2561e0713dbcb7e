// Package index keeps on disk what was worked out from a debug file, as named parts.
//
// It is only a cache. A file is written under another name and renamed when it is
// whole, it holds the key that it was made for, and each page is checked as it is
// read. One that fails any check is removed, and built again.
//
// A file is the parts, each padded to whole pages; the CRC-32 of each page; the
// directory; and a trailer with the directory's size, its CRC-32 and the magic number.
package index

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/backtrail/backtrail/internal/cache"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/mapped"
)

// magic holds the format's version. Raise it with any change to the format, or to the answers that are stored.
const magic = "btindex4"

const (
	pageSize         = 4096
	trailerSize      = 4 + 4 + len(magic)
	maxDirectorySize = 64 << 10
	// maxFileSize keeps offsets within 31 bits.
	maxFileSize = cache.MaxIndexBytes / 2
)

// Key stands for one state of one debug file, in hexadecimal.
type Key string

func (k Key) path() string { return filepath.Join(cache.Root(), cache.Indexes, string(k)+".index") }

// File is an open index. It is safe for concurrent use.
type File struct {
	// Source is the path that the debug file had.
	Source string

	file  *os.File
	parts map[string]Part
	// Pages are read into a sparse copy: a mapping would bring in many more than are asked for.
	data    []byte
	free    func()
	mu      sync.Mutex
	loaded  []atomic.Uint32
	damaged atomic.Bool
}

// Open returns the index with a key, or nil if there is no sound one.
func Open(key Key) *File {
	if key == "" || cache.Root() == "" {
		return nil
	}
	file, err := mapped.OpenRegular(key.path())
	if err != nil {
		return nil
	}
	f := &File{file: file, parts: map[string]Part{}}
	size, ok := f.readDirectory(key)
	if ok {
		f.data, f.free, err = mapped.Scratch(int(size))
	}
	if !ok || err != nil {
		file.Close()
		return nil
	}
	f.loaded = make([]atomic.Uint32, size/pageSize/32+1)
	return f
}

// Touch marks the index as used, to the hour, which keeps it from being the next to go. In a read-only cache it does nothing.
func (f *File) Touch() {
	if info, err := f.file.Stat(); err == nil && time.Since(info.ModTime()) > time.Hour {
		_ = os.Chtimes(f.file.Name(), time.Time{}, time.Now())
	}
}

func (f *File) read(offset, size int64) []byte {
	data := make([]byte, size)
	if _, err := f.file.ReadAt(data, offset); err != nil {
		return nil
	}
	return data
}

// readDirectory returns the size of the pages, if the file is whole and was made for the key.
func (f *File) readDirectory(key Key) (uint64, bool) {
	end, err := f.file.Seek(-int64(trailerSize), io.SeekEnd)
	trailer := cursor.New(f.read(end, int64(trailerSize)), cursor.Little)
	size, sum := int64(trailer.U32()), trailer.U32()
	if err != nil || string(trailer.Rest()) != magic || size > maxDirectorySize || end > maxFileSize {
		return 0, false
	}
	c := cursor.New(f.read(end-size, size), cursor.Little)
	if crc32.ChecksumIEEE(c.Rest()) != sum || Key(c.CString()) != key {
		return 0, false
	}
	f.Source = string(c.CString())
	pages := uint64(c.U32())
	for c.Left() > 0 {
		name, part := string(c.CString()), Part{f, uint64(c.U32()), uint64(c.U32())}
		if f.parts[name] = part; part.start+part.size > pages*pageSize {
			return 0, false
		}
	}
	return pages * pageSize, c.Err() == nil && pages*(pageSize+4) == uint64(end-size)
}

// Damaged reports whether a page has failed its check.
func (f *File) Damaged() bool { return f.damaged.Load() }

// Close frees what was read, and removes a file that was found damaged.
func (f *File) Close() error {
	f.free()
	err := f.file.Close()
	if f.Damaged() {
		// If it cannot be removed, it will fail the same check next time.
		_ = os.Remove(f.file.Name())
	}
	return err
}

// Part is a named stretch of an index.
type Part struct {
	file        *File
	start, size uint64
}

// Part returns a part, if the index has it.
func (f *File) Part(name string) (Part, bool) {
	part, ok := f.parts[name]
	return part, ok
}

// Len returns the part's size.
func (p Part) Len() uint64 { return p.size }

// Range returns as much of a stretch as is there, or nil if it is damaged.
func (p Part) Range(offset, size uint64) []byte {
	if offset >= p.size {
		return nil
	}
	start, end := p.start+offset, p.start+offset+min(size, p.size-offset)
	for page, last := start/pageSize, (end+pageSize-1)/pageSize; page < last; page++ {
		if !p.file.has(page) && !p.file.load(page, last) {
			return nil
		}
	}
	return p.file.data[start:end:end]
}

func (f *File) has(page uint64) bool { return f.loaded[page/32].Load()>>(page%32)&1 != 0 }

// load reads and checks a run of pages, up to the first that is already there.
func (f *File) load(first, limit uint64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	end := first
	for end < limit && !f.has(end) {
		end++
	}
	sums := f.read(int64(len(f.data))+4*int64(first), 4*int64(end-first))
	_, err := f.file.ReadAt(f.data[first*pageSize:end*pageSize], int64(first*pageSize))
	for page := first; page < end; page, sums = page+1, sums[4:] {
		if err != nil || sums == nil || crc32.ChecksumIEEE(f.data[page*pageSize:][:pageSize]) != binary.LittleEndian.Uint32(sums) {
			f.damaged.Store(true)
			return false
		}
		f.loaded[page/32].Or(1 << (page % 32))
	}
	return true
}
