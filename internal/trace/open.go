package trace

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"slices"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/mapped"
	"github.com/backtrail/backtrail/internal/trace/values"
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
	index := index{chunkReader: chunkReader{file: file, size: size}, streams: map[uint32]*stream{}}
	if err := index.build(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	t := &Trace{
		Path: path, Timed: header.Flags&tracefile.Untimed == 0, Last: int(header.Last), Lost: header.Lost,
		file: file, size: size, modules: index.definitions.Modules, Selections: index.definitions.Selections, Patched: index.definitions.Patched,
		Crashes: index.definitions.Crashes, HasValues: len(index.definitions.Layouts) > 0, layouts: values.NewReader(index.definitions.Layouts), seed: maphash.MakeSeed(),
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

func (t *Trace) addThreads(x *index) {
	processes := map[uint32]tracefile.Process{}
	for _, p := range x.definitions.Processes {
		processes[p.ID] = p
	}
	clocks := clocks(x.definitions.Clocks)
	for _, s := range x.order {
		process := processes[s.origin.Process]
		thread := &Thread{
			Process: int(process.PID), ID: int(s.origin.Thread), Name: s.origin.Name, Program: process.Program,
			Size: s.size, clock: clocks[s.origin.Process], stream: s.origin.Stream, extents: s.extents,
		}
		if thread.clock == nil {
			thread.clock = &clock{}
		}
		if thread.Size > 0 {
			t.Threads = append(t.Threads, thread)
			t.findFirst(thread)
		}
	}
	// The file has them in the order in which their first buffers were written.
	slices.SortStableFunc(t.Threads, func(a, b *Thread) int { return cmp.Compare(a.first.Time, b.first.Time) })
}

// findFirst reads a thread's first event. Damage is left for Events to report.
func (t *Trace) findFirst(thread *Thread) {
	_ = t.Stored(thread, func(data []byte) bool {
		if first, _ := tracefile.DecodeEvents(make([]tracefile.Event, 1), data); len(first) > 0 {
			thread.first = Event{Time: thread.clock.time(first[0].Ticks), site: first[0].Operand}
		}
		return len(data) == 0
	})
}
