// Package jsonline writes JSON as every command does: on one line, with the < and & of C++ left readable.
package jsonline

import (
	"encoding/json"
	"io"
)

// Write writes a value and a newline.
func Write(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
