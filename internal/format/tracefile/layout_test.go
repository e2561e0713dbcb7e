package tracefile

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheBytesOfRecords(t *testing.T) {
	const spelled = "\x03\x01" + "\x01\x86\x80\x80\x40\x07\x01\x2a" + "\x01\x85\x80\x80\x40\x08\x00" + "\x04"
	data := AppendRecord(AppendRecord([]byte("\x03\x01"), Arguments, []byte("\x07\x01\x2a")), Result, []byte("\x08\x00"))
	if data = append(data, 4); string(data) != spelled {
		t.Fatalf("the events are written as %q", data)
	}
	events, rest := DecodeEvents(make([]Event, 8), data)
	if len(events) != 4 || len(rest) > 0 || events[1].Op != Arguments || events[2].Op != Result {
		t.Fatalf("they are read as %+v and %q", events, rest)
	}
	if a, r := events[1].Record(data), events[2].Record(data); string(a) != "\x07\x01\x2a" || string(r) != "\x08\x00" {
		t.Errorf("the records are %q and %q", a, r)
	}
	if calls, ticks := Tally(data); calls != 1 || ticks != 3 {
		t.Errorf("they count as %d calls and %d ticks", calls, ticks)
	}
	if events, _ := DecodeEvents(events, data[:9]); len(events) != 1 {
		t.Errorf("a part of a record is read: %+v", events)
	}
}

func writeLayout(layout Layout) []byte {
	file := disk{room: 1 << 20}
	w, _ := NewWriter(&file, Header{})
	w.Layout(layout)
	_ = w.Close() // There is room.
	return file.data
}

func TestALayoutIsReadAsItWasWritten(t *testing.T) {
	some := []Part{{Text: "Some("}, {Form: Integer, Bits: 32, Signed: true}, {Text: ")"}}
	want := Layout{ID: 7, Values: []Value{
		{"path", []Part{{Form: CString}}},
		{"limit", []Part{{Form: Choice, Bits: 32, Cases: []Case{{Number: 1, Parts: some}, {Default: true, Parts: []Part{{Text: "None"}}}}}}},
	}}
	data := writeLayout(want)
	if diff := cmp.Diff([]Layout{want}, readAll(t, data).Layouts); diff != "" {
		t.Error(diff)
	}
}

func TestALayoutThatNestsTooDeeplyIsRefused(t *testing.T) {
	var parts []Part
	for range maxNesting + 1 {
		parts = []Part{{Form: Behind, Cases: []Case{{Parts: parts}}}}
	}
	data := writeLayout(Layout{Values: []Value{{Parts: parts}}})[BlockSize:]
	chunk, _ := ParseChunk(data)
	if err := new(Definitions).Parse(data[ChunkHeaderSize:][:chunk.Length]); err == nil || !strings.Contains(err.Error(), "too deeply") {
		t.Errorf("the error is %v", err)
	}
}
