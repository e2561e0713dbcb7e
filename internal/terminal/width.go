package terminal

import (
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

// PipeWidth is how many columns text may take where no terminal limits it.
const PipeWidth = 160

// WidthOf returns how many columns a stream has.
func WidthOf(w io.Writer) int {
	if f, ok := w.(interface{ Fd() uintptr }); ok {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return PipeWidth
}

// Columns returns how wide text is, once it is cleaned.
func Columns(text string) int { return utf8.RuneCountInString(Clean(text)) }

// Cut cleans text, and ends it with "..." if it is wider than width.
func Cut(text string, width int) string {
	if text = Clean(text); utf8.RuneCountInString(text) <= width {
		return text
	}
	return string([]rune(text)[:max(width-len("..."), 0)]) + "..."
}

// Wrap cleans text and breaks it at spaces, into a line of at most first columns and then lines of at most rest.
// A word is never broken, so that a path can be copied. The first line is empty if the first word fits only the next.
func Wrap(text string, first, rest int) (lines []string) {
	text = Clean(text)
	start, used, room := 0, -1, first
	at := 0
	for word := range strings.SplitSeq(text, " ") {
		width := utf8.RuneCountInString(word)
		if used+1+width > room && word != "" && (used >= 0 || room < rest) {
			lines = append(lines, strings.TrimRight(text[start:at], " "))
			start, used, room = at, -1, rest
		}
		used, at = used+1+width, at+len(word)+1
	}
	return append(lines, text[start:])
}
