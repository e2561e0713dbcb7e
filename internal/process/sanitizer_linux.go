package process

import (
	"bytes"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/format/elf"
)

// leakRuntimes are the libraries that hold LeakSanitizer, in GCC and clang.
var leakRuntimes = []string{"libasan.so", "liblsan.so", "libhwasan.so", "libclang_rt.asan", "libclang_rt.hwasan"}

// checksLeaks reports whether a program will run LeakSanitizer, which has to be its own tracer.
func checksLeaks(file *elf.File, environ string) bool {
	enabled := true
	namesRuntime := func(text []byte) bool {
		return slices.ContainsFunc(leakRuntimes, func(name string) bool { return bytes.Contains(text, []byte(name)) })
	}
	// LSAN_OPTIONS is read last, and in each the last setting counts.
	for _, name := range []string{"ASAN_OPTIONS", "LSAN_OPTIONS"} {
		options := variable(environ, name)
		if at := strings.LastIndex(options, "detect_leaks="); at >= 0 {
			value := options[at+len("detect_leaks="):]
			enabled = !strings.HasPrefix(value, "0") && !strings.HasPrefix(value, "false") && !strings.HasPrefix(value, "no")
		}
	}
	// A runtime that is linked in starts from .preinit_array, which little else has.
	return enabled && (namesRuntime(sectionBytes(file, ".dynstr")) || namesRuntime([]byte(variable(environ, "LD_PRELOAD"))) ||
		file.Section(".preinit_array") != nil && bytes.Contains(sectionBytes(file, ".rodata"), []byte("LeakSanitizer does not work under ptrace")))
}

// variable looks a name up in the text of /proc/PID/environ.
func variable(environ, name string) string {
	_, rest, _ := strings.Cut("\x00"+environ, "\x00"+name+"=")
	value, _, _ := strings.Cut(rest, "\x00")
	return value
}
