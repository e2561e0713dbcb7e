package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/backtrail/backtrail/internal/jsonline"
)

// fill gives random values to some of the fields, whichever a type has.
func fill(t *rapid.T, v reflect.Value, depth int) {
	if depth > 4 || v.Kind() != reflect.Struct && rapid.IntRange(0, 2).Draw(t, "left out") == 0 {
		return
	}
	if v.Type() == reflect.TypeFor[time.Time]() {
		v.Set(reflect.ValueOf(time.Unix(int64(rapid.Uint32().Draw(t, "time")), 0).UTC()))
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(rapid.OneOf(rapid.String(), rapid.StringMatching(`[ -~]*`), rapid.Just("\xff\x7f\u2028")).Draw(t, "text"))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int:
		v.SetInt(int64(rapid.IntRange(-1, 2).Draw(t, "number")))
	case reflect.Uint64:
		v.SetUint(rapid.Uint64().Draw(t, "address"))
	case reflect.Uint32:
		v.SetUint(uint64(rapid.Uint32().Draw(t, "code")))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem(), depth)
	case reflect.Slice:
		size := rapid.IntRange(0, 2).Draw(t, "size")
		v.Set(reflect.MakeSlice(v.Type(), size, size))
		for i := range size {
			fill(t, v.Index(i), depth+1)
		}
	case reflect.Map:
		v.Set(reflect.ValueOf(Registers{rapid.String().Draw(t, "register"): 1}))
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(t, field, depth)
		}
	}
}

func randomReport(t *rapid.T) *Report {
	var r Report
	fill(t, reflect.ValueOf(&r).Elem(), 0)
	return &r
}

func TestJSONIsThatOfEncodingJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := randomReport(t)
		// A usual frame is written by other code, so each rare field must also be tried alone.
		var frame, usual Frame
		fill(t, reflect.ValueOf(&frame).Elem(), 0)
		usual.PC = new(Address)
		frames := []Frame{}
		for _, field := range reflect.VisibleFields(reflect.TypeFor[Frame]()) {
			one := usual
			reflect.ValueOf(&one).Elem().FieldByIndex(field.Index).Set(reflect.ValueOf(frame).FieldByIndex(field.Index))
			frames = append(frames, one)
		}
		r.Threads = append(r.Threads, slices.Repeat([]Thread{{Frames: frames}}, rapid.SampledFrom([]int{1, 1, 1, 30}).Draw(t, "threads"))...)
		var got, want strings.Builder
		if err := errors.Join(r.WriteJSON(&got), jsonline.Write(&want, r)); err != nil || got.String() != want.String() {
			t.Fatalf("got\n%s\nwant\n%s\n%v", &got, &want, err)
		}
	})
}

func render(t interface{ Fatalf(string, ...any) }, r *Report) {
	var text bytes.Buffer
	if err := errors.Join(r.WriteText(&text, TextOptions{All: true}), r.WriteHTML(io.Discard)); err != nil {
		t.Fatalf("%v", err)
	}
	if bytes.ContainsAny(text.Bytes(), "\x1b\a\r\x00") || !utf8.Valid(text.Bytes()) {
		t.Fatalf("the report can steer a terminal: %q", &text)
	}
}

func TestAnyDataRenders(t *testing.T) {
	render(t, &Report{})
	rapid.Check(t, func(t *rapid.T) { render(t, randomReport(t)) })
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"crash":{"kind":"abort"},"show_anatomy":true,"regions":[{"start":"0x1","end":"0x2"}],"threads":[{"registers":{"pc":"0x1"},
		"frames":[{"pc":"0x1","line":1,"cycle":{"frames":2,"times":3},"slots":[{"size":8}],"source":[{"number":1}]},{"args":[{"name":"a"}]}]}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var r Report
		if json.Unmarshal(text, &r) == nil {
			render(t, &r)
		}
	})
}
