package runtime

import (
	"bytes"
	"slices"
)

// TraceSource returns the part of the runtime that records calls, as the one file of a library to preload.
// With BTT_PATCHING defined, that also patches programs that have no hooks.
func TraceSource() []byte {
	prelude := bytes.Replace(join("prelude.h"), []byte(`#include "`+HeaderName+`"`), Header(), 1)
	return slices.Concat([]byte("#define BTT_PRELOADED\n"), prelude, join("trace/trace.c"), join("trace/exec.c"), join("trace/patch/patch.c"))
}
