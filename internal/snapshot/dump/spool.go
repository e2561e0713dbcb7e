package dump

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/format/minidump"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/terminal"
)

const (
	// maxSpooledSize bounds a decompressed dump, holes included.
	maxSpooledSize = 256 << 30
	// headSize is enough for the program headers of a core with 290,000 segments.
	headSize  = 16 << 20
	chunkSize = 1 << 20
	holeSize  = 4 << 10
)

// spool copies a dump into a private temporary file, and maps that.
func (d *opened) spool(ctx context.Context, input io.Reader) error {
	var s stream
	contents, err := s.unwrap(input)
	if err != nil {
		return cmp.Or(s.damage(), err)
	}
	for _, date := range s.dates {
		d.hints.WrittenIn(date)
	}
	head, _ := io.ReadAll(io.LimitReader(contents, headSize))
	size, err := sizeToCopy(head)
	if err = cmp.Or(s.damage(), err); err != nil {
		return err
	}
	out, err := mapped.CreateTemporary()
	if err != nil {
		return err
	}
	defer out.Close()
	if err := copySparse(ctx, out, io.LimitReader(io.MultiReader(bytes.NewReader(head), contents), size)); err != nil {
		return err
	}
	if d.unchecked, err = s.finish(); err != nil {
		return err
	}
	d.File, err = mapped.Map(out)
	return err
}

// sizeToCopy returns how much of a stream can belong to the dump that starts with head.
func sizeToCopy(head []byte) (int64, error) {
	size := uint64(len(head))
	_, err := formatOf(head)
	switch {
	case err != nil:
	case size < headSize: // The stream has ended already.
	case minidump.Is(head):
		size, err = minidump.Extent(head)
		size = cmp.Or(size, maxSpooledSize)
	default:
		size, err = coreExtent(head)
	}
	if size > maxSpooledSize {
		return 0, fmt.Errorf("it holds more than the limit of %s; decompress it to a file first", terminal.Size(maxSpooledSize))
	}
	return int64(size), err
}

// coreExtent returns where the last segment of a core ends.
func coreExtent(head []byte) (uint64, error) {
	file, err := elf.Parse(head)
	if err != nil {
		return 0, fmt.Errorf("going by its first %s, %w", terminal.Size(headSize), err)
	}
	size := uint64(len(head))
	for _, segment := range file.Segments {
		size = max(size, segment.Offset+min(segment.FileSize, ^segment.Offset))
	}
	return size, nil
}

// copySparse copies a stream, and leaves holes for its pages of zeros. A stream
// that breaks off gives a file that is cut short, which the readers explain.
func copySparse(ctx context.Context, out *os.File, input io.Reader) error {
	chunk, zeros := make([]byte, chunkSize), make([]byte, holeSize)
	var offset int64
	for ctx.Err() == nil {
		n, readErr := io.ReadFull(input, chunk)
		for start, end := 0, 0; start < n; start = end + holeSize {
			for end = start; end < n && !bytes.HasPrefix(chunk[end:n], zeros); {
				end = min(end+holeSize, n)
			}
			if _, err := out.WriteAt(chunk[start:end], offset+int64(start)); err != nil {
				return fmt.Errorf("cannot decompress it; point TMPDIR at a folder with room: %w", err)
			}
		}
		if offset += int64(n); readErr != nil {
			return out.Truncate(offset)
		}
	}
	return ctx.Err()
}
