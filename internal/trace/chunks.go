package trace

import (
	"bytes"
	"io"
	"slices"

	"github.com/backtrail/backtrail/internal/format/tracefile"
)

// extent is a part of the file in which a thread's chunks lie close together. Others' may lie between them.
type extent struct{ start, end int64 }

// chunkReader reads a file's chunks, with the same memory for each.
type chunkReader struct {
	file     io.ReaderAt
	size     int64
	window   [tracefile.BlockSize]byte
	contents []byte
	unpacker tracefile.Unpacker
}

// header returns the first chunk from an offset on, and where it starts. The error is io.EOF if there is none.
func (r *chunkReader) header(offset int64) (tracefile.Chunk, int64, error) {
	for offset < r.size {
		data := r.window[:min(int64(len(r.window)), r.size-offset)]
		if _, err := r.file.ReadAt(data, offset); err != nil {
			return tracefile.Chunk{}, offset, err
		}
		// Zeros are padding, or room that a process claimed just before it died.
		zeros := len(data) - len(bytes.TrimLeft(data, "\x00"))
		if zeros < tracefile.ChunkAlignment && zeros < len(data) {
			chunk, err := tracefile.ParseChunk(data)
			return chunk, offset, err
		}
		offset += int64(max(zeros&^(tracefile.ChunkAlignment-1), tracefile.ChunkAlignment))
	}
	return tracefile.Chunk{}, offset, io.EOF
}

// read returns as much as the file has of the contents of the chunk at an offset, unpacked. It is valid until the next.
func (r *chunkReader) read(chunk tracefile.Chunk, offset int64) ([]byte, error) {
	offset += tracefile.ChunkHeaderSize
	length := int(min(int64(chunk.Length), r.size-offset))
	if r.contents = slices.Grow(r.contents[:0], length)[:length]; length == 0 {
		return nil, nil
	}
	if _, err := r.file.ReadAt(r.contents, offset); err != nil || chunk.Kind != tracefile.KindPacked {
		return r.contents, err
	}
	return r.unpacker.Unpack(r.contents)
}

func holdsEvents(chunk tracefile.Chunk) bool {
	return chunk.Kind == tracefile.KindEvents || chunk.Kind == tracefile.KindPacked
}

// Stored passes each stretch of a thread's events to take, as they are encoded, until that returns false.
func (t *Trace) Stored(thread *Thread, take func(events []byte) bool) error {
	return t.eachChunk(thread, func(events []byte, _ int64, _ int) bool { return take(events) })
}

// eachChunk also tells take where the chunk is, and how much of the thread's Size it is.
func (t *Trace) eachChunk(thread *Thread, take func(events []byte, offset int64, size int) bool) error {
	r := chunkReader{file: t.file, size: t.size}
	// A program that still runs may add to its last chunk. Every pass must see the same events.
	left := thread.Size
	for _, extent := range thread.extents {
		for next := extent.start; next < extent.end; {
			chunk, offset, err := r.header(next)
			if err != nil {
				return err
			}
			if next = offset + int64(chunk.Size); chunk.Stream != thread.stream || !holdsEvents(chunk) {
				continue
			}
			chunk.Length = uint32(min(int64(chunk.Length), left))
			left -= int64(chunk.Length)
			events, err := r.read(chunk, offset)
			if err != nil || !take(events, offset, int(chunk.Length)) {
				return err
			}
		}
	}
	return nil
}
