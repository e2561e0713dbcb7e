// Package tracefile reads and writes the bytes of a call trace. The format is our
// own: docs/internals/trace-format.md specifies it, and runtime/src/trace writes it too.
package tracefile

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

const (
	// Magic starts every trace.
	Magic = "\x89BTRACE\n"
	// Version is the one that we write, and the newest that we read.
	Version = 2
	// BlockSize is the size of the header, and the unit of a file's length.
	BlockSize = 256
	// ChunkHeaderSize is the size of what precedes a chunk's bytes.
	ChunkHeaderSize = 48
	// MaxChunkSize bounds a chunk, and what it expands to.
	MaxChunkSize = 1 << 20
	// ChunkAlignment divides every chunk's offset and size.
	ChunkAlignment = 8
)

// Flags say what a trace lacks.
type Flags uint32

// The flags.
const (
	// Unfinished is set until the recorder has written everything.
	Unfinished Flags = 1 << iota
	// WriteFailed means that the file could not grow.
	WriteFailed
	// Overrun means that the program ran out of memory or buffers to record in.
	Overrun
	// Untimed means that the events have no times.
	Untimed
	// Stopped means that the recorder was told to stop while a program ran on.
	Stopped
	// Overwritten means that a program damaged the buffers.
	Overwritten
	// HasGaps means that the trace defines a Gap.
	HasGaps
)

// Why says why a trace with these flags ends early, or is empty.
func (f Flags) Why() string {
	switch {
	case f&WriteFailed != 0:
		return "the file could not grow while the program ran, as when the disk is full"
	case f&Overrun != 0:
		return "the program ran out of memory or buffers to record in"
	case f&Overwritten != 0:
		return "the program wrote over the buffers that held its calls"
	case f&Unfinished != 0:
		return "its recorder was killed, or is still running"
	case f&Stopped != 0:
		return "recording was stopped while a process ran on"
	}
	return ""
}

// Header starts the file.
type Header struct {
	Flags Flags
	// Blocks is the length that the file should have.
	Blocks uint32
	// Lost counts the calls that were made but could not be kept.
	Lost uint64
	// Last, unless zero, is how many of each thread's last calls were kept.
	Last uint32
}

// errNotTrace means that the data does not start as a trace does.
var errNotTrace = errors.New("it is not a trace; make one with `backtrail trace record`, or from a text log with `backtrail trace import`")

// ParseHeader reads the start of a file.
func ParseHeader(data []byte) (Header, error) {
	if !bytes.HasPrefix(data, []byte(Magic)) {
		return Header{}, errNotTrace
	}
	c := cursor.At(data, cursor.Little, uint64(len(Magic)))
	version := c.U32()
	header := Header{Flags: Flags(c.U32()), Blocks: c.U32(), Lost: c.U64(), Last: c.U32()}
	if c.Err() != nil {
		return Header{}, errors.New("it is cut short inside its header")
	}
	if version == 0 || version > Version {
		return Header{}, fmt.Errorf("it is a trace of version %d, and this backtrail reads up to version %d; use a newer one", version, Version)
	}
	return header, nil
}

// Bytes returns the file's first block.
func (h Header) Bytes() []byte {
	data := cursor.AppendU32s([]byte(Magic), Version, uint32(h.Flags), h.Blocks, uint32(h.Lost), uint32(h.Lost>>32), h.Last)
	return append(data, make([]byte, BlockSize-len(data))...)
}

// Kind is what a chunk holds.
type Kind uint32

// The kinds. A chunk of any other is skipped.
const (
	KindEvents      Kind = 1
	KindDefinitions Kind = 2
	KindPacked      Kind = 3
)

// Origin is the thread that a chunk's events come from.
type Origin struct {
	// Stream is unique to one thread of one process, as Process is to one run of a program.
	Stream, Process uint32
	// Thread is the system's ID for it.
	Thread uint32
	Name   string
}

// Chunk is a chunk's header.
type Chunk struct {
	Kind Kind
	// Size includes the header and padding, and Length is that of the contents.
	Size, Length uint32
	// Sealed means that Length will not grow.
	Sealed   bool
	Sequence uint32
	Origin
}

// Offsets in a chunk's header of the words that change while a program fills it.
const (
	UsedOffset   = 8
	SealedOffset = 12
)

// ParseChunk reads the ChunkHeaderSize bytes of a chunk's header.
func ParseChunk(data []byte) (Chunk, error) {
	c := cursor.New(data, cursor.Little)
	chunk := Chunk{Kind: Kind(c.U32()), Size: c.U32(), Length: c.U32()}
	if sealed := c.U32(); sealed != 0 {
		chunk.Sealed, chunk.Length = true, sealed-1
	}
	chunk.Stream, chunk.Sequence, chunk.Process, chunk.Thread = c.U32(), c.U32(), c.U32(), c.U32()
	name, _, _ := bytes.Cut(c.Bytes(16), []byte{0})
	chunk.Name = string(name)
	if c.Err() != nil {
		return chunk, c.Err()
	}
	if chunk.Size < ChunkHeaderSize || chunk.Size > MaxChunkSize || chunk.Size%ChunkAlignment != 0 || chunk.Length > chunk.Size-ChunkHeaderSize {
		return chunk, errors.New("a chunk has an impossible size")
	}
	return chunk, nil
}

// appendChunk appends a whole chunk.
func appendChunk(data []byte, kind Kind, origin Origin, sequence uint32, contents []byte) []byte {
	padding := -len(contents) & (ChunkAlignment - 1)
	length := uint32(len(contents))
	data = cursor.AppendU32s(data, uint32(kind), ChunkHeaderSize+length+uint32(padding), length, 0,
		origin.Stream, sequence, origin.Process, origin.Thread)
	var name [16]byte
	copy(name[:], origin.Name)
	return append(append(append(data, name[:]...), contents...), make([]byte, padding)...)
}
