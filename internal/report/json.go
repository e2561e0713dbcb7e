package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/backtrail/backtrail/internal/parallel"
)

// WriteJSON writes any of the JSON forms as one line.
func WriteJSON(w io.Writer, value any) error {
	if r, ok := value.(*Report); ok && len(r.Threads) > 1 {
		return r.writeJSONInParts(w)
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// writeJSONInParts encodes the threads, which may take megabytes, on all cores and in little memory.
func (r *Report) writeJSONInParts(w io.Writer) error {
	const (
		batchSize = 24
		// In a string, its quotes would be escaped.
		opening = `"threads":[`
	)
	var outline bytes.Buffer
	empty := *r
	empty.Threads = []Thread{}
	if err := WriteJSON(&outline, &empty); err != nil {
		return err
	}
	before, after, _ := bytes.Cut(outline.Bytes(), []byte(opening))
	// The writer's first error sticks, and Flush returns it.
	out, separator := bufio.NewWriter(w), string(before)+opening
	parts, errs := make([][]byte, batchSize), make([]error, batchSize)
	for batch := range slices.Chunk(r.Threads, batchSize) {
		parallel.For(len(batch), func(i int) {
			parts[i], errs[i] = appendThread(parts[i][:0], batch[i])
		})
		if err := errors.Join(errs...); err != nil {
			return err
		}
		for i := range batch {
			_, _ = out.WriteString(separator)
			_, _ = out.Write(parts[i])
			separator = ","
		}
	}
	_, _ = out.Write(after)
	return out.Flush()
}

func appendThread(text []byte, thread Thread) ([]byte, error) {
	frames := thread.Frames
	thread.Frames = frames[:0]
	text, err := appendEncoded(text, &thread)
	if len(frames) == 0 {
		return text, err
	}
	// The frames are the last field.
	text = bytes.TrimSuffix(text, []byte("]}"))
	for i := 0; i < len(frames) && err == nil; i++ {
		if i > 0 {
			text = append(text, ',')
		}
		text, err = appendFrame(text, &frames[i])
	}
	return append(text, "]}"...), err
}
