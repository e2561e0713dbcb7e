package report

import (
	"bytes"
	"strconv"

	"github.com/backtrail/backtrail/internal/explain"
)

// Reflection would take a fifth of the time of a report of many threads, so the usual
// frame is written here. A test holds the result to that of encoding/json.

// appendFrame appends a frame's JSON.
func appendFrame(text []byte, f *Frame) ([]byte, error) {
	if f.PC == nil || f.Anatomy != nil || f.Cycle != nil || f.LostBytes != 0 || f.LogLine != 0 {
		return appendEncoded(text, f)
	}
	text = appendAddress(append(text, `{"pc":`...), *f.PC)
	if f.SP != 0 {
		text = appendAddress(append(text, `,"sp":`...), f.SP)
	}
	text = appendText(text, `,"module":`, f.Module)
	if f.Offset != nil {
		text = appendAddress(append(text, `,"offset":`...), *f.Offset)
	}
	text = appendText(appendText(text, `,"function":`, f.Function), `,"file":`, f.File)
	text = appendNumber(appendNumber(text, `,"line":`, f.Line), `,"column":`, f.Column)
	if text = appendText(text, `,"object":`, f.Object); f.Inlined {
		text = append(text, `,"inlined":true`...)
	}
	text = appendText(text, `,"found_by":`, f.FoundBy)
	text = appendValues(appendValues(text, `,"args":[`, f.Args), `,"locals":[`, f.Locals)
	return append(text, '}'), nil
}

func appendValues(text []byte, opening string, values []explain.Value) []byte {
	if values == nil {
		return text
	}
	text = append(text, opening...)
	for i := range values {
		if i > 0 {
			text = append(text, ',')
		}
		text = appendText(appendString(append(text, `{"name":`...), values[i].Name), `,"type":`, values[i].Type)
		text = append(appendString(append(text, `,"value":`...), values[i].Value), '}')
	}
	return append(text, ']')
}

func appendAddress(text []byte, a Address) []byte {
	return append(strconv.AppendUint(append(text, `"0x`...), uint64(a), 16), '"')
}

func appendNumber(text []byte, key string, n int) []byte {
	if n == 0 {
		return text
	}
	return strconv.AppendInt(append(text, key...), int64(n), 10)
}

func appendText(text []byte, key, value string) []byte {
	if value == "" {
		return text
	}
	return appendString(append(text, key...), value)
}

func appendString(text []byte, value string) []byte {
	for i := range len(value) {
		if c := value[i]; c-' ' > '~'-' ' || c == '"' || c == '\\' {
			text, _ = appendEncoded(text, value) // any string can be encoded
			return text
		}
	}
	return append(append(append(text, '"'), value...), '"')
}

func appendEncoded(text []byte, value any) ([]byte, error) {
	buffer := bytes.NewBuffer(text)
	err := WriteJSON(buffer, value)
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n")), err
}
