// Package testbed builds and crashes real programs for the tests and benchmarks.
package testbed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// commandTimeout ends a command that hangs. The longest are a board's script, and a first build of backtrail for another CPU.
const commandTimeout = 10 * time.Minute

// firstFolder is that of the package under test.
var firstFolder, _ = os.Getwd()

// Long leaves a test out of `go test -short`, which needs only gcc and takes under a minute.
func Long(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("not a short test")
	}
}

// Need skips the test unless every tool, or absolute path, exists. With
// BACKTRAIL_TEST_STRICT set, as `make test` sets it, the test fails instead.
// A test that needs more than gcc is a long one.
func Need(t testing.TB, tools ...string) {
	t.Helper()
	for _, tool := range tools {
		if tool != "gcc" {
			Long(t)
		}
		_, err := exec.LookPath(tool)
		if filepath.IsAbs(tool) {
			_, err = os.Stat(tool)
		}
		if err != nil {
			Skip(t, tool+" is not installed")
		}
	}
}

// Skip skips the test, or fails it under BACKTRAIL_TEST_STRICT.
func Skip(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("BACKTRAIL_TEST_STRICT") != "" {
		t.Fatalf("cannot run: %s", why)
	}
	// go test hides the output of a package that passes, but not the terminal.
	if tty, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		fmt.Fprintf(tty, "skipped %s: %s\n", t.Name(), why)
		tty.Close()
	}
	t.Skipf("%s; `make test` installs what the tests need", why)
}

// Root returns a path inside the checkout.
func Root(elements ...string) string {
	root := firstFolder
	for root != filepath.Dir(root) {
		if _, err := os.Stat(filepath.Join(root, "go.mod")); err == nil {
			break
		}
		root = filepath.Dir(root)
	}
	return filepath.Join(root, filepath.Join(elements...))
}

// Command is a program to run.
type Command struct {
	Args  []string
	Dir   string
	Env   []string
	Stdin string
	// Timeout replaces the usual limit.
	Timeout time.Duration
}

// Result is how a command ended. Status is -1 if a signal killed it.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Run runs the command, with no index and no symbol server unless Env asks for them.
func (c Command) Run(t testing.TB) Result {
	t.Helper()
	if strings.HasPrefix(firstFolder, Root("test")) {
		// The tests there are of whole commands.
		Long(t)
	}
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(c.Timeout, commandTimeout))
	defer cancel()
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Dir, strings.NewReader(c.Stdin), &stdout, &stderr
	cmd.Env = append(append(cmd.Environ(), "BACKTRAIL_CACHE=off", "DEBUGINFOD_URLS=", "_NT_SYMBOL_PATH="), c.Env...)
	cmd.WaitDelay = 10 * time.Second
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); ctx.Err() != nil || err != nil && !exited {
		t.Fatalf("%s: %v\n%s", strings.Join(c.Args, " "), errors.Join(err, ctx.Err()), &stderr)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Output runs the command, which must succeed, and returns its standard output.
func (c Command) Output(t testing.TB) string {
	t.Helper()
	result := c.Run(t)
	if result.Status != 0 {
		t.Fatalf("%s: status %d\n%s%s", strings.Join(c.Args, " "), result.Status, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// Output runs a command that must succeed, and returns its standard output.
func Output(t testing.TB, args ...string) string {
	t.Helper()
	return Command{Args: args}.Output(t)
}

// Read returns a file's contents.
func Read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Write creates a file, and the folders above it, and returns its path.
func Write[Data string | []byte](t testing.TB, path string, data Data) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(data), 0o700)); err != nil {
		t.Fatal(err)
	}
	return path
}

// Line returns the number of the one line of a source file that carries a mark,
// written as `@mark` in a comment.
func Line(t testing.TB, path, mark string) int {
	t.Helper()
	for i, line := range strings.Split(string(Read(t, path)), "\n") {
		if strings.Contains(line+" ", "@"+mark+" ") {
			return i + 1
		}
	}
	t.Fatalf("%s has no line marked @%s", path, mark)
	return 0
}
