//go:build linux

// Package boards runs backtrail under real MIPS and RISC-V kernels. A boot is dear, so each board has only one.
package boards

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

const script = `
export LD_LIBRARY_PATH=/runtime
mkdir /dev/pts; mount -t devpts pts /dev/pts
ip link set lo up
mknod /tmp/in p; mknod /tmp/out p
crash() { name=$1; shift; backtrail run --json -o $name "$@" || true; }

crash values --locals --print errno own
crash handler own handler
crash bus own bus
crash limit own limit
backtrail run own user || [ $(kill -l $?) = USR1 ]
crash throw --throws throws future
crash panic --throws throws mimics_panic

some='pipe_write socket_sendmsg recv_all write_until_handler epoll_timeout epoll_until_handler sigtimedwait_timeout'
calls signals "$some" >alone
backtrail run calls signals "$some" >watched
backtrail run subject breaks_if_traced | grep -q 'went on'
(trap '' PIPE; backtrail run sh -c 'kill -PIPE $$')

backtrail run subject names_signals </tmp/in >/tmp/out &
exec 3>/tmp/in 4</tmp/out
read pid <&4; kill -USR1 $!; read signal <&4; [ $(kill -l $signal) = USR1 ]
exec 3>&-; wait $!; exec 4<&-

ulimit -c unlimited
for scene in plain idle; do
	hangs $scene >/tmp/out &
	while read role id; do echo $role $id; [ $role != ready ] || break; done </tmp/out >$scene.roles
	backtrail pid --json $! >$scene.pid
	while grep -q 'State:.[^S]' /proc/$!/task/*/status; do :; done
	kill -ABRT $!; wait $! || backtrail core --json core >$scene.core
	rm core
done
ulimit -c 0

echo 1 >/proc/sys/kernel/print-fatal-signals
[ ! -e /proc/sys/debug/exception-trace ] || echo 1 >/proc/sys/debug/exception-trace
dmesg -c >/dev/null; own || dmesg >kernel.log
`

// visit is what one boot of a board left.
type visit struct {
	*testing.T
	toolchain testbed.Toolchain
	// files holds what was put on the board, by its path there, and out is the folder that it wrote.
	files map[string]string
	out   string
}

func TestOnARealKernel(t *testing.T) {
	for board, tc := range map[*testbed.Board]testbed.Toolchain{&testbed.MIPSBoard: testbed.MIPSLE, &testbed.RISCVBoard: testbed.RISCV} {
		t.Run(board.Arch, func(t *testing.T) {
			t.Parallel()
			files := programs(t, tc)
			out := board.Run(t, files, script+thermostatScript)
			for name, check := range map[string]func(visit){
				"crashes": checkCrashes, "throws": checkThrows, "calls": checkCalls, "hangs": checkHangs, "kernel's log": checkKernelsLog,
				"thermostat": checkThermostat,
			} {
				t.Run(name, func(t *testing.T) { check(visit{t, tc, files, out}) })
			}
		})
	}
}

func programs(t *testing.T, tc testbed.Toolchain) map[string]string {
	build := func(source string, flags ...string) string {
		return tc.Build(t, testbed.Root("test", source), append(flags, "-g", "-pthread")...)
	}
	files := map[string]string{
		"/bin/own":     build("boards/testdata/own.c", "-O2"),
		"/bin/subject": build("process/testdata/subject.c"),
		"/bin/calls":   build("process/testdata/calls.c"),
		"/bin/hangs":   build("hangs/testdata/hangs.c"),
		"/bin/throws":  build("throws/testdata/throws.cpp"),
	}
	files["/bin/thermostat"] = buildThermostat(t, tc)
	for _, library := range []string{"libstdc++.so.6", "libm.so.6", "libgcc_s.so.1"} {
		path, err := filepath.EvalSymlinks(filepath.Join(tc.Sysroot, "lib", library))
		if err != nil {
			t.Fatal(err)
		}
		files["/runtime/"+library] = path
	}
	return files
}

func (v visit) read(name string) string { return string(testbed.Read(v, filepath.Join(v.out, name))) }

func (v visit) report(name string) *report.Report { return reports.Parse(v, v.read(name)) }

// functions lists those of some frames, with a space around each.
func functions(frames []report.Frame) string {
	list := " "
	for _, frame := range frames {
		list += frame.Function + " "
	}
	return list
}

func checkCrashes(v visit) {
	for name, want := range map[string]struct{ signal, kind, calls string }{
		"values":  {"SIGSEGV", "null-dereference", " scales keeps main "},
		"handler": {"SIGSEGV", "null-dereference", " scales keeps main "},
		"bus":     {"SIGBUS", "bad-access", " main "},
		"limit":   {"SIGXFSZ", "", " main "},
	} {
		r := v.report(name)
		if r.Arch != v.toolchain.Arch || r.Crash.Signal != want.signal || want.kind != "" && r.Crash.Kind != want.kind ||
			!strings.Contains(functions(r.Threads[0].Frames), want.calls) || r.Threads[0].End != "complete" {
			v.Errorf("%s: %+v, with the stack%sthat ends as %s", name, r.Crash, functions(r.Threads[0].Frames), r.Threads[0].End)
		}
	}
	if summary := v.report("bus").Crash.Summary; !strings.Contains(summary, "memfd:empty") {
		v.Errorf("the bus error is that %s", summary)
	}
	r, got := v.report("values"), map[string]string{}
	for _, frame := range r.Threads[0].Frames {
		for _, value := range slices.Concat(frame.Args, frame.Locals) {
			got[value.Name] = value.Value
		}
	}
	if got["wide"] != "2.25" || got["narrow"] != "3.25" || got["kept"] != "3.75" || len(r.Values) != 1 || r.Values[0].Value != "25" {
		v.Errorf("the values are %v, and errno is %+v", got, r.Values)
	}
}

func checkThrows(v visit) {
	source := testbed.Root("test", "throws", "testdata", "throws.cpp")
	for name, mark := range map[string]string{"throw": "origin", "panic": "mimics_panic"} {
		thrown, line := v.report(name).Crash.ThrownAt, testbed.Line(v, source, mark)
		if !slices.ContainsFunc(thrown, func(f report.Frame) bool { return f.File == source && f.Line == line }) {
			v.Errorf("the %s began at%snot on line %d", name, functions(thrown), line)
		}
	}
}

func checkCalls(v visit) {
	if diff := cmp.Diff(v.read("alone"), v.read("watched")); diff != "" || !strings.HasPrefix(v.read("alone"), "pipe_write: 1048576\n") {
		v.Errorf("alone:\n%s\nand watched:\n%s", v.read("alone"), diff)
	}
}

func checkHangs(v visit) {
	for scene, waits := range map[string]map[string]string{
		"plain": {"deposit": "mutex savings", "audit": "mutex checking"},
		"idle": {
			"condition": "condition changed", "timed-condition": "condition changed timed", "semaphore": "semaphore tickets",
			"rwlock": "rwlock shelf", "sleep": "sleep timed", "futex": "futex lookalike[0]",
			"read": "io", "recv": "io", "poll": "io timed", "select": "io", "epoll": "io",
		},
	} {
		for _, source := range []string{".pid", ".core"} {
			r := v.report(scene + source)
			for role, want := range waits {
				i := slices.IndexFunc(r.Threads, func(thread report.Thread) bool {
					return strings.Contains("\n"+v.read(scene+".roles"), fmt.Sprintf("\n%s %d\n", role, thread.ID))
				})
				if thread := r.Threads[i]; describeWait(thread.WaitsFor) != want || thread.End != "complete" {
					v.Errorf("%s%s: %s waits for %+v in%sand ends as %s", scene, source, role, thread.WaitsFor, functions(thread.Frames), thread.End)
				}
			}
			if (scene == "plain") != (len(r.Deadlocks) == 1) {
				v.Errorf("%s%s: the deadlocks are %v", scene, source, r.Deadlocks)
			}
		}
	}
}

func describeWait(w *report.Wait) string {
	if w == nil {
		return ""
	}
	text := w.Kind
	if w.Kind != report.WaitIO && w.Name != "" {
		text += " " + w.Name
	}
	if w.Timed {
		text += " timed"
	}
	return text
}

func checkKernelsLog(v visit) {
	decoded := testbed.Backtrail(v, "decode", "-e", v.files["/bin/own"], filepath.Join(v.out, "kernel.log")).Output(v)
	if _, rest, _ := strings.Cut(decoded, " scales "); !strings.Contains(rest, " keeps ") {
		v.Errorf("the log decodes as\n%s", decoded)
	}
}
