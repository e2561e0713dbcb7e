package trace_test

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/backtrail/backtrail/internal/testbed"
)

var bothWays = []way{recorded, linked}

func (r recording) expectCounts(t *testing.T, want map[string]int) {
	t.Helper()
	table := r.report(t)
	if diff := cmp.Diff(want, table.counts()); diff != "" || table.Lost != 0 || table.Incomplete != "" {
		t.Errorf("lost %d, incomplete %q, counts (-want +got):\n%s%s", table.Lost, table.Incomplete, diff, r.Stderr)
	}
}

func TestEveryEnd(t *testing.T) {
	eachWay(t, everyWay, func(t *testing.T, w way) {
		program := w.build(t, "family.c", "-O2", "-pthread")
		for how, status := range map[string]int{"_exit": 7, "kill": 137, "crash": 139} {
			r := w.record(t, program, how, "2")
			if r.expect(t, "main?(work(leaf leaf) end?)"); !w.linked && r.Status != status {
				t.Errorf("%s: status %d, want %d", how, r.Status, status)
			}
		}
		w.record(t, program, "kill", "100000").expectCounts(t, map[string]int{"main": 1, "work": 1, "leaf": 100000, "end": 1})
		w.record(t, program, "threads", "2", "20000").expectCounts(t,
			map[string]int{"main": 1, "threads": 1, "thread": 8, "work": 8, "leaf": 160000, "destroy": 8})
		w.record(t, program, "fork", "2").expect(t, "main(work(leaf)) work(leaf leaf) work(leaf leaf)")
	})
}

func TestUClibcWithoutThreads(t *testing.T) {
	t.Parallel()
	w := way{testbed.UClibc(t), true, []string{"-static", "-DNO_THREADS"}}
	w.record(t, w.build(t, "family.c", "-O2"), "fork", "2").expect(t, "main(work(leaf)) work(leaf leaf) work(leaf leaf)")
}

func TestChildren(t *testing.T) {
	eachWay(t, bothWays, func(t *testing.T, w way) {
		program := w.build(t, "family.c")
		w.record(t, program, "exec").expect(t, "main?(replace?) main(work(leaf leaf))")
		w.record(t, program, "vfork").expect(t, "main(replace! work(leaf)) main(work(leaf leaf))")
		w.record(t, program, "orphan", "1").expect(t, "main(work(leaf)) work(leaf leaf)")

		calls := w.record(t, program, "fork", "1").calls(t)
		if parent, child := calls[0], calls[len(calls)-1]; parent.Process == child.Process || child.Thread != child.Process ||
			child.Start < parent.Start || child.Start > parent.Start+parent.Duration {
			t.Errorf("the parent is %+v, and its child %+v", parent, child)
		}
		// These are enough for the recorder to look for the dead and take their buffers back.
		w.record(t, program, "fork", "300").expectCounts(t, map[string]int{"main": 1, "work": 301, "leaf": 601})
		w.record(t, program, "threads", "100", "3").expectCounts(t,
			map[string]int{"main": 1, "threads": 1, "thread": 400, "work": 400, "leaf": 1200, "destroy": 400})
	})
}

func TestClosingEveryDescriptor(t *testing.T) {
	eachWay(t, bothWays, func(t *testing.T, w way) {
		r := w.record(t, w.build(t, "family.c"), "close", "300000")
		if r.expectCounts(t, map[string]int{"main": 1, "work": 1, "leaf": 300000}); r.Stdout != "3\n" {
			t.Errorf("the program's next descriptor is %s", r.Stdout)
		}
	})
}

func TestPausing(t *testing.T) {
	eachWay(t, bothWays, func(t *testing.T, w way) {
		program := w.build(t, "family.c")
		w.record(t, program, "pause").expect(t, "main(start(work(leaf) work(leaf leaf)) stop)")
		args := []string{"--paused", program, "pause"}
		if w.linked {
			args = []string{"env", "BACKTRAIL_TRACE_PAUSED=1", program, "pause"}
		}
		w.record(t, args...).expect(t, "work(leaf leaf) stop")
	})
}

func TestLinkedRuntimeUnderTheRecorder(t *testing.T) {
	t.Parallel()
	for _, w := range []way{linked, {testbed.GCC, true, []string{"-static"}}} {
		program := w.build(t, "family.c")
		r := recorded.record(t, "--paused", program, "pause")
		if err := os.Remove(program); err != nil {
			t.Fatal(err)
		}
		r.expect(t, "work(leaf leaf) stop")
	}
}

func TestLibrariesAtOneAddress(t *testing.T) {
	eachWay(t, bothWays, func(t *testing.T, w way) {
		host := w.build(t, "host.c", "-rdynamic", "-Wl,-rpath,$ORIGIN")
		plugin := func(name string) string {
			path := filepath.Join(filepath.Dir(host), name+".so")
			testbed.Output(t, "gcc", "-g", "-shared", "-fPIC", "-finstrument-functions", "-DHELPER="+name, "testdata/plugin.c", "-o", path)
			return path
		}
		one, two := plugin("one"), plugin("two")
		r := w.record(t, host, "one.so", two, one)
		if lines := strings.Split(r.Stdout, "\n"); len(lines) < 3 || lines[0] != lines[1] {
			t.Fatalf("the libraries were not loaded at one address: %+v", r)
		}
		r.expect(t, "main(use(entry(one)) use(entry(two)) use(entry(one)))")
		if !w.linked {
			w.record(t, host, one, ">"+two).expect(t, "main(use(entry(one)) use(entry(two)))")
		}
	})
}

func TestAStaticProgramUnloadsItsLibraries(t *testing.T) {
	t.Parallel()
	host := linked.build(t, "host.c", "-static")
	plugin := func(name string) string {
		return testbed.GCC.Build(t, "testdata/plugin.c", "-shared", "-fPIC", "-DHELPER="+name)
	}
	r := linked.record(t, host, plugin("one"), plugin("two"))
	if lines := strings.Split(r.Stdout, "\n"); len(lines) < 3 || lines[0] != lines[1] {
		t.Errorf("the second library did not take the place of the first: %+v", r)
	}
}

func TestLastCalls(t *testing.T) {
	t.Parallel()
	program := recorded.build(t, "family.c")
	recorded.record(t, "--last", "3", program, "crash", "200000").expect(t, "main?(work(leaf leaf) end?)")
	recorded.record(t, "--last", "100", program, "work", "2").expect(t, "main(work(leaf leaf))")
	r := recorded.record(t, "--last", "50000", program, "threads", "1", "200000")
	r.expectCounts(t, map[string]int{"main": 1, "threads": 1, "thread": 4, "work": 4, "leaf": 4 * 49999, "destroy": 4})
	calls := r.calls(t, "--function", "^(threads|destroy)$")
	for _, c := range calls[1:] {
		if c.Start < calls[0].Start || c.Start > calls[0].Start+calls[0].Duration {
			t.Errorf("%+v is not within %+v", c, calls[0])
		}
	}
}

func TestFullDisk(t *testing.T) {
	eachWay(t, bothWays, func(t *testing.T, w way) {
		const leaves = 1_000_000
		program, path := w.build(t, "family.c"), filepath.Join(t.TempDir(), "calls.trace")
		w.command(t, path, program, "work", "1").Output(t) // The hooks are compiled with no limit.
		command := w.command(t, path, program, "work", strconv.Itoa(leaves))
		command.Args = append([]string{"sh", "-c", `ulimit -f 200 && exec "$@"`, "sh"}, command.Args...)
		command.Output(t)
		table := recording{args: []string{path}}.report(t)
		if table.Calls == 0 || table.Lost == 0 || table.Calls+table.Lost != leaves+2 || !strings.Contains(table.Incomplete, "could not grow") {
			t.Errorf("the report is %+v", table)
		}
	})
}

// waiting is a recorder whose program has made its first calls, and waits for a line.
type waiting struct {
	*exec.Cmd
	recording
	input  io.WriteCloser
	output *bufio.Reader
	pid    int
}

// backlog is enough calls to fill every buffer that a program may have waiting.
const backlog = 10_000_000

func startWaiting(t *testing.T) waiting {
	t.Helper()
	path := filepath.Join(t.TempDir(), "calls.trace")
	command := recorded.command(t, path, recorded.build(t, "family.c", "-O2"), "wait", strconv.Itoa(backlog))
	w := waiting{Cmd: exec.Command(command.Args[0], command.Args[1:]...), recording: recording{args: []string{path}}}
	w.Env = slices.Concat(os.Environ(), command.Env, []string{"DEBUGINFOD_URLS="})
	w.input, _ = w.StdinPipe()
	output, _ := w.StdoutPipe()
	if err := w.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = w.Process.Kill() })
	w.output = bufio.NewReader(output)
	line, _ := w.output.ReadString('\n')
	if w.pid, _ = strconv.Atoi(strings.TrimSpace(line)); w.pid == 0 {
		t.Fatalf("the program said %q", line)
	}
	return w
}

func TestRecorderKilled(t *testing.T) {
	t.Parallel()
	w := startWaiting(t)
	if err := w.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	w.input.Close()
	// Nobody has waited for the recorder, so it is a zombie.
	if rest, _ := io.ReadAll(w.output); string(rest) != "done\n" {
		t.Errorf("the program went on to say %q", rest)
	}
	_ = w.Wait()
	if table := w.report(t); !strings.Contains(table.Incomplete, "recorder was killed") {
		t.Errorf("the report is %+v", table)
	}
}

func TestRecorderFallsBehind(t *testing.T) {
	t.Parallel()
	w := startWaiting(t)
	if err := w.Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	// This returns once all of the recorder's threads have stopped.
	if _, err := syscall.Wait4(w.Process.Pid, nil, syscall.WUNTRACED, nil); err != nil {
		t.Fatal(err)
	}
	w.input.Close()
	// The program sleeps only while it waits for the recorder.
	for !bytes.Contains(testbed.Read(t, "/proc/"+strconv.Itoa(w.pid)+"/wchan"), []byte("nanosleep")) {
		if bytes.Contains(testbed.Read(t, "/proc/"+strconv.Itoa(w.pid)+"/stat"), []byte(") t ")) {
			t.Fatal("the program came to its end without waiting")
		}
		time.Sleep(time.Millisecond)
	}
	if err := errors.Join(w.Process.Signal(syscall.SIGCONT), w.Wait()); err != nil {
		t.Fatal(err)
	}
	w.expectCounts(t, map[string]int{"main": 1, "work": 2, "leaf": backlog + 1})
}
