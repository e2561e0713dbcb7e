package runtime

import (
	"bytes"
	"slices"
)

// TraceSource returns the part of the runtime that records calls, as one file that needs no other.
func TraceSource() []byte {
	prelude := bytes.Replace(join("prelude.h"), []byte(`#include "`+HeaderName+`"`), Header(), 1)
	return slices.Concat(prelude, join("trace/trace.c"))
}
