package dump

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/format/minidump"
	"github.com/backtrail/backtrail/internal/format/unxz"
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
	magicSize = 8
)

// compression is a way that systemd-coredump, or a user, packs a dump.
type compression struct {
	magic string
	open  func(io.Reader) (io.Reader, error)
}

var compressions = []compression{
	{"\x28\xb5\x2f\xfd", func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) }},
	{"\x04\x22\x4d\x18", func(r io.Reader) (io.Reader, error) { return lz4.NewReader(r), nil }},
	{"\xfd7zXZ\x00", unxz.NewReader},
	{"\x1f\x8b", func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }},
}

func compressionOf(head []byte) *compression {
	for i, c := range compressions {
		if bytes.HasPrefix(head, []byte(c.magic)) {
			return &compressions[i]
		}
	}
	return nil
}

// spool copies a stream, decompressed, into a private temporary file, and maps that.
func spool(ctx context.Context, input io.Reader) (*mapped.File, error) {
	buffered := bufio.NewReaderSize(input, chunkSize)
	magic, _ := buffered.Peek(magicSize)
	input = buffered
	if c := compressionOf(magic); c != nil {
		var err error
		if input, err = c.open(buffered); err != nil {
			return nil, fmt.Errorf("it cannot be decompressed: %w", err)
		}
	}
	head, readErr := io.ReadAll(io.LimitReader(input, headSize))
	if _, err := formatOf(head); err != nil {
		if readErr != nil {
			err = fmt.Errorf("it cannot be read: %w", readErr)
		}
		return nil, err
	}
	size, err := sizeToCopy(head)
	if err != nil {
		return nil, err
	}
	out, err := mapped.CreateTemporary()
	if err != nil {
		return nil, err
	}
	defer out.Close()
	if err := copySparse(ctx, out, io.LimitReader(io.MultiReader(bytes.NewReader(head), input), size)); err != nil {
		return nil, err
	}
	return mapped.Map(out)
}

// sizeToCopy returns how much of a stream can belong to the dump that starts with head.
func sizeToCopy(head []byte) (int64, error) {
	size := uint64(len(head))
	switch {
	case size < headSize: // The stream has ended already.
	case minidump.Is(head):
		size = cmp.Or(minidump.Extent(head), maxSpooledSize)
	default:
		var err error
		if size, err = coreExtent(head); err != nil {
			return 0, err
		}
	}
	if size > maxSpooledSize {
		return 0, fmt.Errorf("it holds more than the limit of %s; decompress it to a file first", terminal.Size(maxSpooledSize))
	}
	return int64(size), nil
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
		if offset += int64(n); errors.Is(readErr, io.EOF) || errors.Is(readErr, io.ErrUnexpectedEOF) {
			return out.Truncate(offset)
		} else if readErr != nil {
			return fmt.Errorf("it is damaged after %s: %w", terminal.Size(uint64(offset)), readErr)
		}
	}
	return ctx.Err()
}
