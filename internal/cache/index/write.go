package index

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"

	"github.com/backtrail/backtrail/internal/cache"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

// Contents is a part to be written.
type Contents struct {
	Name string
	Data []byte
}

// Build writes the index with a key, unless it exists or another process is at it. needed is about how large
// it will be. parts come in order of importance: those that would take the file past its limit are left out.
func Build(key Key, source string, needed uint64, parts func() []Contents) error {
	dir := cache.Dir(cache.Indexes)
	if dir == "" || key == "" {
		return errors.New("there is no cache to keep an index in")
	}
	// The temporary file is its own lock, so whoever comes after a killed writer takes it over.
	file, err := claim(filepath.Join(dir, string(key)+".tmp"))
	if file == nil {
		return err
	}
	defer file.Close()
	if existing := Open(key); existing != nil {
		return errors.Join(existing.Close(), os.Remove(file.Name()))
	}
	if err = file.Truncate(0); err == nil && min(needed, maxFileSize) > allowance(dir)/2 {
		err = errors.New("the disk is too small or too full for an index")
	}
	if err == nil {
		err = store(file, key, source, parts())
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

// allowance is what all the indexes may take: a quarter of the space that the disk would have
// free without them. One may take half of it, so that two in use do not push each other out.
func allowance(dir string) uint64 {
	return min((freeSpace(dir)+cache.IndexBytes())/4, cache.MaxIndexBytes)
}

// store writes an index and makes room for it. Writers take turns, or each would count on the same space.
func store(file *os.File, key Key, source string, parts []Contents) error {
	dir := filepath.Dir(file.Name())
	lock, err := lockFolder(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	limit := allowance(dir)
	if err := write(file, key, source, parts, int(limit/2)); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), key.path()); err != nil {
		return err
	}
	return cache.TrimIndexes(limit)
}

func write(file *os.File, key Key, source string, parts []Contents, limit int) (err error) {
	var sums, list []byte
	put := func(data []byte) {
		// Linux caches a write in pieces as large as it is, up to 2 MiB, and a reader who touches one maps it whole.
		const piece = 64 << 10
		for chunk := range slices.Chunk(data, piece) {
			if err == nil {
				_, err = file.Write(chunk)
			}
		}
	}
	for _, part := range parts {
		start := len(sums) / 4 * pageSize
		if len(part.Data) > limit-limit/256-start {
			continue
		}
		list = cursor.AppendU32s(append(list, part.Name+"\x00"...), start, len(part.Data))
		padding := make([]byte, -len(part.Data)&(pageSize-1))
		for page := range slices.Chunk(part.Data, pageSize) {
			sum := crc32.ChecksumIEEE(page)
			if len(page) < pageSize {
				sum = crc32.Update(sum, crc32.IEEETable, padding)
			}
			sums = binary.LittleEndian.AppendUint32(sums, sum)
		}
		put(part.Data)
		put(padding)
	}
	directory := append(cursor.AppendU32s([]byte(string(key)+"\x00"+source+"\x00"), len(sums)/4), list...)
	trailer := binary.LittleEndian.AppendUint32(cursor.AppendU32s(nil, len(directory)), crc32.ChecksumIEEE(directory))
	put(slices.Concat(sums, directory, trailer, []byte(magic)))
	return err
}
