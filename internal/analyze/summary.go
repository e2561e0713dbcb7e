package analyze

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/report"
)

// Summarize groups files by their signatures, or by their errors where they have them. It leaves Example unset.
func Summarize(files, signatures []string, errs []error) *report.Summary {
	s := &report.Summary{Version: report.Version, Groups: []report.Group{}, Errors: []report.Failure{}}
	index := map[string]int{}
	for i, file := range files {
		if errs[i] != nil {
			s.Errors = append(s.Errors, report.Failure{File: file, Error: errs[i].Error()})
			continue
		}
		at, ok := index[signatures[i]]
		if !ok {
			at, s.Groups = len(s.Groups), append(s.Groups, report.Group{Signature: signatures[i]})
			index[signatures[i]] = at
		}
		group := &s.Groups[at]
		group.Files, group.Count, s.Dumps = append(group.Files, file), group.Count+1, s.Dumps+1
	}
	slices.SortFunc(s.Groups, func(a, b report.Group) int { return cmp.Or(b.Count-a.Count, strings.Compare(a.Signature, b.Signature)) })
	return s
}
