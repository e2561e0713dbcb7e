// Package manual holds the user's manual to its word: its commands run as written, and print what it shows.
//
// A page's commands run in order in one shell, in a folder with a copy of examples/. The shell first reads
// testdata/common.sh and testdata/PAGE.sh, which make the files that the page speaks of, and stand in for
// what cannot run here.
package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

const separator = "\x1e"

// failures are the statuses of backtrail's own errors, and of the shell's.
var failures = []string{"1", "2", "125", "126", "127"}

func TestCommandsRunAsWritten(t *testing.T) {
	testbed.Need(t, "bash", "g++")
	for name, path := range pages(t) {
		commands := commandsOf(t, path)
		if len(commands) == 0 {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// After the stage, and after each command, comes a separator and a status.
			parts := strings.Split(run(t, name, commands), separator)
			if len(parts) != len(commands)+2 {
				t.Fatalf("the shell ended early:\n%s", strings.Join(parts, "\n"))
			}
			for i, c := range commands {
				_, output, _ := strings.Cut(parts[i+1], "\n")
				status, _, _ := strings.Cut(parts[i+2], "\n")
				if fault := faultOf(c, status, output); fault != "" {
					t.Errorf("%s:%d: %s\n%s. It printed:\n%s", path, c.line, c.text, fault, output)
				}
			}
		})
	}
}

func faultOf(c command, status, output string) string {
	showsError := slices.ContainsFunc(c.output, func(line string) bool { return strings.HasPrefix(line, "backtrail: ") })
	isExample := strings.HasPrefix(c.text, "./") && !strings.Contains(c.text, "backtrail")
	if slices.Contains(failures, status) && !showsError && !isExample {
		return "has status " + status
	}
	for _, line := range c.output {
		if strings.Trim(line, " .") != "" && !patternOf(line).MatchString(output) {
			return fmt.Sprintf("does not print %q", line)
		}
	}
	return ""
}

func run(t *testing.T, page string, commands []command) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "examples"), os.DirFS(testbed.Root("examples"))); err != nil {
		t.Fatal(err)
	}
	if page == "windows" {
		stageWindows(t, dir)
	}
	script := "exec 2>&1; set -e\n" + string(testbed.Read(t, "testdata/common.sh"))
	if stage, err := os.ReadFile("testdata/" + page + ".sh"); err == nil {
		script += string(stage)
	}
	const mark = "\nended=$?; echo '" + separator + "'$ended; (exit $ended)\n"
	script += "set +e" + mark
	for _, c := range commands {
		script += c.text + mark
	}
	path := filepath.Dir(testbed.Binary(t)) + string(os.PathListSeparator) + os.Getenv("PATH")
	return testbed.Command{
		Args: []string{"bash", "-c", script}, Dir: dir,
		Env: []string{"PATH=" + path, "HOME=" + dir, "ROOT=" + testbed.Root()},
	}.Run(t).Stdout
}

func stageWindows(t *testing.T, dir string) {
	t.Helper()
	program := testbed.ClangX64.Build(t, testbed.Root("examples", "null_write.c"), "-O0")
	testbed.Output(t, "cp", "-r", filepath.Dir(program), filepath.Join(dir, "build"))
	testbed.Output(t, "cp", testbed.ClangX64.Dump(t, testbed.SmallDump, program), filepath.Join(dir, "crash.dmp"))
}
