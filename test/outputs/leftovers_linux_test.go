package outputs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/backtrail/backtrail/internal/testbed"
)

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting for", what)
		}
	}
}

// holds reports whether a process has a file in a folder open.
func holds(pid int, dir string) bool {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, descriptor := range descriptors {
		if path, _ := os.Readlink(descriptor); strings.HasPrefix(path, dir+"/") {
			return true
		}
	}
	return false
}

func TestAKilledCommandLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	earlier := testbed.Write(t, filepath.Join(dir, "out"), "")
	program := testbed.GCC.Build(t, testbed.Root("examples", "trace", "addmul.c"), "-g")
	// It waits for its log for ever.
	cmd := exec.Command(testbed.Binary(t), "trace", "import", "-e", program, "-o", earlier, "-")
	if _, err := cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	await(t, "the output to be begun", func() bool { return holds(cmd.Process.Pid, dir) })
	_, _ = cmd.Process.Kill(), cmd.Wait()
	if left, _ := os.ReadDir(dir); len(left) != 1 || len(testbed.Read(t, earlier)) != 0 {
		t.Errorf("the folder holds %v", left)
	}
}

func TestTheIndexBuilderHoldsNothingOfOurs(t *testing.T) {
	testbed.Need(t, "flock", "/usr/bin/python3.11d")
	dir := t.TempDir()
	indexes := filepath.Join(dir, "cache", "index")
	// While the script has the folder locked, the builder cannot end.
	const script = `mkdir -p cache/index && exec 8< cache/index && flock 8 && ln -s /usr/bin/python3.11d python &&
		flock lock "$1" addr2line -e python 0x500000 8<&- && flock -n lock true &&
		until ls cache/index/*.tmp; do sleep 0.01; done &&
		for process in /proc/[0-9]*; do
			if ls -l $process/fd | grep -q "$PWD/cache/index/.*tmp"; then echo "in $(readlink $process/cwd)."; fi
		done`
	out := testbed.Command{Args: []string{"sh", "-c", script, "sh", testbed.Binary(t)}, Dir: dir, Env: []string{"BACKTRAIL_CACHE=cache"}}.Run(t)
	if !strings.Contains(out.Stdout, "in /.") {
		t.Errorf("the builder keeps the lock or the folder: %+v", out)
	}
	await(t, "the index", func() bool {
		built, _ := filepath.Glob(filepath.Join(indexes, "*.index"))
		return len(built) == 1
	})
}
