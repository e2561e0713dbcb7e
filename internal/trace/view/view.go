// Package view shows a trace as a tree of calls or a table of functions, in text and JSON.
package view

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/source"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

// Options say what to show, and how.
type Options struct {
	Filter  trace.Filter
	Sources source.Map
	Palette terminal.Palette
	// Unfolded shows every call of a run that repeats.
	Unfolded bool
	// FullPaths keeps the folders of toolchains and packages.
	FullPaths bool
}

// durationWidth is that of the longest duration below 1,000 seconds.
const durationWidth = 10

// appendDuration writes nanoseconds in a unit that suits them, padded on the left.
func appendDuration(text []byte, nanoseconds int64) []byte {
	unit, thousandths := " ns", int64(-1)
	for _, larger := range [...]string{" us", " ms", " s "} {
		if nanoseconds < 1000 {
			break
		}
		unit, nanoseconds, thousandths = larger, nanoseconds/1000, nanoseconds%1000
	}
	var buffer [32]byte
	digits := strconv.AppendInt(buffer[:0], nanoseconds, 10)
	if thousandths >= 0 {
		digits = append(digits, '.', '0'+byte(thousandths/100), '0'+byte(thousandths/10%10), '0'+byte(thousandths%10))
	}
	return append(append(appendSpaces(text, durationWidth-len(digits)-len(unit)), digits...), unit...)
}

func duration(nanoseconds int64) string { return string(appendDuration(nil, nanoseconds)) }

func appendSpaces(text []byte, n int) []byte {
	const spaces = "                                                                "
	for ; n > len(spaces); n -= len(spaces) {
		text = append(text, spaces...)
	}
	return append(text, spaces[:max(n, 0)]...)
}

// location writes a file and line, from the working folder if it is inside that.
func (o *Options) location(file string, line int) string {
	if file == "" {
		return ""
	}
	file = o.Sources.Path(file)
	if folder, err := os.Getwd(); err == nil {
		file = source.Shorten(file, folder)
	}
	if !o.FullPaths {
		file = names.Path(file)
	}
	if line == 0 {
		return o.Palette.Paint(terminal.Path, file)
	}
	return fmt.Sprintf("%s:%d", o.Palette.Paint(terminal.Path, file), line)
}

// place is a function and a line in JSON.
type place struct {
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
}

// marshal is for values that cannot fail.
func marshal(value any) []byte {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return []byte(strings.TrimSuffix(text.String(), "\n"))
}
