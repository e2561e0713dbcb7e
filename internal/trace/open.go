package trace

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/mapped"
)

// Open opens a trace file. One that the linked runtime wrote holds no names, so
// they come from the files that finder finds, which is not used after Open returns.
func Open(path string, finder *locate.Finder) (*Trace, error) {
	file, err := mapped.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	t, err := New(path, file, info.Size(), finder)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	t.closer = file
	return t, nil
}

// New is Open for a trace that is somewhere other than a file. finder may be nil.
func New(path string, file io.ReaderAt, size int64, finder *locate.Finder) (*Trace, error) {
	block := make([]byte, min(size, tracefile.BlockSize))
	if _, err := io.ReadFull(io.NewSectionReader(file, 0, size), block); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	header, err := tracefile.ParseHeader(block)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	index := index{file: file, size: size, streams: map[uint32]*stream{}}
	if err := index.read(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	t := &Trace{
		Path: path, Timed: header.Flags&tracefile.Untimed == 0, Last: int(header.Last), Lost: header.Lost,
		file: file,
	}
	cut := index.whyCut(header)
	t.endsEarly, t.Incomplete = cut != "", WhyIncomplete(cut, index.definitions.Gaps)
	t.addThreads(&index)
	names := index.definitions.Names
	if len(names) == 0 && len(t.Threads) > 0 {
		err = mapped.Guard(func() error {
			names = t.nameSites(&index.definitions, finder)
			return nil
		})
	}
	t.addSites(names)
	return t, err
}

// index is what one pass over the chunks' headers and the definitions finds.
type index struct {
	file        io.ReaderAt
	size        int64
	definitions tracefile.Definitions
	streams     map[uint32]*stream
	order       []*stream
	cut         bool
	damage      string
}

type stream struct {
	origin tracefile.Origin
	chunks []extent
	next   uint32
}

func (x *index) read() error {
	window := make([]byte, tracefile.BlockSize)
	for offset := int64(tracefile.BlockSize); offset < x.size && x.damage == ""; {
		data := window[:min(int64(len(window)), x.size-offset)]
		if _, err := x.file.ReadAt(data, offset); err != nil {
			return err
		}
		// Zeros are padding, or room that a process claimed just before it died.
		if zeros := len(data) - len(bytes.TrimLeft(data, "\x00")); zeros >= tracefile.ChunkAlignment || zeros == len(data) {
			offset += int64(max(zeros&^(tracefile.ChunkAlignment-1), tracefile.ChunkAlignment))
			continue
		}
		chunk, err := tracefile.ParseChunk(data)
		if errors.Is(err, cursor.ErrShort) {
			x.cut = true
			break
		}
		if err == nil {
			err = x.add(chunk, offset+tracefile.ChunkHeaderSize)
		}
		if err != nil {
			x.damage = fmt.Sprintf("it is damaged at byte %d, where %v", offset, err)
		}
		offset += int64(chunk.Size)
	}
	return nil
}

func (x *index) add(chunk tracefile.Chunk, offset int64) error {
	whole := int64(chunk.Length) <= x.size-offset
	if !whole {
		x.cut, chunk.Length = true, uint32(x.size-offset)
	}
	switch {
	case chunk.Kind == tracefile.KindDefinitions:
		data := make([]byte, chunk.Length)
		if _, err := io.ReadFull(io.NewSectionReader(x.file, offset, int64(len(data))), data); err != nil {
			return err
		}
		if err := x.definitions.Parse(data); whole {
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
		s.origin, s.next = chunk.Origin, s.next+1
		if chunk.Length > 0 {
			s.chunks = append(s.chunks, extent{offset, chunk.Length, chunk.Kind == tracefile.KindPacked})
		}
	}
	return nil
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

func (t *Trace) addThreads(x *index) {
	processes := map[uint32]tracefile.Process{}
	for _, p := range x.definitions.Processes {
		processes[p.ID] = p
	}
	clocks := clocks(x.definitions.Clocks)
	began := map[*Thread]int64{}
	for _, s := range x.order {
		process := processes[s.origin.Process]
		thread := &Thread{
			Process: int(process.PID), ID: int(s.origin.Thread), Name: s.origin.Name, Program: process.Program,
			clock: clocks[s.origin.Process], chunks: s.chunks,
		}
		if thread.clock == nil {
			thread.clock = &clock{}
		}
		for _, chunk := range s.chunks {
			thread.Size += int64(chunk.length)
		}
		if thread.Size > 0 {
			t.Threads = append(t.Threads, thread)
			began[thread] = t.firstTime(thread)
		}
	}
	// The file has them in the order in which their first buffers were written.
	slices.SortStableFunc(t.Threads, func(a, b *Thread) int { return cmp.Compare(began[a], began[b]) })
}

// firstTime returns the time of a thread's first event. Damage is left for Events to report.
func (t *Trace) firstTime(thread *Thread) int64 {
	chunk := thread.chunks[0]
	data := make([]byte, chunk.length)
	_, err := t.file.ReadAt(data, chunk.offset)
	if err == nil && chunk.packed {
		data, err = new(tracefile.Unpacker).Unpack(data)
	}
	if err == nil {
		if first, _ := tracefile.DecodeEvents(make([]tracefile.Event, 1), data); len(first) > 0 {
			return thread.clock.time(first[0].Ticks)
		}
	}
	return 0
}
