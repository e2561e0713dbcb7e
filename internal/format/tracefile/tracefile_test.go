package tracefile

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// disk is a file that cannot grow past a size.
type disk struct {
	data []byte
	room int
}

var errFull = errors.New("full")

func (d *disk) WriteAt(data []byte, offset int64) (int, error) {
	end := int(offset) + len(data)
	if end > d.room {
		return 0, errFull
	}
	d.data = append(d.data, make([]byte, max(end-len(d.data), 0))...)
	return copy(d.data[offset:], data), nil
}

// contents is all that a file holds.
type contents struct {
	Header
	Definitions
	kinds  []Kind
	events []byte
}

func readAll(t *testing.T, data []byte) contents {
	t.Helper()
	header, err := ParseHeader(data)
	all := contents{Header: header}
	for rest := data[BlockSize:]; err == nil && len(bytes.Trim(rest, "\x00")) > 0; {
		var chunk Chunk
		if chunk, err = ParseChunk(rest); err != nil {
			break
		}
		used := rest[ChunkHeaderSize:][:chunk.Length]
		switch chunk.Kind {
		case KindDefinitions:
			err, used = all.Parse(used), nil
		case KindPacked:
			used, err = new(Unpacker).Unpack(used)
		}
		all.kinds, all.events, rest = append(all.kinds, chunk.Kind), append(all.events, used...), rest[chunk.Size:]
	}
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func calls(n int) (events []byte) {
	for i := range n {
		events = AppendEvent(AppendEvent(events, Event{Ticks: uint64(i % 7), Operand: 1, Op: Enter}), Event{Ticks: 3})
	}
	return events
}

func TestTheBytesOfEvents(t *testing.T) {
	for spelled, event := range map[string]Event{
		"\x06":                 {Ticks: 3},
		"\x80\x01":             {Ticks: 64},
		"\x03\x02":             {Ticks: 1, Operand: 2, Op: Enter},
		"\x01\x80\x80\x80\x08": {Operand: MaxSite, Op: Enter},
		"\x09\x00\x02":         {Ticks: 4, Operand: 2, Op: Unwind},
		"\x91\x03\x00\x00":     {Ticks: 200, Op: End},
	} {
		if got := AppendEvent(nil, event); string(got) != spelled {
			t.Errorf("%+v is written as %q, want %q", event, got, spelled)
		}
		if got, rest := DecodeEvents(make([]Event, 2), []byte(spelled)); !slices.Equal(got, []Event{event}) || len(rest) > 0 {
			t.Errorf("%q is read as %+v and %q", spelled, got, rest)
		}
		if got, _ := DecodeEvents(make([]Event, 2), []byte(spelled[:len(spelled)-1])); len(got) > 0 {
			t.Errorf("a part of %q is read as %+v", spelled, got)
		}
	}
}

func TestEventsAreReadCountedAndDelayed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var data []byte
		var entries []int
		var ticks uint64
		events := make([]Event, rapid.IntRange(0, 30).Draw(t, "count"))
		for i := range events {
			e := Event{Ticks: rapid.Uint64Range(0, 1<<40).Draw(t, "ticks"), Op: Op(rapid.IntRange(0, int(End)).Draw(t, "op"))}
			if e.Op == Enter || e.Op == Unwind {
				e.Operand = rapid.Uint32Range(1, MaxSite).Draw(t, "operand")
			}
			if e.Op == Enter {
				entries = append(entries, i)
			}
			events[i], data, ticks = e, AppendEvent(data, e), ticks+e.Ticks
		}
		if got, rest := DecodeEvents(make([]Event, 40), data); !slices.Equal(got, events) || len(rest) > 0 {
			t.Fatalf("read %+v and %q", got, rest)
		}
		if gotCalls, gotTicks := Tally(data); gotCalls != uint64(len(entries)) || gotTicks != ticks {
			t.Fatalf("counted %d calls and %d ticks", gotCalls, gotTicks)
		}
		if len(entries) > 0 && entries[0] == 0 {
			events[0].Ticks += 5
			if got, _ := DecodeEvents(make([]Event, 40), Delay(data, 5)); !slices.Equal(got, events) {
				t.Fatalf("5 ticks later there is %+v", got)
			}
		}
	})
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	want := Definitions{
		Processes:  []Process{{1, 42, "/bin/p"}},
		Clocks:     []Clock{{1, 1 << 50, 1 << 60}},
		Crashes:    []Crash{{PID: 7, Thread: 8, Signal: "SIGSEGV", Kind: "null-dereference"}},
		Selections: []Selection{{Only: []string{"^a", "b$"}, Exclude: []string{"c"}}},
		Patched:    []Patched{{"/bin/p", 10, 2, 1}},
		Names:      []Name{{Site: 1, Inlined: true, Imported: true, Callee: Place{"f", "p.c", 3}, Linkage: "_Z1fv", Callers: []Place{{"main", "p.c", 9}, {}}}},
	}
	for _, gaps := range [][]Gap{nil, {{43, "/bin/q", "is static"}}} {
		file := disk{room: 1 << 20}
		w, _ := NewWriter(&file, Header{Last: 7})
		if readAll(t, file.data).Flags != Unfinished {
			t.Error("a trace that is being written does not say so")
		}
		w.Process(want.Processes[0])
		w.Clock(want.Clocks[0])
		w.Name(want.Names[0])
		w.Selection(want.Selections[0])
		w.Crash(want.Crashes[0])
		w.Patched(want.Patched[0])
		for _, gap := range gaps {
			w.Gap(gap)
		}
		w.Events(Origin{Stream: 1}, calls(2))
		w.Events(Origin{Stream: 1}, calls(10000))
		if err := w.Close(); err != nil {
			t.Fatal(err)
		}
		got := readAll(t, file.data)
		want.Gaps = gaps
		if diff := cmp.Diff(want, got.Definitions, cmpopts.IgnoreUnexported(want)); diff != "" {
			t.Error(diff)
		}
		if !slices.Equal(got.kinds, []Kind{KindDefinitions, KindEvents, KindPacked}) || !bytes.Equal(got.events, append(calls(2), calls(10000)...)) {
			t.Errorf("the chunks are %v, with %d bytes of events", got.kinds, len(got.events))
		}
		if file.data[len(Magic)] != 2 || got.Flags&^HasGaps != 0 || got.Last != 7 || int(got.Blocks)*BlockSize != len(file.data) {
			t.Errorf("version %d, header %+v, length %d", file.data[len(Magic)], got.Header, len(file.data))
		}
	}
}

// The reader is huff0's. A code outlives the bytes that it was made for, so each chunk here has others.
func TestPackedBytesComeBack(t *testing.T) {
	var p packer
	random, packedCount := rand.New(rand.NewPCG(1, 2)), 0
	for i := range 3 * maxCodeUses {
		events, spread := make([]byte, leastToPack+i), []float64{0, 0.3, 2, 10, 1000}[i/3%5]
		if i%100 == 99 {
			events = make([]byte, MaxEvents)
		}
		for at := range events {
			events[at] = byte(int(random.ExpFloat64()*spread) + i/100)
		}
		packed, worthwhile := p.pack(events)
		if packed == nil {
			continue
		}
		if got, err := new(Unpacker).Unpack(packed); err != nil || !bytes.Equal(got, events) {
			t.Fatalf("chunk %d comes back otherwise: %v", i, err)
		}
		if worthwhile {
			packedCount++
		}
	}
	if packedCount < 2*maxCodeUses {
		t.Errorf("only %d chunks were packed", packedCount)
	}
}

func TestAFullDiskCountsWhatIsLost(t *testing.T) {
	file := disk{room: 2048}
	w, _ := NewWriter(&file, Header{})
	for range 20 {
		w.Events(Origin{Stream: 1}, calls(100))
	}
	err := w.Close()
	got := readAll(t, file.data)
	if kept, _ := Tally(got.events); !errors.Is(err, errFull) || got.Flags != WriteFailed || kept == 0 || kept+got.Lost != 2000 {
		t.Errorf("%v: it kept %d calls, and the header is %+v", err, kept, got.Header)
	}
}

func TestDamageIsRefused(t *testing.T) {
	header := func(data string) error { _, err := ParseHeader([]byte(data)); return err }
	chunk := func(size, used uint32) error {
		_, err := ParseChunk(append(cursor.AppendU32s(nil, 1, size, used), make([]byte, 36)...))
		return err
	}
	definitions := func(data string) error { return new(Definitions).Parse([]byte(data)) }
	_, packed := new(Unpacker).Unpack([]byte("\x10\xff\xff"))
	for i, c := range []struct {
		err  error
		want string
	}{
		{header("\x7fELF"), "not a trace"},
		{header(Magic + "\x01"), "cut short"},
		{header(Magic + "\x03" + strings.Repeat("\x00", 30)), "version 3"},
		{chunk(40, 0), "impossible size"},
		{chunk(52, 0), "impossible size"},
		{chunk(56, 9), "impossible size"},
		{chunk(MaxChunkSize+8, 0), "impossible size"},
		{definitions("\x01\x01\x01"), "lacks some of its fields"},
		{definitions("\x04\x01\x00"), "numbered 0"},
		{definitions("\x06\x03\x01\x00\x05"), "not defined"},
		{packed, "Huffman"},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("case %d gives %v, want %q", i, c.err, c.want)
		}
	}
}
