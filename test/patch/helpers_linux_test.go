// Package patch_test records real programs that have no hooks, and checks that they run as they do alone.
package patch_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/backtrail/backtrail/internal/cache"
	"github.com/backtrail/backtrail/internal/testbed"
)

// shared holds the compiled hooks.
var shared string

func TestMain(m *testing.M) {
	var err error
	if shared, err = os.MkdirTemp("", "backtrail-test-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(shared)
	// A file in place of the folder of indexes keeps commands from leaving a process behind to fill it.
	if err := errors.Join(os.Mkdir(filepath.Join(shared, "cache"), 0o700), os.WriteFile(filepath.Join(shared, "cache", cache.Indexes), nil, 0o600)); err != nil {
		panic(err)
	}
	m.Run()
}

func backtrail(t *testing.T, args ...string) testbed.Command {
	t.Helper()
	command := testbed.Backtrail(t, args...)
	command.Env = []string{"BACKTRAIL_CACHE=" + filepath.Join(shared, "cache")}
	return command
}

var compiled sync.Map

// hooks compiles them once for each CPU, as for a board. Parallel tests would otherwise each fill the cache.
func hooks(t *testing.T, tc testbed.Toolchain) string {
	t.Helper()
	testbed.Need(t, tc.CC[0])
	path := filepath.Join(shared, tc.Arch+".so")
	once, _ := compiled.LoadOrStore(path, new(sync.Once))
	once.(*sync.Once).Do(func() {
		command := backtrail(t, "trace", "hooks", "-o", path)
		command.Env = append(command.Env, "CC="+tc.CC[0])
		command.Output(t)
	})
	return path
}

// recording is a trace, and how its program ended.
type recording struct {
	testbed.Result
	path string
}

// recordCommand returns the command that records a program. An emulator is told to give its guest that CPU's hooks.
func recordCommand(t *testing.T, tc testbed.Toolchain, path string, flags, args []string) testbed.Command {
	t.Helper()
	if tc.Emulator != "" {
		testbed.Need(t, tc.Emulator)
		args = slices.Concat([]string{tc.Emulator, "-cpu", "max,pauth-impdef=on", "-L", tc.Sysroot, "-E", "LD_PRELOAD=" + hooks(t, tc)}, args)
	}
	return backtrail(t, slices.Concat([]string{"trace", "record", "--hooks", hooks(t, testbed.GCC), "-o", path}, flags, []string{"--"}, args)...)
}

// unwatched makes a command run where ptrace is refused.
func unwatched(t *testing.T, command testbed.Command) testbed.Command {
	t.Helper()
	command.Args = append([]string{testbed.GCC.Build(t, "testdata/unwatched.c")}, command.Args...)
	return command
}

func record(t *testing.T, tc testbed.Toolchain, flags []string, args ...string) recording {
	t.Helper()
	path := filepath.Join(t.TempDir(), "calls.trace")
	return recording{recordCommand(t, tc, path, flags, args).Run(t), path}
}

// recordAlike records a program that must succeed, and print what it does alone.
func recordAlike(t *testing.T, tc testbed.Toolchain, flags []string, args ...string) recording {
	t.Helper()
	want, r := tc.Command(t, args...).Output(t), record(t, tc, flags, args...)
	if r.Status != 0 || r.Stdout != want {
		t.Fatalf("traced, it ends with status %d and prints\n%s\nalone it prints\n%s\n%s", r.Status, r.Stdout, want, r.Stderr)
	}
	return r
}

type call struct {
	Function, Ended string
	Thread, Depth   int
	CallSite        struct{ Function string } `json:"call_site"`
}

func (r recording) calls(t *testing.T, flags ...string) (calls []call) {
	t.Helper()
	for line := range strings.Lines(backtrail(t, slices.Concat([]string{"trace", "replay", "--json"}, flags, []string{r.path})...).Output(t)) {
		calls = append(calls, testbed.ParseJSON[call](t, line))
	}
	return calls
}

// outline writes calls as "f(g h!)", with ! after one that was unwound, ~ after one whose end was not seen, and ? after one left open.
func outline(calls []call) string {
	return testbed.Outline(calls, func(c call) (int, string) {
		return c.Depth, c.Function + map[string]string{"unwound": "!", "inexact": "~", "open": "?"}[c.Ended]
	})
}

func (r recording) expect(t *testing.T, want string, flags ...string) {
	t.Helper()
	if got := outline(r.calls(t, flags...)); got != want {
		t.Errorf("the calls are\n%s\nwant\n%s\n%s", got, want, r.Stderr)
	}
}

type report struct {
	Incomplete string
	Functions  []struct {
		Name  string
		Calls int
	}
}

func (r recording) report(t *testing.T) report {
	t.Helper()
	return testbed.ParseJSON[report](t, backtrail(t, "trace", "report", "--json", r.path).Output(t))
}

func (r recording) counts(t *testing.T) map[string]int {
	t.Helper()
	counts := map[string]int{}
	for _, f := range r.report(t).Functions {
		counts[f.Name] += f.Calls
	}
	return counts
}

func onEachCPU(t *testing.T, test func(*testing.T, testbed.Toolchain)) {
	t.Parallel()
	for _, tc := range []testbed.Toolchain{testbed.GCC, testbed.AArch64} {
		t.Run(tc.Arch, func(t *testing.T) {
			t.Parallel()
			test(t, tc)
		})
	}
}

func mustSay(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
