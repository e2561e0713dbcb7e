package testbed

import (
	"encoding/json"
	"testing"
)

// ParseJSON decodes text that must be one JSON value.
func ParseJSON[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return value
}
