//go:build linux

package process

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/backtrail/backtrail/internal/testbed"
)

func TestAFullStandardError(t *testing.T) {
	subject := buildSubject(t, testbed.GCC)
	streams := map[string]func() ([2]int, error){
		"pipe": func() (ends [2]int, err error) { return ends, syscall.Pipe2(ends[:], syscall.O_CLOEXEC) },
		"socket": func() ([2]int, error) {
			return syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
		},
	}
	cases := map[string]struct {
		args   []string
		status int
	}{
		"non-blocking": {[]string{subject, "fills_stderr"}, 139},
		"named":        {[]string{"--timeout=300ms", "-o", "/dev/stderr", "sh", "-c", "exec cat /dev/zero >&2"}, 124},
		"timeout":      {[]string{"--timeout=300ms", "sh", "-c", "exec cat /dev/zero >&2"}, 124},
	}
	for kind, open := range streams {
		for name, c := range cases {
			if kind == "socket" && name == "named" {
				continue // Linux cannot open one by name.
			}
			t.Run(kind+"/"+name, func(t *testing.T) {
				ends, err := open()
				must(t, err)
				reader, writer := os.NewFile(uintptr(ends[0]), "reader"), os.NewFile(uintptr(ends[1]), "writer")
				defer reader.Close()
				cmd := exec.Command(testbed.Binary(t), append([]string{"run", "--json"}, c.args...)...)
				cmd.Stderr, cmd.Env = writer, append(os.Environ(), "BACKTRAIL_CACHE=off", "DEBUGINFOD_URLS=")
				must(t, cmd.Start())
				writer.Close()
				defer time.AfterFunc(hang, func() { _ = cmd.Process.Kill() }).Stop()
				// Nothing is read until it has ended.
				if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != c.status {
					t.Fatalf("it ended with %v", cmd.ProcessState)
				}
				text, err := io.ReadAll(reader)
				must(t, err)
				onlyReport(t, strings.ReplaceAll(string(text), "\x00", ""))
			})
		}
	}
}

func TestAClosedDescriptorIsClosed(t *testing.T) {
	for _, script := range []string{`exec "$0" run sh -c 'exec >&-; read x'`, `exec "$0" run sh -c 'exec 5>&-; read x' 5>&1 >/dev/null`} {
		s := begin(t, "sh", "-c", script, testbed.Binary(t))
		if _, err := s.output.ReadByte(); err != io.EOF {
			t.Errorf("%s: reading gives %v", script, err)
		}
		s.finish(1)
	}
	page := testbed.Backtrail(t, "run", "--html", "/dev/stdout", buildSubject(t, testbed.GCC), "fault").Run(t).Stdout
	if !strings.Contains(page, "<html") {
		t.Errorf("the page is %.100q", page)
	}
}

func TestWeDieOfSIGINTIfTheProgramDoes(t *testing.T) {
	subject := buildSubject(t, testbed.GCC, "-finstrument-functions")
	dir := t.TempDir()
	commands := [][]string{{"run"}, {"trace", "record", "-o", filepath.Join(dir, "trace")}, {"step", "--at", "ready", "-o", filepath.Join(dir, "steps")}}
	for _, command := range commands {
		t.Run(command[0], func(t *testing.T) {
			s := begin(t, append(append([]string{testbed.Binary(t)}, command...), subject, "waits")...)
			awaitState(t, s.ready(), "S")
			must(t, syscall.Kill(-s.Process.Pid, syscall.SIGINT))
			if s.wait(-1); s.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGINT {
				t.Errorf("it ended with %v", s.ProcessState)
			}
			if info, err := os.Stat(command[len(command)-1]); command[0] != "run" && (err != nil || info.Size() == 0) {
				t.Errorf("it wrote nothing: %v", err)
			}
		})
	}
	watched(t, "sh", "-c", "exit 130").finish(130)
}
