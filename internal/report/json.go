package report

import (
	"encoding/json"
	"io"
)

// WriteJSON writes any of the JSON forms as one line.
func WriteJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
