package trace

import (
	"hash/maphash"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/trace/values"
)

// Record says where in the file a call's arguments or result are. It is zero if they were not recorded.
type Record uint64

func recordAt(chunk int64, position int) Record {
	return Record(chunk/tracefile.ChunkAlignment*tracefile.MaxChunkSize + int64(position))
}

// Value is an argument. Its name and text are safe to print on a terminal.
type Value = values.Value

// Values reads records, most quickly in the order of their calls. It is not safe for concurrent use.
type Values struct {
	trace *Trace
	// recent holds the last few chunks that were read, since a result lies after the arguments of later calls.
	recent [4]loadedChunk
	oldest int
}

type loadedChunk struct {
	chunkReader
	offset int64
	events []byte
}

// Values returns a reader of the trace's records.
func (t *Trace) Values() *Values { return &Values{trace: t} }

// Arguments returns those of a call.
func (v *Values) Arguments(r Record) []Value {
	if r == 0 {
		return nil
	}
	return v.trace.layouts.Arguments(v.bytes(r))
}

// Result returns the text of a call's result, or nothing.
func (v *Values) Result(r Record) string {
	if r == 0 {
		return ""
	}
	return v.trace.layouts.Result(v.bytes(r))
}

func (v *Values) hash(r Record) uint64 { return maphash.Bytes(v.trace.seed, v.bytes(r)) }

// bytes returns none if the file has changed since the record was met.
func (v *Values) bytes(r Record) []byte {
	events := v.chunk(int64(r / tracefile.MaxChunkSize * tracefile.ChunkAlignment))
	events = events[min(int(r%tracefile.MaxChunkSize), len(events)):]
	var one [1]tracefile.Event
	if e, _ := tracefile.DecodeEvents(one[:], events); len(e) == 1 && (e[0].Op == tracefile.Arguments || e[0].Op == tracefile.Result) {
		return e[0].Record(events)
	}
	return nil
}

func (v *Values) chunk(offset int64) []byte {
	for i := range v.recent {
		if v.recent[i].offset == offset {
			return v.recent[i].events
		}
	}
	c := &v.recent[v.oldest]
	v.oldest = (v.oldest + 1) % len(v.recent)
	c.file, c.size, c.offset, c.events = v.trace.file, v.trace.size, offset, nil
	if chunk, at, err := c.header(offset); err == nil {
		c.events, _ = c.read(chunk, at)
	}
	return c.events
}
