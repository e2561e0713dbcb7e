package view

import (
	"fmt"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/trace"
)

func TestRecursionFolding(t *testing.T) {
	sites := map[rune]*trace.Site{}
	for _, name := range "mrl" {
		sites[name] = &trace.Site{Function: &trace.Function{Shown: string(name)}}
	}
	// A row is a letter, and > and < change the depth.
	for rows, want := range map[string]string{
		"m" + strings.Repeat(">r", 3):                               "m0 r1 r2 r3",
		"m" + strings.Repeat(">r", 5000):                            "m0 r1 +4998 r5000",
		"m" + strings.Repeat(">lr", 5000) + ">l":                    "m0 l1 r1 +4998 l5000 r5000 l5001",
		"m" + strings.Repeat(">r", 999) + strings.Repeat("l<", 999): "m0 r1 +997 r999 l999 -997 l1",
		strings.Repeat("m>r<", longRecursion):                       strings.TrimSpace(strings.Repeat("m0 r1 ", longRecursion)),
	} {
		var out []string
		f := recursionFolder{show: func(r *row) {
			if r.Site == nil {
				out = append(out, fmt.Sprintf("%+d", r.levels))
			} else {
				out = append(out, fmt.Sprint(r.Function.Shown, r.Depth))
			}
		}}
		depth := 0
		for _, letter := range rows {
			if depth += map[rune]int{'>': 1, '<': -1}[letter]; sites[letter] != nil {
				f.add(row{Call: trace.Call{Site: sites[letter], Depth: depth}})
			}
		}
		f.finish()
		if got := strings.Join(out, " "); got != want {
			t.Errorf("%.20s folds to %.60s, want %.60s", rows, got, want)
		}
	}
}
