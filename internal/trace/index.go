package trace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/tracefile"
)

// index is what one pass over the chunks' headers and the definitions finds.
type index struct {
	chunkReader
	definitions tracefile.Definitions
	streams     map[uint32]*stream
	order       []*stream
	// chunks counts those that have been seen.
	chunks int64
	cut    bool
	damage string
}

type stream struct {
	origin  tracefile.Origin
	extents []extent
	size    int64
	// next is the sequence number to come, and latest is what index.chunks was at the last.
	next   uint32
	latest int64
}

func (x *index) build() error {
	for next := int64(tracefile.BlockSize); x.damage == ""; x.chunks++ {
		chunk, offset, err := x.header(next)
		if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
			return err
		}
		if short := errors.Is(err, cursor.ErrShort); short || errors.Is(err, io.EOF) {
			x.cut = x.cut || short
			break
		}
		if err == nil {
			err = x.add(chunk, offset)
		}
		if err != nil {
			x.damage = fmt.Sprintf("it is damaged at byte %d, where %v", offset, err)
		}
		next = offset + int64(chunk.Size)
	}
	return nil
}

func (x *index) add(chunk tracefile.Chunk, offset int64) error {
	left := x.size - offset - tracefile.ChunkHeaderSize
	whole := int64(chunk.Length) <= left
	if !whole {
		x.cut, chunk.Length = true, uint32(left)
	}
	switch {
	case chunk.Kind == tracefile.KindDefinitions:
		data, err := x.read(chunk, offset)
		if err != nil {
			return err
		}
		if err := x.definitions.Parse(slices.Clone(data)); whole {
			return err
		}
	case chunk.Kind == tracefile.KindEvents, chunk.Kind == tracefile.KindPacked && whole:
		s := x.streams[chunk.Stream]
		if s == nil {
			s = &stream{}
			x.streams[chunk.Stream], x.order = s, append(x.order, s)
		}
		if chunk.Sequence != s.next {
			return errors.New("a thread's chunks are out of order")
		}
		s.add(chunk, offset, x.chunks)
	}
	return nil
}

// add lengthens the last extent where it can, so that the index does not grow with the trace.
// To step over another's chunk costs less than to decode a few hundred bytes.
func (s *stream) add(chunk tracefile.Chunk, offset, number int64) {
	const bytesForEachStep = 256
	if len(s.extents) == 0 || number-s.latest > 2+int64(chunk.Length)/bytesForEachStep {
		s.extents = append(s.extents, extent{start: offset})
	}
	s.extents[len(s.extents)-1].end = offset + int64(chunk.Size)
	s.origin, s.next, s.latest, s.size = chunk.Origin, s.next+1, number, s.size+int64(chunk.Length)
}

// whyCut says why calls are missing from the end, or is empty.
func (x *index) whyCut(header tracefile.Header) string {
	switch {
	case x.damage != "":
		return x.damage
	case header.Flags.Why() != "":
		return header.Flags.Why()
	case x.cut || x.size < int64(header.Blocks)*tracefile.BlockSize:
		return "the file is cut short"
	}
	return ""
}
