package record

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/format/tracefile"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/terminal"
)

// planned returns the files of which some function was wanted, in order of their paths.
func (p *patcher) planned() []*patchedFile {
	files := slices.DeleteFunc(slices.Collect(maps.Values(p.files)), func(f *patchedFile) bool {
		return f.plan == nil || f.plan.Summary.Patched+len(f.plan.Summary.LeftAlone) == 0 || f.uses <= 0 && (f.plan.Doors() > 0 || len(f.plan.Summary.LeftAlone) == 0)
	})
	slices.SortFunc(files, func(a, b *patchedFile) int { return cmp.Compare(a.path, b.path) })
	return files
}

// refusalOf says why a program was not patched, if that is known.
func (p *patcher) refusalOf(path string) error {
	for _, f := range p.files {
		if own, err := os.Stat(path); err == nil {
			if other, err := os.Stat(f.path); err == nil && os.SameFile(own, other) {
				return f.refusal
			}
		}
	}
	return nil
}

func (f *patchedFile) counts() tracefile.Patched {
	s := &f.plan.Summary
	counts := tracefile.Patched{Path: f.path, Functions: uint64(s.Patched), Inexact: uint64(s.Inexact)}
	for _, functions := range s.LeftAlone {
		counts.LeftAlone += uint64(len(functions))
	}
	return counts
}

// describe sums up what was done to the file.
func (f *patchedFile) describe() string {
	counts, reasons := f.counts(), f.plan.Summary.LeftAlone
	text := fmt.Sprintf("patched %s of %s", terminal.Count(counts.Functions, "function"), names.Base(f.path))
	if counts.Inexact > 0 {
		text += fmt.Sprintf(", %d of them with an exit that is not seen", counts.Inexact)
	}
	var details []string
	for _, reason := range slices.Sorted(maps.Keys(reasons)) {
		detail := fmt.Sprintf("%s: %d", reason, len(reasons[reason]))
		if len(reasons[reason]) == 1 {
			detail = fmt.Sprintf("%s: %s", reason, names.Short(symbol.Demangle(reasons[reason][0].Names[0])))
		}
		details = append(details, detail)
	}
	if details != nil {
		text += fmt.Sprintf("; left %d alone (%s)", counts.LeftAlone, strings.Join(details, ", "))
	}
	return text
}
