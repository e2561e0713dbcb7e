package lastwords

import (
	"cmp"
	"strings"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// SanitizerReport reads the summary of a report of AddressSanitizer's, if a pointer leads to the
// copy that it makes before it dies. That has a mapping to itself.
func SanitizerReport(s *snapshot.Snapshot, pointer uint64) (sanitizer, finding string) {
	const maxReport = 1 << 16
	if pointer == 0 || pointer%module.PageSize != 0 {
		return "", ""
	}
	if start := string(snapshot.Read(s.Memory, pointer, 16)); start != strings.Repeat("=", 16) && start != "AddressSanitizer" {
		return "", ""
	}
	report, _ := s.CString(pointer, maxReport)
	for _, mark := range []string{"\nSUMMARY: ", "==ERROR: "} {
		_, rest, _ := strings.Cut(report, mark)
		line, _, _ := strings.Cut(rest, "\n")
		if sanitizer, finding, _ = strings.Cut(asMessage(line), ": "); strings.HasSuffix(sanitizer, "Sanitizer") {
			return sanitizer, strings.TrimSpace(finding)
		}
	}
	return "", ""
}

// Race names what ThreadSanitizer's ReportRace found, given the bounds of its frame. That points
// to a ReportDesc: a type, a tag, a vector of no stacks, and a vector of two accesses.
func Race(s *snapshot.Snapshot, low, high uint64) string {
	const maxFrame = 1 << 16
	types := []string{"data race", "data race on vptr (ctor/dtor vs virtual call)", "heap-use-after-free", "heap-use-after-free (virtual call vs free)"}
	p := processOf(s)
	for at := low; at < high && at-low < maxFrame; at += p.wordSize {
		report := p.word(at, 0)
		accesses := p.word(report, 5)
		if kind := p.uint32(report); kind < uint64(len(types)) && p.word(report, 1)|p.word(report, 2)|p.word(report, 3) == 0 &&
			accesses != 0 && p.word(report, 6) == accesses+2*p.wordSize {
			return types[kind]
		}
	}
	return ""
}

// UndefinedBehavior says what one of UBSan's checks found, by the name of its handler and that
// one's first argument, which may be zero. The runtime keeps no copy of its report.
func UndefinedBehavior(s *snapshot.Snapshot, handler string, data uint64) string {
	check := strings.TrimSuffix(strings.TrimSuffix(handler, "_abort"), "_v1")
	if p := processOf(s); check == "add_overflow" || check == "sub_overflow" || check == "mul_overflow" {
		// After a source location comes the type: its kind, a field whose lowest bit is its sign, and its name.
		descriptor := p.word(data+8, 1)
		info, _ := p.Uint(descriptor+2, 2)
		if name := p.terminated(descriptor + 4); strings.HasPrefix(name, "'") {
			return []string{"unsigned", "signed"}[info&1] + " integer overflow in type " + name
		}
		return "integer overflow"
	}
	return cmp.Or(map[string]string{
		"negate_overflow":         "negation overflow",
		"divrem_overflow":         "division by zero, or division overflow",
		"shift_out_of_bounds":     "shift out of bounds",
		"out_of_bounds":           "index out of bounds",
		"type_mismatch":           "use of a null pointer, a misaligned address or an object that is too small",
		"builtin_unreachable":     "execution reached an unreachable program point",
		"missing_return":          "execution reached the end of a value-returning function without returning a value",
		"load_invalid_value":      "load of a value that is not valid for its type",
		"nonnull_arg":             "null pointer passed as an argument that is declared to never be null",
		"dynamic_type_cache_miss": "use of an object of the wrong dynamic type",
	}[check], strings.ReplaceAll(check, "_", " "))
}
