// Package source reads the source files that debug info names, and refuses
// those that are provably not the ones that were compiled.
package source

import (
	"bytes"
	"io"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/backtrail/backtrail/internal/mapped"
)

// Limits on what is read of a source file.
const (
	maxFileSize   = 64 << 20
	maxLineLength = 400
	tabWidth      = 4
)

// Line is a numbered line, with its tabs expanded. It is the same type as report.SourceLine.
type Line = struct {
	Number int    `json:"number"`
	Text   string `json:"text"`
}

// text is a source file's contents.
type text struct {
	// raw is as the file has it, and plain is in UTF-8, with no byte-order mark and only newlines between its lines.
	raw, plain []byte
	// ends holds the offset in plain that follows each line.
	ends     []uint32
	modified time.Time
}

// readText returns nil unless a path is that of a regular file within the limit.
func readText(path string) *text {
	file, err := mapped.OpenRegular(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	// Files under /proc claim to be empty, so they yield nothing.
	info, err := file.Stat()
	if err != nil || info.Size() == 0 || info.Size() > maxFileSize {
		return nil
	}
	raw := make([]byte, info.Size())
	if _, err := io.ReadFull(file, raw); err != nil {
		return nil
	}
	t := newText(raw)
	t.modified = info.ModTime()
	return t
}

func newText(raw []byte) *text {
	plain, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if bytes.Contains(plain, []byte("\n")) {
		plain = bytes.ReplaceAll(plain, []byte("\r\n"), []byte("\n"))
	} else {
		plain = bytes.ReplaceAll(plain, []byte("\r"), []byte("\n"))
	}
	t := &text{raw: raw, plain: plain, ends: make([]uint32, 1, bytes.Count(plain, []byte("\n"))+2)}
	for line := range bytes.Lines(plain) {
		t.ends = append(t.ends, t.ends[len(t.ends)-1]+uint32(len(line)))
	}
	return t
}

// line returns the line with a number, counted from 1, without its end.
func (t *text) line(number int) ([]byte, bool) {
	if number < 1 || number >= len(t.ends) {
		return nil, false
	}
	return bytes.TrimSuffix(t.plain[t.ends[number-1]:t.ends[number]], []byte("\n")), true
}

// around returns a line with some on each side, or nothing if there is no such line.
func (t *text) around(number, context int) (lines []Line) {
	if _, ok := t.line(number); !ok {
		return nil
	}
	for i := number - context; i <= number+context; i++ {
		if line, ok := t.line(i); ok {
			// No character is longer than this, so the rest would be cut anyway.
			const longestCharacter = 4
			lines = append(lines, Line{i, expandTabs(string(line[:min(len(line), (maxLineLength+1)*longestCharacter)]))})
		}
	}
	return lines
}

func expandTabs(line string) string {
	var out strings.Builder
	column := 0
	for _, r := range strings.TrimRight(line, " \t") {
		if column >= maxLineLength {
			return out.String() + "…"
		}
		width := 1
		if r == '\t' {
			r, width = ' ', tabWidth-column%tabWidth
		}
		out.WriteString(strings.Repeat(string(r), width))
		column += width
	}
	return out.String()
}
