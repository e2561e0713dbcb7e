package view

import (
	"fmt"
	"hash/maphash"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/trace"
)

// fold folds calls written as letters, with each one's callees in brackets after it.
func fold(text string) string {
	var out []string
	f := folder{
		show: func(c *trace.Call) { out = append(out, strings.Repeat(".", c.Depth)+string(rune(c.Start))) },
		repeat: func(depth int, r run) {
			out = append(out, fmt.Sprintf("%s%dx%d", strings.Repeat(".", depth), r.period, r.times))
		},
	}
	seed, depth := maphash.MakeSeed(), 0
	step := map[byte]int{'(': 1, ')': -1}
	for i := range len(text) {
		if depth += step[text[i]]; step[text[i]] != 0 {
			continue
		}
		end, inner := i+1, int64(0)
		for open := 0; end < len(text) && (open > 0 || text[end] == '(' && end == i+1); end++ {
			if open += step[text[end]]; step[text[end]] == 0 {
				inner++
			}
		}
		f.add(&trace.Call{Depth: depth, Start: int64(text[i]), Outcome: trace.Outcome{Inner: inner, Shape: maphash.String(seed, text[i:end])}})
	}
	f.finish()
	return strings.Join(out, " ")
}

func TestFolding(t *testing.T) {
	for calls, want := range map[string]string{
		"aaab":                                   "a 1x2 b",
		"abababac":                               "a b 2x2 a c",
		"a(b)a(b)a(c)":                           "a .b 1x1 a .c",
		"a(bb)c(bbb)":                            "a .b .1x1 c .b .1x2",
		"abbbcabbbcabbbc":                        "a b 1x2 c 5x2",
		"a(b)b":                                  "a .b b",
		strings.Repeat("a(b)cd", 3*lookahead):    "a .b c d 3x" + fmt.Sprint(3*lookahead-1),
		"m(" + strings.Repeat("a", 9999) + ")ab": "m .a .1x9998 a b",
	} {
		if got := fold(calls); got != want {
			t.Errorf("%.20s folds to %.60s, want %s", calls, got, want)
		}
	}
}

func TestDurations(t *testing.T) {
	for nanoseconds, want := range map[int64]string{0: "      0 ns", 1005: "  1.005 us", 999_999_999: "999.999 ms", 4000e9: "4000.000 s "} {
		if got := duration(nanoseconds); got != want {
			t.Errorf("%d is %q, want %q", nanoseconds, got, want)
		}
	}
}
