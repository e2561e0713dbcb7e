package report

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/jsonline"
	"github.com/backtrail/backtrail/internal/parallel"
)

// encoding/json would hold the whole text, which may take megabytes, and use one core. Its reflection
// alone would take a fifth of the time of a report of many threads. So threads and the usual frame
// are written here, and a test holds the result to that of encoding/json.

// WriteJSON writes the report as one line. It is what encoding/json gives, but sooner and in less memory.
func (r *Report) WriteJSON(w io.Writer) error {
	e := encoder{out: bufio.NewWriter(w)}
	e.object(r)
	e.raw("\n")
	e.emit(&e)
	return cmp.Or(e.err, e.out.Flush())
}

// encoder gathers JSON. Its first error sticks.
type encoder struct {
	text []byte
	out  *bufio.Writer
	err  error
}

// emit moves what an encoder has gathered to the output, whose Flush reports any error.
func (e *encoder) emit(from *encoder) {
	_, _ = e.out.Write(from.text)
	from.text, e.err = from.text[:0], cmp.Or(e.err, from.err)
}

// object writes a struct that has only fields with tags.
func (e *encoder) object(pointer any) {
	before := `{"`
	for field, value := range reflect.ValueOf(pointer).Elem().Fields() {
		name, optional := strings.CutSuffix(field.Tag.Get("json"), ",omitempty")
		if optional && (value.IsZero() || value.Kind() == reflect.Slice && value.Len() == 0) {
			continue
		}
		e.raw(before + name + `":`)
		before = `,"`
		if threads, ok := reflect.TypeAssert[[]Thread](value); ok && len(threads) > 0 {
			e.threads(threads)
		} else if frames, ok := reflect.TypeAssert[[]Frame](value); ok && frames != nil {
			list(e, "", frames, e.frame)
		} else if text, ok := reflect.TypeAssert[string](value); ok {
			e.quoted("", text)
		} else if n, ok := reflect.TypeAssert[int](value); ok {
			e.text = strconv.AppendInt(e.text, int64(n), 10)
		} else {
			e.encode(value.Interface())
		}
	}
	e.raw("}")
}

// threads encodes a batch at a time, on all cores.
func (e *encoder) threads(threads []Thread) {
	batchSize := 4 * runtime.GOMAXPROCS(0)
	parts, before := make([]encoder, batchSize), "["
	for batch := range slices.Chunk(threads, batchSize) {
		parallel.For(len(batch), func(i int) { parts[i].object(&batch[i]) })
		for i := range batch {
			e.raw(before)
			e.emit(e)
			e.emit(&parts[i])
			before = ","
		}
	}
	e.raw("]")
}

func (e *encoder) frame(f *Frame) {
	if f.PC == nil || f.Cycle != nil || f.LostBytes != 0 || f.LogLine != 0 || f.Unreliable || f.Trampoline || f.AfterTailCalls || f.AtFault || f.Excerpt != nil || f.SameCode != nil ||
		f.FoldedInto != "" || f.PastSymbol != 0 || f.isLaidOut() {
		e.encode(f)
		return
	}
	e.address(`{"pc":`, *f.PC)
	if f.SP != 0 {
		e.address(`,"sp":`, f.SP)
	}
	e.string(`,"module":`, f.Module)
	if f.Offset != nil {
		e.address(`,"offset":`, *f.Offset)
	}
	e.string(`,"function":`, f.Function)
	e.string(`,"name":`, f.Name)
	e.string(`,"file":`, f.File)
	e.number(`,"line":`, f.Line)
	e.number(`,"column":`, f.Column)
	e.string(`,"object":`, f.Object)
	e.flag(`,"inlined":true`, f.Inlined)
	e.string(`,"found_by":`, f.FoundBy)
	list(e, `,"args":`, f.Args, e.value)
	list(e, `,"locals":`, f.Locals, e.value)
	e.flag(`,"library":true`, f.Library)
	if len(f.Source) > 0 {
		list(e, `,"source":`, f.Source, e.sourceLine)
	}
	e.flag(`,"source_newer":true`, f.SourceNewer)
	e.raw("}")
}

func (l *Layout) isLaidOut() bool {
	return l.Slots != nil || l.CFA != 0 || l.FramePointer != "" || l.FP != 0 || l.Instructions != nil || l.Stopped
}

func (e *encoder) value(v *Value) {
	e.quoted(`{"name":`, v.Name)
	e.string(`,"type":`, v.Type)
	e.quoted(`,"value":`, v.Value)
	e.string(`,"brief":`, v.Brief)
	if e.number(`,"line":`, v.Line); len(v.Children) > 0 {
		list(e, `,"children":`, v.Children, e.value)
	}
	e.raw("}")
}

func (e *encoder) sourceLine(line *SourceLine) {
	e.text = strconv.AppendInt(append(e.text, `{"number":`...), int64(line.Number), 10)
	e.quoted(`,"text":`, line.Text)
	e.raw("}")
}

// Each of list, string, number and flag writes its key only if there is a value.

func list[T any](e *encoder, key string, items []T, write func(*T)) {
	if items == nil {
		return
	}
	e.text = append(append(e.text, key...), '[')
	for i := range items {
		e.flag(",", i > 0)
		write(&items[i])
	}
	e.raw("]")
}

func (e *encoder) string(key, value string) {
	if value != "" {
		e.quoted(key, value)
	}
}

func (e *encoder) number(key string, n int) {
	if n != 0 {
		e.text = strconv.AppendInt(append(e.text, key...), int64(n), 10)
	}
}

func (e *encoder) flag(text string, set bool) {
	if set {
		e.raw(text)
	}
}

func (e *encoder) raw(text string) { e.text = append(e.text, text...) }

func (e *encoder) address(key string, a Address) {
	e.text, _ = a.AppendText(append(append(e.text, key...), '"'))
	e.raw(`"`)
}

func (e *encoder) quoted(key, value string) {
	e.raw(key)
	for i := range len(value) {
		if c := value[i]; c-' ' > '~'-' ' || c == '"' || c == '\\' {
			e.encode(value)
			return
		}
	}
	e.text = append(append(append(e.text, '"'), value...), '"')
}

// encode leaves a value to encoding/json.
func (e *encoder) encode(value any) {
	buffer := bytes.NewBuffer(e.text)
	e.err = cmp.Or(e.err, jsonline.Write(buffer, value))
	e.text = bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}
