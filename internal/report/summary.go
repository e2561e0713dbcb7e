package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/terminal"
)

// Summary is many dumps, grouped by signature.
type Summary struct {
	Version int `json:"version"`
	// Dumps counts the files that were read.
	Dumps int `json:"dumps"`
	// Groups has the most frequent first.
	Groups []Group   `json:"groups"`
	Errors []Failure `json:"errors"`
}

// Group is the dumps of one crash.
type Group struct {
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

// NewSummary groups files by their signatures, or by their errors where they have them. It leaves Example unset.
func NewSummary(files, signatures []string, errs []error) *Summary {
	s := &Summary{Version: Version, Groups: []Group{}, Errors: []Failure{}}
	index := map[string]int{}
	for i, file := range files {
		if errs[i] != nil {
			s.Errors = append(s.Errors, Failure{file, errs[i].Error()})
			continue
		}
		at, ok := index[signatures[i]]
		if !ok {
			at, s.Groups = len(s.Groups), append(s.Groups, Group{Signature: signatures[i]})
			index[signatures[i]] = at
		}
		group := &s.Groups[at]
		group.Files, group.Count, s.Dumps = append(group.Files, file), group.Count+1, s.Dumps+1
	}
	slices.SortFunc(s.Groups, func(a, b Group) int { return cmp.Or(b.Count-a.Count, strings.Compare(a.Signature, b.Signature)) })
	return s
}

// WriteText writes a table of the groups, and then each one's example.
func (s *Summary) WriteText(w io.Writer, options TextOptions) error {
	t := newTextWriter(w, nil, options.Palette)
	t.line(t.Paint(terminal.Strong, fmt.Sprintf("%s, in %s", terminal.Count(s.Dumps, "dump"), terminal.Count(len(s.Groups), "group"))))
	t.line("")
	for _, group := range s.Groups {
		t.line(fmt.Sprintf("%*s  ", len(terminal.Number(s.Dumps)), terminal.Number(group.Count)), terminal.Clean(group.Signature))
	}
	for _, failure := range s.Errors {
		t.line(t.Paint(terminal.Caution, "not read: "), terminal.Clean(failure.Error))
	}
	for _, group := range s.Groups {
		t.line("")
		t.line(t.Paint(terminal.Strong, fmt.Sprintf("=== %s like %s", terminal.Count(group.Count, "dump"), group.Files[0])))
		if group.Example != nil {
			// The example shares this buffer, so Flush reports its errors too.
			_ = group.Example.WriteText(t.Writer, options)
		}
	}
	return t.Flush()
}
