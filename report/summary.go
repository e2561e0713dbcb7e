package report

import (
	"fmt"
	"io"

	"github.com/backtrail/backtrail/internal/jsonline"
	"github.com/backtrail/backtrail/internal/terminal"
)

// Summary is many dumps, grouped by signature.
type Summary struct {
	Version int `json:"version"`
	// Dumps counts the files that were read.
	Dumps int `json:"dumps"`
	// Groups has the most frequent first.
	Groups []Group `json:"groups"`
	// Errors are the files that could not be read.
	Errors []Failure `json:"errors"`
}

// Group is the dumps of one crash.
type Group struct {
	// Signature is the program, the kind of crash, and the program's own innermost functions.
	Signature string `json:"signature"`
	Count     int    `json:"count"`
	// Example is the report of the first of Files.
	Files   []string `json:"files"`
	Example *Report  `json:"example"`
}

// Failure is a file that could not be read.
type Failure struct {
	File  string `json:"file"`
	Error string `json:"error"`
}

// WriteJSON writes the summary as one line.
func (s *Summary) WriteJSON(w io.Writer) error { return jsonline.Write(w, s) }

// WriteText writes a table of the groups, and then each one's example.
func (s *Summary) WriteText(w io.Writer, options TextOptions) error {
	t := newTextWriter(w, nil, options)
	t.line(t.Paint(terminal.Strong, fmt.Sprintf("%s, in %s", terminal.Count(s.Dumps, "dump"), terminal.Count(len(s.Groups), "group"))))
	t.line("")
	for _, group := range s.Groups {
		t.line(fmt.Sprintf("%*s  ", len(terminal.Number(s.Dumps)), terminal.Number(group.Count)), terminal.Clean(group.Signature))
	}
	for _, failure := range s.Errors {
		t.line(t.Paint(terminal.Caution, "not read: "), terminal.Clean(failure.Error))
	}
	for _, group := range s.Groups {
		if group.Example != nil && len(group.Files) > 0 {
			t.line("")
			t.line(t.Paint(terminal.Strong, fmt.Sprintf("=== %s like %s", terminal.Count(group.Count, "dump"), group.Files[0])))
			// The example shares this buffer, so Flush reports its errors too.
			_ = group.Example.WriteText(t.Writer, options)
		}
	}
	return t.Flush()
}
