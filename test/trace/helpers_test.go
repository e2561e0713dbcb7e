// Package trace_test records real programs, and checks what the commands say of them.
package trace_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/backtrail/backtrail/internal/cache"
	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/trace"
	cruntime "github.com/backtrail/backtrail/runtime"
)

// shared holds what all the tests use: the compiled hooks, and the runtime's objects.
var shared string

func TestMain(m *testing.M) {
	var err error
	if shared, err = os.MkdirTemp("", "backtrail-test-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(shared)
	if err := cruntime.Write(shared); err != nil {
		panic(err)
	}
	// A file in place of the folder of indexes keeps commands from leaving a process behind to fill it.
	if err := errors.Join(os.Mkdir(filepath.Join(shared, "cache"), 0o700), os.WriteFile(filepath.Join(shared, "cache", cache.Indexes), nil, 0o600)); err != nil {
		panic(err)
	}
	m.Run()
}

func TestScripts(t *testing.T) {
	t.Parallel()
	testbed.Scripts(t)
}

// way is a way to build and record a program.
type way struct {
	testbed.Toolchain
	// linked programs have the runtime and write their own trace; the others run under the recorder.
	linked bool
	flags  []string
}

var (
	recorded = way{Toolchain: testbed.GCC}
	linked   = way{Toolchain: testbed.GCC, linked: true}
	// everyWay has each compiler, C library and CPU.
	everyWay = []way{
		recorded, linked,
		{Toolchain: testbed.Clang},
		{Toolchain: testbed.Musl, linked: true},
		{Toolchain: testbed.I386},
		{testbed.I386, true, []string{"-static"}},
		{testbed.ARMv5, true, []string{"-static"}},
		{Toolchain: testbed.Thumb2, linked: true},
		{Toolchain: testbed.AArch64, linked: true},
		{Toolchain: testbed.MIPS, linked: true},
	}
)

func (w way) String() string {
	if w.linked {
		return w.Name + "-linked"
	}
	return w.Name
}

func eachWay(t *testing.T, ways []way, test func(*testing.T, way)) {
	t.Parallel()
	for _, w := range ways {
		t.Run(w.String(), func(t *testing.T) {
			t.Parallel()
			test(t, w)
		})
	}
}

var objects sync.Map

// runtimeObject compiles the runtime once for each toolchain, with the flag that a user's build would give it too.
func (w way) runtimeObject(t *testing.T) string {
	t.Helper()
	testbed.Need(t, w.CC[0])
	object := filepath.Join(shared, w.Name+".o")
	once, _ := objects.LoadOrStore(object, new(sync.Once))
	once.(*sync.Once).Do(func() {
		testbed.Output(t, slices.Concat(w.CC, []string{"-O1", "-finstrument-functions", "-c", filepath.Join(shared, cruntime.SourceName), "-o", object})...)
	})
	return object
}

func (w way) build(t *testing.T, source string, flags ...string) string {
	t.Helper()
	flags = slices.Concat([]string{"-g", "-finstrument-functions"}, w.flags, flags)
	if w.linked {
		flags = append(flags, w.runtimeObject(t))
	}
	if !filepath.IsAbs(source) {
		source = filepath.Join("testdata", source)
	}
	return w.Build(t, source, flags...)
}

// backtrail is testbed.Backtrail with a cache, so that the hooks are compiled once.
func backtrail(t *testing.T, args ...string) testbed.Command {
	t.Helper()
	command := testbed.Backtrail(t, args...)
	command.Env = []string{"BACKTRAIL_CACHE=" + filepath.Join(shared, "cache")}
	return command
}

// recording is a trace, and how its program ended.
type recording struct {
	testbed.Result
	// args name it to a command that reads it.
	args []string
}

func (r recording) path() string { return r.args[len(r.args)-1] }

func (w way) command(t *testing.T, path string, args ...string) testbed.Command {
	t.Helper()
	if !w.linked {
		return backtrail(t, append([]string{"trace", "record", "-o", path}, args...)...)
	}
	command := w.Command(t, args...)
	command.Env = []string{"BACKTRAIL_TRACE=" + path}
	return command
}

func (w way) record(t *testing.T, args ...string) recording {
	t.Helper()
	dir := t.TempDir()
	command := w.command(t, "calls.trace", args...)
	command.Dir = dir
	r := recording{command.Run(t), []string{filepath.Join(dir, "calls.trace")}}
	if w.Sysroot != "" {
		r.args = append([]string{"--sysroot", w.Sysroot}, r.args...)
	}
	return r
}

type place struct {
	Function, File string
	Line           int
}

type call struct {
	place
	Process, Thread, Depth int
	CallSite               place `json:"call_site"`
	Start                  int64 `json:"start_ns"`
	Duration               int64 `json:"duration_ns"`
	Ended                  string
}

// calls replays a trace, and checks that each call lies within its caller and after its elder sibling.
func (r recording) calls(t *testing.T, flags ...string) []call {
	t.Helper()
	var calls, stack []call
	for line := range strings.Lines(backtrail(t, slices.Concat([]string{"trace", "replay", "--json"}, flags, r.args)...).Output(t)) {
		c := testbed.ParseJSON[call](t, line)
		if c.Depth > len(stack) || c.Duration < 0 {
			t.Fatalf("%+v follows a call at depth %d", c, len(stack)-1)
		}
		if c.Depth > 0 {
			parent := stack[c.Depth-1]
			if c.Thread != parent.Thread || c.Start < parent.Start || c.Start+c.Duration > parent.Start+parent.Duration ||
				c.Depth < len(stack) && c.Start < stack[c.Depth].Start+stack[c.Depth].Duration {
				t.Fatalf("%+v is not in its place within %+v", c, parent)
			}
		}
		calls, stack = append(calls, c), append(stack[:c.Depth], c)
	}
	return calls
}

// outline writes calls as "f(g h!)", with ! after one that was unwound and ? after one left open.
func outline(calls []call) string {
	return testbed.Outline(calls, func(c call) (int, string) {
		name, _, _ := strings.Cut(c.Function, "(")
		return c.Depth, name + map[string]string{"unwound": "!", "open": "?"}[c.Ended]
	})
}

func (r recording) expect(t *testing.T, want string) {
	t.Helper()
	if got := outline(r.calls(t)); got != want {
		t.Errorf("the calls are\n%s\nwant\n%s\n%s", got, want, r.Stderr)
	}
}

type report struct {
	Calls, Lost int
	Incomplete  string
	Warnings    []string
	Functions   []struct {
		Function string
		Calls    int
		Total    int64 `json:"total_ns"`
		Self     int64 `json:"self_ns"`
	}
}

func (r recording) report(t *testing.T) report {
	t.Helper()
	return testbed.ParseJSON[report](t, backtrail(t, slices.Concat([]string{"trace", "report", "--json"}, r.args)...).Output(t))
}

func (r report) counts() map[string]int {
	counts := map[string]int{}
	for _, f := range r.Functions {
		counts[f.Function] += f.Calls
	}
	return counts
}

// open reads a trace in this process. Only the program's own names are found.
func (r recording) open(t *testing.T) *trace.Trace {
	t.Helper()
	finder, err := locate.NewFinder(t.Context(), locate.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer finder.Close()
	opened, err := trace.Open(r.path(), finder)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { opened.Close() })
	return opened
}
