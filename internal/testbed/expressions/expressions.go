// Package expressions checks --print against gdb, on expressions that gdb makes up from a real core.
package expressions

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

// gdbAnswers are those of one frame or, if it has no pc, of globals. Depth counts inlined calls from the function that holds them.
type gdbAnswers struct {
	PC      uint64
	Depth   int
	Answers []gdbAnswer
}

type gdbAnswer struct {
	Expression, Integer, Float string
	Size                       int
}

func (a gdbAnswer) equals(ours string) bool {
	if _, referent, ok := strings.Cut(ours, ": "); ok && ours[0] == '@' {
		ours = referent
	}
	if a.Float != "" {
		got, err := strconv.ParseFloat(ours, 8*a.Size)
		want, _ := strconv.ParseFloat(a.Float, 64)
		return err == nil && (got == want || math.IsNaN(got) && math.IsNaN(want))
	}
	first, _, _ := strings.Cut(ours, " ")
	n, ok := new(big.Int).SetString(first, 0)
	return ok && n.String() == a.Integer
}

// frameNumber returns that of the innermost frame at a pc and depth.
func frameNumber(thread *report.Thread, pc uint64, depth int) (number int, ok bool) {
	own := 0
	for i, frame := range slices.Backward(thread.Frames) {
		if own++; !frame.Inlined {
			own = 0
		}
		if frame.PC != nil && uint64(*frame.PC) == pc && own == depth {
			number, ok = thread.Numbers()[i], true
		}
	}
	return number, ok
}

// Tally is the outcome. Missing lists the expressions that only gdb has a value for.
type Tally struct {
	Equal              int
	Different, Missing []string
}

// Compare gives gdb some commands first, which set $limit and may set $globals, and backtrail some flags.
func Compare(t testing.TB, program, core string, setup []string, flags ...string) (tally Tally) {
	t.Helper()
	testbed.Need(t, "gdb")
	args := []string{"gdb", "-nx", "-batch", "-iex", "set auto-load off", "-iex", "set debuginfod enabled off"}
	for _, command := range setup {
		args = append(args, "-iex", command)
	}
	result := testbed.Command{Args: append(args, program, core, "-x", testbed.Root("internal", "testbed", "expressions", "testdata", "expressions.py"))}.Run(t)
	_, text, ok := strings.Cut(result.Stdout, "\nexpressions ")
	if !ok {
		t.Fatalf("gdb gave no expressions:\n%s", result.Stderr)
	}
	thread := &reports.OfDump(t, core, flags...).Threads[0]
	for _, entry := range testbed.ParseJSON[[]gdbAnswers](t, text) {
		asked := slices.Clone(flags)
		if number, ok := frameNumber(thread, entry.PC, entry.Depth); ok {
			asked = append(asked, "--frame", strconv.Itoa(number))
		} else if entry.PC != 0 {
			t.Fatalf("there is no frame at %#x", entry.PC)
		}
		for _, answer := range entry.Answers {
			asked = append(asked, "--print", "/d "+answer.Expression)
		}
		for i, got := range reports.OfDump(t, core, asked...).Values {
			switch want := entry.Answers[i]; {
			case want.equals(got.Value):
				tally.Equal++
			case got.Error != "" || strings.HasPrefix(got.Value, "<"):
				tally.Missing = append(tally.Missing, fmt.Sprintf("%s at %#x: %s", want.Expression, entry.PC, got.Error+got.Value))
			default:
				tally.Different = append(tally.Different,
					fmt.Sprintf("%s at %#x is %s, but gdb has %s", want.Expression, entry.PC, got.Value, want.Integer+want.Float))
			}
		}
	}
	return tally
}
