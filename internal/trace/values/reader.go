// Package values is the arguments and results of traced calls.
//
// Before a program runs, debug info gives each chosen function a plan: steps that copy a few numbers
// and strings to a record in the trace, and a layout that says what they mean. A [Reader] needs only
// the layouts to turn records into text. docs/internals/trace-values.md says how values are found.
package values

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/value"
)

const (
	// maxString is how many of a string's bytes are recorded.
	maxString = 100
	// maxText bounds the text of one record, whatever its layout says.
	maxText = 16 << 10
)

// Value is an argument. Its name and its text are safe to print on a terminal.
type Value struct{ Name, Text string }

// Reader turns records into text. It is safe for concurrent use.
type Reader struct{ layouts map[uint64][]tracefile.Value }

// NewReader returns a reader of the records that some layouts describe.
func NewReader(layouts []tracefile.Layout) *Reader {
	r := &Reader{layouts: map[uint64][]tracefile.Value{}}
	for _, layout := range layouts {
		r.layouts[uint64(layout.ID)] = layout.Values
	}
	return r
}

// Arguments returns the values in a record: none if it is empty, or does not fit its layout.
func (r *Reader) Arguments(record []byte) []Value {
	w := writer{fields: cursor.New(record, cursor.Little), room: maxText}
	var values []Value
	for _, v := range r.layouts[w.fields.ULEB()] {
		w.out, w.room = w.out[:0], w.room-len(v.Name)-1
		if w.parts(v.Parts); !w.fits() {
			return nil
		}
		values = append(values, Value{terminal.Clean(v.Name), terminal.Clean(string(w.out))})
	}
	return values
}

// Result returns the text of a result's record, or nothing.
func (r *Reader) Result(record []byte) string {
	if values := r.Arguments(record); len(values) == 1 {
		return values[0].Text
	}
	return ""
}

// writer takes a record's fields, and writes their text.
type writer struct {
	fields cursor.Cursor
	out    []byte
	// room is how much more may be written. Each part uses some, so it bounds the work too.
	room int
}

func (w *writer) fits() bool { return w.fields.Err() == nil && w.room >= 0 }

func (w *writer) field() []byte { return w.fields.Bytes(uint64(w.fields.U8())) }

func (w *writer) number() uint64 { return cursor.Little.Uint(w.field()) }

func (w *writer) parts(parts []tracefile.Part) {
	for i := 0; i < len(parts) && w.fits(); i++ {
		w.room -= 1 + len(parts[i].Text) + len(parts[i].Cases)
		w.part(&parts[i])
	}
}

func (w *writer) part(p *tracefile.Part) {
	switch p.Form {
	case tracefile.Literal:
		w.out = append(w.out, p.Text...)
	case tracefile.Integer, tracefile.Bool, tracefile.Character, tracefile.Float, tracefile.Enum:
		w.scalar(p)
	case tracefile.Pointer:
		w.address(debuginfo.Pointer, w.number())
	case tracefile.CString, tracefile.MaybeCString:
		w.cString(p.Form)
	case tracefile.String:
		w.counted()
	case tracefile.Choice:
		w.choice(p.Cases)
	case tracefile.Behind:
		w.behind(p.Cases)
	default:
		w.room = -1
	}
}

var scalarKinds = [...]debuginfo.Kind{
	tracefile.Integer: debuginfo.Integer, tracefile.Bool: debuginfo.Bool, tracefile.Character: debuginfo.Char,
	tracefile.Float: debuginfo.Float, tracefile.Enum: debuginfo.Enum,
}

func (w *writer) scalar(p *tracefile.Part) {
	t := debuginfo.Type{Kind: scalarKinds[p.Form], Tag: p.Text, Signed: p.Signed, Size: uint64(min(max(p.Bits, 1), 128)+7) / 8}
	low := w.number()
	if p.Signed && p.Bits < 64 {
		low = uint64(int64(low<<(64-p.Bits)) >> (64 - p.Bits))
	}
	data := binary.LittleEndian.AppendUint64(make([]byte, 0, 16), low)
	if p.Bits > 64 {
		data = binary.LittleEndian.AppendUint64(data, w.number())
	}
	if p.Form == tracefile.Enum {
		t.Layout = func() *debuginfo.Layout { return enumerators(p.Cases) }
	}
	start := len(w.out)
	w.out = value.AppendScalar(w.out, &t, data[:t.Size])
	w.room -= len(w.out) - start
}

func enumerators(cases []tracefile.Case) *debuginfo.Layout {
	layout := &debuginfo.Layout{Enumerators: make([]debuginfo.Enumerator, 0, len(cases))}
	for _, c := range cases {
		if len(c.Parts) > 0 {
			layout.Enumerators = append(layout.Enumerators, debuginfo.Enumerator{Name: c.Parts[0].Text, Value: c.Number})
		}
	}
	return layout
}

func (w *writer) address(kind debuginfo.Kind, address uint64) {
	w.out = value.AppendScalar(w.out, &debuginfo.Type{Kind: kind, Size: 8}, binary.LittleEndian.AppendUint64(nil, address))
}

func (w *writer) cString(form tracefile.Form) {
	address, data := w.number(), w.field()
	text, whole := bytes.CutSuffix(data, []byte{0})
	if len(data) == 0 || form == tracefile.MaybeCString && !value.IsText(text) {
		w.address(debuginfo.Pointer, address)
	} else {
		w.quote(text, whole)
	}
}

func (w *writer) counted() {
	// No address space has room for more.
	const longest = 1 << 48
	switch length, text := w.number(), w.field(); {
	case length >= longest:
		w.out = append(w.out, value.Invalid...)
	case uint64(len(text)) < min(length, maxString):
		w.out = append(w.out, value.Unreadable...)
	default:
		w.quote(text, uint64(len(text)) == length)
	}
}

func (w *writer) quote(text []byte, whole bool) {
	if whole {
		w.out = value.AppendQuoted(w.out, text)
		return
	}
	// The cut may fall within a character.
	text = text[:min(len(text), maxString)]
	for back := 1; back < utf8.UTFMax && back <= len(text); back++ {
		if !utf8.FullRune(text[len(text)-back:]) {
			text = text[:len(text)-back]
			break
		}
	}
	w.out = append(value.AppendQuoted(w.out, text), value.Omitted...)
}

func (w *writer) choice(cases []tracefile.Case) {
	number := w.number()
	if i := slices.IndexFunc(cases, func(c tracefile.Case) bool { return c.Default || c.Number == number }); i >= 0 {
		w.parts(cases[i].Parts)
	} else {
		w.out = append(w.out, value.Invalid...)
	}
}

func (w *writer) behind(cases []tracefile.Case) {
	if address := w.field(); len(address) > 0 || len(cases) == 0 {
		w.address(debuginfo.Reference, cursor.Little.Uint(address))
		w.out = append(w.out, ": "+value.Unreadable...)
	} else {
		w.parts(cases[0].Parts)
	}
}
