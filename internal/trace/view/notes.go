package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/trace"
)

func (o *Options) recordingNotes(t *trace.Trace) (text string) {
	for _, note := range RecordingNotes(t) {
		text += o.faint("%s", note) + "\n"
	}
	return text
}

// RecordingNotes says which functions the trace cannot show.
func RecordingNotes(t *trace.Trace) (notes []string) {
	if flags := selectionFlags(t); flags != "" {
		notes = append(notes, "Recorded with "+flags+".")
	}
	var leftAlone uint64
	var files []string
	for _, p := range t.Patched {
		if p.LeftAlone > 0 && !slices.Contains(files, names.Base(p.Path)) {
			leftAlone, files = leftAlone+p.LeftAlone, append(files, names.Base(p.Path))
		}
	}
	if len(files) > 2 {
		files = []string{terminal.Count(len(files), "file")}
	}
	if leftAlone > 0 {
		notes = append(notes, fmt.Sprintf("Not recorded: %s of %s that could not be patched safely.", terminal.Count(leftAlone, "function"), strings.Join(files, " and ")))
	}
	return notes
}

func selectionFlags(t *trace.Trace) string {
	var flags []string
	for _, s := range t.Selections {
		for _, pattern := range s.Only {
			flags = append(flags, "--only '"+pattern+"'")
		}
		for _, pattern := range s.Exclude {
			flags = append(flags, "--exclude '"+pattern+"'")
		}
	}
	return strings.Join(flags, " ")
}

// foldedNote says what a filter has folded, if anything.
func (o *Options) foldedNote() string {
	f := &o.Filter
	if f.Tally == nil || f.Tally.Folded.Load() == 0 || !f.Tally.Kept.Load() {
		return ""
	}
	calls := "Calls"
	if f.Depth == 0 && f.MinDuration == 0 && f.From == 0 && f.To == 0 && f.Exclude == nil { // Those would have dropped some of them.
		calls = "Another " + terminal.Count(f.Tally.Folded.Load(), "call")
	}
	return o.faint("%s inside libraries: folded. --no-fold shows them.", calls) + "\n"
}
