package trace

import (
	"strings"
	"testing"
)

func TestLongNamesAreTrimmed(t *testing.T) {
	long := strings.Repeat("Long", 10)
	want := map[string]string{
		"core::ptr::drop_in_place<alloc::vec::Vec<(alloc::string::String, std::path::PathBuf)>>": "core::ptr::drop_in_place<Vec<(String, PathBuf)>>",
		"core::ptr::drop_in_place<u8>": "core::ptr::drop_in_place<u8>",
		"add(" + long + "A)":           "add#1",
		"add(" + long + "B)":           "add#2",
		"put(" + long + ")":            "put",
		"put(int)":                     "put(int)",
	}
	var trace Trace
	for function := range want {
		trace.sites = append(trace.sites, &Site{Function: &Function{Name: function}})
	}
	trace.shortenNames()
	for _, site := range trace.sites {
		if f := site.Function; f.Shown != want[f.Name] {
			t.Errorf("%s is shown as %s, want %s", f.Name, f.Shown, want[f.Name])
		}
	}
}
