package step

import (
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/step"
	"github.com/backtrail/backtrail/internal/testbed"
)

func TestValues(t *testing.T) {
	for _, tc := range []testbed.Toolchain{testbed.GCC, testbed.Clang, testbed.I386} {
		program := tc.Build(t, "testdata/values.c", "-g", "-O0", "-w")
		is64 := tc.Arch == "amd64"
		t.Run(tc.Name+"/stores", func(t *testing.T) {
			walk, _ := follow(t, "stores", program)
			expectInOrder(t, walk, "stores 5000000 in a[2]", "stores -50000 in a[3]", "loads a[2] (5000000)")
			var got []string
			for _, s := range walk.Steps {
				if s.Stored != nil && s.Line > testbed.Line(t, "testdata/values.c", "stores") && s.Depth > 0 {
					got = append(got, s.Stored.Name+" = "+s.Stored.Value)
				}
			}
			want := []string{
				"a[2] = 5000000", "a[3] = -50000", "s.corners[1].y = 5000000", "s.tag = {i = 0, f = 0}", "p->y = 8", "*numbers = 9", "numbers[3] = 10",
				"list->next->weight = 11", "table[3] = 12", "origin.y = 13", "calls[1] = 14",
			}
			if !slices.Equal(got, want) {
				t.Errorf("got  %q\nwant %q", got, want)
			}
		})
		t.Run(tc.Name+"/results", func(t *testing.T) {
			walk, _ := follow(t, "results", program)
			want := []string{"5000000", "-50000", "4000000000", "1099511627776", "2.5", "113 'q'", "GREEN", `"hello"`, "{x = 3, y = -4}", "{words = {1, 2, 3, 4, 5}}", "3000000", "12000000"}
			if !is64 {
				want = slices.DeleteFunc(want, func(result string) bool { return result == "2.5" }) // it is in an x87 register
			}
			if got := resultsOf(walk); !slices.Equal(got, want) {
				t.Errorf("got  %q\nwant %q", got, want)
			}
			expectInOrder(t, walk, "calls million, which is stepped over; it returns 5000000 in eax", "calls negative through a pointer",
				"calls strlen@plt, which is stepped over; it leaves 4 in", "the result, 12000000, is in eax")
		})
		t.Run(tc.Name+"/unsigned", func(t *testing.T) {
			walk, _ := follow(t, "large", program)
			expectInOrder(t, walk, "sets eax to 4000000000: the result is now in eax")
		})
		t.Run(tc.Name+"/divisions", func(t *testing.T) {
			walk, _ := follow(t, "divides", program)
			quotient, remainder := "eax", "edx"
			if is64 {
				quotient, remainder = "rax", "rdx"
			}
			expectInOrder(t, walk, "widens "+quotient+" to "+remainder+":"+quotient,
				"divides "+quotient+" (-100) by b (7): the quotient, -14, goes to "+quotient+", and the remainder, -2, to "+remainder,
				"divides eax (4000000000) by d (3): the quotient, 1333333333, goes to eax, and the remainder, 1, to edx")
		})
	}
}

// resultsOf lists what the calls returned, a string without its address.
func resultsOf(walk step.Walk) (results []string) {
	for _, s := range walk.Steps {
		if _, text, isString := strings.Cut(s.Result, ` "`); isString {
			results = append(results, `"`+text)
		} else if s.Result != "" {
			results = append(results, s.Result)
		}
	}
	return results
}
