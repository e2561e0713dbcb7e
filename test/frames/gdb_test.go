package frames

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

// frameKey identifies a frame to both tools. Depth counts inlined calls from the function that holds them.
type frameKey struct {
	Thread int
	PC, SP uint64
	Depth  int
}

type gdbFrame struct {
	frameKey
	Variables []gdbScalar
}

type gdbScalar struct {
	Name, Kind, Value string
	// Stale means that gdb read a scratch register in a caller, after clang let the call change it.
	Stale bool
}

// gdbScalars asks one gdb about several cores of a program.
func gdbScalars(t *testing.T, toolchain testbed.Toolchain, program string, cores []string) (all [][]gdbFrame) {
	t.Helper()
	args := []string{"gdb", "-nx", "-batch", "-iex", "set auto-load off", "-iex", "set debuginfod enabled off", program, "-ex", "set backtrace past-main"}
	if toolchain.Emulator != "" {
		args[0] = "gdb-multiarch"
	}
	testbed.Need(t, args[0])
	for _, core := range cores {
		args = append(args, "-ex", "core-file "+core, "-ex", "source testdata/scalars.py")
	}
	result := testbed.Command{Args: args}.Run(t)
	for line := range strings.Lines(result.Stdout) {
		if text, ok := strings.CutPrefix(line, "scalars "); ok {
			all = append(all, nil)
			if err := json.Unmarshal([]byte(text), &all[len(all)-1]); err != nil {
				t.Fatal(err)
			}
		}
	}
	if len(all) != len(cores) {
		t.Fatalf("gdb read %d of %d cores:\n%s", len(all), len(cores), result.Stderr)
	}
	return all
}

func (s gdbScalar) equals(ours string) bool {
	first, _, _ := strings.Cut(ours, " ")
	switch s.Kind {
	case "integer":
		n, ok := new(big.Int).SetString(first, 0)
		return ok && n.String() == s.Value
	case "float32", "float64":
		got, err := strconv.ParseFloat(ours, map[string]int{"float32": 32, "float64": 64}[s.Kind])
		want, _ := strconv.ParseFloat(s.Value, 64)
		return err == nil && (got == want || math.IsNaN(got) && math.IsNaN(want))
	}
	return ours == s.Value
}

func framesByKey(r *report.Report) map[frameKey]*report.Frame {
	ours := map[frameKey]*report.Frame{}
	for _, thread := range r.Threads {
		depth := 0
		for i, frame := range slices.Backward(thread.Frames) {
			if depth++; !frame.Inlined {
				depth = 0
			}
			if frame.PC != nil {
				ours[frameKey{thread.ID, uint64(*frame.PC), uint64(frame.SP), depth}] = &thread.Frames[i]
			}
		}
	}
	return ours
}

// tally counts the scalars that gdb shows.
type tally struct {
	sync.Mutex
	equal int
	// gone lists those that we show no value for.
	gone []string
	// In these gdb shows what is not the variable's value: a scratch register
	// after a call, or a slot that the prologue has yet to fill.
	stale, unfilled int
}

func (c *tally) add(t *testing.T, r *report.Report, theirs []gdbFrame) {
	t.Helper()
	c.Lock()
	defer c.Unlock()
	ours := framesByKey(r)
	overflowed := r.Crash.Kind == "stack-overflow"
	for _, their := range theirs {
		frame := ours[their.frameKey]
		if frame == nil && overflowed {
			continue // it is folded into a cycle
		}
		for _, scalar := range their.Variables {
			where, got := fmt.Sprintf("%#x", their.PC), ""
			if frame != nil {
				where, got = fmt.Sprintf("%s:%d", frame.Function, frame.Line), valueOf(frame, scalar.Name)
			}
			switch {
			case scalar.Stale:
				c.stale++
			case scalar.equals(got):
				c.equal++
			case got != "" && got[0] != '<':
				t.Errorf("%s in %s is %s, but gdb has %s", scalar.Name, where, got, scalar.Value)
			case overflowed && frame == &r.Threads[0].Frames[0]:
				c.unfilled++
			default:
				c.gone = append(c.gone, fmt.Sprintf("%s in %s: %q for %s", scalar.Name, where, got, scalar.Value))
			}
		}
	}
}

func (c *tally) check(t *testing.T, atLeast int) {
	t.Helper()
	total := c.equal + len(c.gone)
	slices.Sort(c.gone)
	t.Logf("%d of %d equal, besides %d stale and %d unfilled\n%s", c.equal, total, c.stale, c.unfilled, strings.Join(slices.Compact(c.gone), "\n"))
	if total < atLeast || c.equal*100 < total*99 {
		t.Errorf("want at least 99%% of at least %d", atLeast)
	}
}

func TestCrashesAgreeWithGDB(t *testing.T) {
	testbed.Need(t, "gdb-multiarch")
	cases := strings.Fields("null_write null_read wild_read constant_write past_file null_call wild_call ping aborts asserts " +
		"frees_twice illegal traps in_libc in_callback with_alloca in_thread")
	var c tally
	t.Cleanup(func() { c.check(t, len(cases)) })
	eachBuild(t, everyCPU, []string{"-O0", "-O2"}, func(t *testing.T, toolchain testbed.Toolchain, flags []string) {
		cases := cases
		if flags = append(flags, "-g", "-pthread"); toolchain.Emulator != "" {
			// gdb cannot place a PIE or its libraries in a core of QEMU's.
			flags = append(flags, "-static")
		} else {
			// In QEMU's cores, gdb 13 never finishes walking through a signal handler on AArch64.
			cases = slices.Concat(cases, []string{"in_handler", "handled"})
		}
		program := toolchain.Build(t, "../crash/testdata/crashes.c", flags...)
		var cores []string
		for _, name := range cases {
			cores = append(cores, toolchain.Core(t, program, name))
		}
		for i, theirs := range gdbScalars(t, toolchain, program, cores) {
			c.add(t, reports.OfCore(t, toolchain, cores[i], "--locals"), theirs)
		}
	})
}

func TestPythonAgreesWithGDB(t *testing.T) {
	t.Parallel()
	args := testbed.PythonThreads(t, 2, `import json, re; json.loads('{"a": [1.5]}', parse_float=lambda s: re.sub("1", lambda m: sorted([2, 1], key=lambda n: os.abort()), s))`)
	core := testbed.GCC.Core(t, args...)
	var c tally
	c.add(t, reports.OfCore(t, testbed.GCC, core, "--locals"), gdbScalars(t, testbed.GCC, args[0], []string{core})[0])
	c.check(t, 1000)
}
