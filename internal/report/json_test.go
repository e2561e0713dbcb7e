package report

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

// fill gives random values to some of the fields that can be set, whichever a type has.
func fill(t *rapid.T, v reflect.Value) {
	if !v.CanSet() || v.Kind() != reflect.Struct && rapid.IntRange(0, 2).Draw(t, "left out") == 0 {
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
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem())
	case reflect.Slice:
		size := rapid.IntRange(0, 2).Draw(t, "size")
		v.Set(reflect.MakeSlice(v.Type(), size, size))
		for i := range size {
			fill(t, v.Index(i))
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(t, field)
		}
	}
}

func TestThreadsAreWrittenAsByEncodingJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var thread Thread
		fill(t, reflect.ValueOf(&thread).Elem())
		for i := range thread.Frames[:len(thread.Frames)/2+len(thread.Frames)%2] {
			f := &thread.Frames[i]
			f.Anatomy, f.Cycle, f.LostBytes, f.LogLine = nil, nil, 0, 0
		}
		got, err := appendThread(nil, thread)
		if want, _ := appendEncoded(nil, &thread); err != nil || string(got) != string(want) {
			t.Fatalf("got\n%s\nwant\n%s\n%v", got, want, err)
		}
	})
}
