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
	"os"
	"path/filepath"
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

	file        *mapped.File
	parts       map[string]Part
	pages, sums []byte
	// checked has a bit for each page that has been found to match its sum.
	checked []atomic.Uint32
	damaged atomic.Bool
}

// Open returns the index with a key, or nil if there is no sound one.
func Open(key Key) *File {
	if key == "" || cache.Root() == "" {
		return nil
	}
	file, err := mapped.Open(key.path())
	if err != nil {
		return nil
	}
	f := &File{file: file, parts: map[string]Part{}}
	if !f.readDirectory(key) {
		file.Close()
		return nil
	}
	f.checked = make([]atomic.Uint32, len(f.pages)/pageSize/32+1)
	return f
}

// Touch marks the index as used, to the hour, which keeps it from being the next to go. In a read-only cache it does nothing.
func (f *File) Touch() {
	if time.Since(f.file.Info.ModTime()) > time.Hour {
		_ = os.Chtimes(f.file.Path, time.Time{}, time.Now())
	}
}

// readDirectory reports whether the file is whole and was made for the key.
func (f *File) readDirectory(key Key) bool {
	data, end := f.file.Data, len(f.file.Data)-trailerSize
	trailer := cursor.New(data[max(end, 0):], cursor.Little)
	size, sum := int64(trailer.U32()), trailer.U32()
	if string(trailer.Rest()) != magic || size > int64(min(end, maxDirectorySize)) || end > maxFileSize {
		return false
	}
	start := end - int(size)
	c := cursor.New(data[start:end], cursor.Little)
	if crc32.ChecksumIEEE(c.Rest()) != sum || Key(c.CString()) != key {
		return false
	}
	f.Source = string(c.CString())
	pages := uint64(c.U32())
	for c.Left() > 0 {
		name, part := string(c.CString()), Part{f, uint64(c.U32()), uint64(c.U32())}
		if f.parts[name] = part; part.start+part.size > pages*pageSize {
			return false
		}
	}
	if c.Err() != nil || pages*(pageSize+4) != uint64(start) {
		return false
	}
	f.pages, f.sums = data[:pages*pageSize], data[pages*pageSize:start]
	return true
}

// Damaged reports whether a page has failed its check.
func (f *File) Damaged() bool { return f.damaged.Load() }

// Close unmaps the file, and removes it if it was found damaged.
func (f *File) Close() error {
	err := f.file.Close()
	if f.Damaged() {
		// If it cannot be removed, it will fail the same check next time.
		_ = os.Remove(f.file.Path)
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
	for page := start / pageSize; page*pageSize < end; page++ {
		if !p.file.isSound(page) {
			return nil
		}
	}
	return p.file.pages[start:end:end]
}

func (f *File) isSound(page uint64) bool {
	checked, bit := &f.checked[page/32], uint32(1)<<(page%32)
	if checked.Load()&bit != 0 {
		return true
	}
	if crc32.ChecksumIEEE(f.pages[page*pageSize:][:pageSize]) != binary.LittleEndian.Uint32(f.sums[4*page:]) {
		f.damaged.Store(true)
		return false
	}
	checked.Or(bit)
	return true
}
