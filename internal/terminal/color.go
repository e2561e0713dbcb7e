package terminal

import (
	"io"
	"os"

	"golang.org/x/term"
)

// Style is what a piece of text is; its value is the SGR parameter that shows it.
// The basic colours follow the user's theme, so they read on light and dark.
type Style string

// The styles.
const (
	Plain    Style = ""
	Strong   Style = "1"
	Faint    Style = "2"
	Alarm    Style = "1;31"
	Path     Style = "32"
	Caution  Style = "33"
	Address  Style = "34"
	Value    Style = "35"
	Function Style = "1;36"
)

// Palette paints text, if it is true.
type Palette bool

// PaletteFor returns the palette that --color auto means for a stream.
func PaletteFor(w io.Writer) Palette {
	return Palette(IsTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb")
}

// Paint cleans text and puts it in a style.
func (p Palette) Paint(style Style, text string) string {
	text = Clean(text)
	if !bool(p) || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// IsTerminal reports whether a stream is a terminal.
func IsTerminal(w io.Writer) bool {
	f, ok := w.(interface{ Fd() uintptr })
	return ok && term.IsTerminal(int(f.Fd()))
}
