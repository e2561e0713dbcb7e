package terminal

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		"größe<int>":     "größe<int>",
		"\x1b]0;title\a": `\x1b]0;title\x07`,
		"a\u202eb\u009b": `a\u202eb\u009b`,
		"\xff\n":         `\xff\x0a`,
	} {
		if got := Clean(text); got != want {
			t.Errorf("Clean(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestCleanLeavesNoControls(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		got := Clean(string(rapid.SliceOf(rapid.Byte()).Draw(t, "text")))
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Fatalf("%q can steer a terminal", got)
		}
	})
}

func TestNumbers(t *testing.T) {
	got := strings.Join([]string{Count(1, "frame"), Count(1087011, "frame"), Size(96), Size(8 << 20)}, "; ")
	if want := "1 frame; 1,087,011 frames; 96 bytes; 8.0 MiB"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
