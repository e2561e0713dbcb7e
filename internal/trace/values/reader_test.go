package values

import (
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/backtrail/backtrail/internal/format/tracefile"
)

// everyForm has a record for each kind of part, as docs/internals/trace-format.md spells it.
var everyForm = []struct {
	part         tracefile.Part
	fields, want string
}{
	{tracefile.Part{Text: "{...}\x1b"}, "", `{...}\x1b`},
	{tracefile.Part{Form: tracefile.Integer, Bits: 32, Signed: true}, "\x04\xfd\xff\xff\xff", "-3"},
	{tracefile.Part{Form: tracefile.Integer, Bits: 5, Signed: true}, "\x01\x1f", "-1"},
	{tracefile.Part{Form: tracefile.Integer, Bits: 64}, "\x00", "0"},
	{tracefile.Part{Form: tracefile.Integer, Bits: 128}, "\x01\x01\x01\x01", "18446744073709551617"},
	{tracefile.Part{Form: tracefile.Bool, Bits: 1}, "\x01\x01", "true"},
	{tracefile.Part{Form: tracefile.Character, Bits: 8, Signed: true}, "\x01\n", `10 '\n'`},
	{tracefile.Part{Form: tracefile.Float, Bits: 32}, "\x04\x00\x00\xc0\x3f", "1.5"},
	{tracefile.Part{Form: tracefile.Float, Bits: 80}, "\x08\x00\x00\x00\x00\x00\x00\x00\x80\x02\xfd\x3f", "0.25"},
	{tracefile.Part{Form: tracefile.Float, Bits: 128}, "\x00\x08\x00\x00\x00\x00\x00\x00\xfd\x3f", "0.25"},
	{tracefile.Part{Form: tracefile.Enum, Bits: 32, Cases: []tracefile.Case{{Number: 2, Parts: literal("TWO")}}}, "\x01\x02", "TWO"},
	{tracefile.Part{Form: tracefile.Pointer}, "\x02\x34\x12", "0x1234"},
	{tracefile.Part{Form: tracefile.CString}, "\x01\x10\x04a\x1b\"\x00", `"a\033\""`},
	{tracefile.Part{Form: tracefile.CString}, "\x01\x10\x02a\xc3", `"a"...`},
	{tracefile.Part{Form: tracefile.CString}, "\x01\x10\x00", "0x10"},
	{tracefile.Part{Form: tracefile.MaybeCString}, "\x01\x10\x02\x01\x00", "0x10"},
	{tracefile.Part{Form: tracefile.String}, "\x01\x02\x02a\x00", `"a\000"`},
	{tracefile.Part{Form: tracefile.String}, "\x01\x02\x00", "<unreadable>"},
	{tracefile.Part{Form: tracefile.Choice, Cases: []tracefile.Case{{Parts: literal("None")}, {Default: true, Parts: parts{{Form: tracefile.Pointer}}}}}, "\x01\x07\x01\x09", "0x9"},
	{tracefile.Part{Form: tracefile.Behind, Cases: []tracefile.Case{{Parts: parts{{Form: tracefile.Integer, Bits: 8}}}}}, "\x00\x01\x05", "5"},
	{tracefile.Part{Form: tracefile.Behind, Cases: []tracefile.Case{{}}}, "\x08\x01\x00\x00\x00\x00\x00\x00\x00", "@0x1: <unreadable>"},
}

func layoutOf(all ...tracefile.Part) tracefile.Layout {
	return tracefile.Layout{ID: 1, Values: []tracefile.Value{{Name: "v", Parts: all}}}
}

func TestEveryFormIsRead(t *testing.T) {
	for _, c := range everyForm {
		reader, record := NewReader([]tracefile.Layout{layoutOf(c.part)}), []byte("\x01"+c.fields)
		if got := reader.Arguments(record); !slices.Equal(got, []Value{{"v", c.want}}) {
			t.Errorf("%q is read as %q, want %q", record, got, c.want)
		}
		if got := reader.Result(record[:len(record)-1]); got != "" {
			t.Errorf("a part of %q is read as %q", record, got)
		}
	}
}

func TestALayoutCannotMakeARecordLong(t *testing.T) {
	long := tracefile.Part{Text: strings.Repeat("x", maxText/2)}
	if got := NewReader([]tracefile.Layout{layoutOf(slices.Repeat(parts{long}, 1<<16)...)}).Arguments([]byte{1}); got != nil {
		t.Errorf("there are %d values", len(got))
	}
}

type memoryFile []byte

func (f *memoryFile) WriteAt(data []byte, offset int64) (int, error) {
	*f = append(*f, make([]byte, max(int(offset)+len(data)-len(*f), 0))...)
	return copy((*f)[offset:], data), nil
}

// FuzzRecords reads a chunk of definitions, and the records in a chunk of events.
func FuzzRecords(f *testing.F) {
	for _, c := range everyForm {
		var file memoryFile
		w, _ := tracefile.NewWriter(&file, tracefile.Header{})
		w.Layout(layoutOf(c.part))
		w.Selection(tracefile.Selection{Only: []string{"a"}})
		w.Patched(tracefile.Patched{Path: "a", Functions: 1})
		w.Flush()
		chunk, _ := tracefile.ParseChunk(file[tracefile.BlockSize:])
		f.Add([]byte(file[tracefile.BlockSize+tracefile.ChunkHeaderSize:][:chunk.Length]), tracefile.AppendRecord([]byte{1, 1}, tracefile.Arguments, []byte("\x01"+c.fields)))
	}
	f.Fuzz(func(t *testing.T, definitions, data []byte) {
		var d tracefile.Definitions
		_ = d.Parse(definitions) // What came before an error is still used.
		reader := NewReader(d.Layouts)
		events, _ := tracefile.DecodeEvents(make([]tracefile.Event, 64), data)
		for _, e := range events {
			if e.Op != tracefile.Arguments && e.Op != tracefile.Result {
				continue
			}
			for _, v := range reader.Arguments(e.Record(data)) {
				if strings.ContainsFunc(v.Name+v.Text, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
					t.Errorf("%q is not safe to print", v)
				}
			}
		}
	})
}
