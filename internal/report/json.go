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
	parts, errs := make([]bytes.Buffer, batchSize), make([]error, batchSize)
	for batch := range slices.Chunk(r.Threads, batchSize) {
		parallel.For(len(batch), func(i int) {
			parts[i].Reset()
			errs[i] = WriteJSON(&parts[i], &batch[i])
		})
		if err := errors.Join(errs...); err != nil {
			return err
		}
		for i := range batch {
			_, _ = out.WriteString(separator)
			_, _ = out.Write(bytes.TrimSpace(parts[i].Bytes()))
			separator = ","
		}
	}
	_, _ = out.Write(after)
	return out.Flush()
}
