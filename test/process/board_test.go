//go:build linux

package process

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

// boardScript does with each subject what the tests check on the desk.
const boardScript = `
mkdir /dev/pts; mount -t devpts pts /dev/pts
mknod /tmp/in p; mknod /tmp/out p
for name in $(ls /subjects); do
	subject=/subjects/$name
	(ulimit -c unlimited; peak peaks backtrail run --json -o $name.run $subject fault) || [ $? = 139 ]
	peak peaks backtrail core --json core >$name.core
	rm core
	backtrail run --json -o $name.handler $subject aborts || [ $? = 134 ]
	peak peaks backtrail run -o $name.txt /stripped/$name fault || [ $? = 139 ]

	backtrail run $subject names_signals </tmp/in >/tmp/out &
	exec 3>/tmp/in 4</tmp/out
	read pid <&4; kill -USR1 $!; read signal <&4; [ $signal = 10 ]
	exec 3>&-; wait $!; exec 4<&-

	$subject waits </tmp/in >/tmp/out &
	exec 3>/tmp/in 4</tmp/out
	read pid <&4
	while grep -q 'State:.[^S]' /proc/$pid/task/*/status; do :; done
	peak peaks backtrail pid --json $pid >$name.pid
	exec 3>&-; wait $!; exec 4<&-

	/calls/$name signals >$name.alone
	backtrail run --timeout 5m /calls/$name signals >$name.watched
	backtrail run sh -c "/calls/$name epoll_robbed; exit" >$name.robbed
	backtrail run $subject breaks_if_traced >$name.breaks

	for call in pipe_write epoll_ready; do
		/calls/$name $call </tmp/in >/tmp/out &
		exec 3>/tmp/in 4</tmp/out
		read pid <&4
		while grep -q 'State:.[^S]' /proc/$pid/status; do :; done
		backtrail pid --json $pid >$name.$call
		exec 3>&-; cat <&4 >>$name.$call; wait $!; exec 4<&-
	done

	cp $subject /tmp/setuid; chown 1 /tmp/setuid; chmod 4755 /tmp/setuid
	$subject as_nobody backtrail run sh -c '/tmp/setuid shows_identity one; exit' >$name.setuid 2>&1
done
(trap '' PIPE; backtrail run sh -c 'kill -PIPE $$')
`

func TestOnBoards(t *testing.T) {
	boards := []struct {
		testbed.Board
		// The first toolchain's programs use the board's own C library.
		toolchains []testbed.Toolchain
	}{
		{testbed.ARMBoard, []testbed.Toolchain{testbed.Thumb2, testbed.ARMv5}},
		{testbed.ARM64Board, []testbed.Toolchain{testbed.AArch64, testbed.Thumb2}},
	}
	for _, board := range boards {
		t.Run(board.Arch, func(t *testing.T) {
			files := map[string]string{"/bin/peak": board.toolchains[0].Build(t, "testdata/peak.c")}
			for i, toolchain := range board.toolchains {
				subject := buildSubject(t, toolchain, []string{"-static"}[:i]...)
				testbed.Output(t, strings.TrimSuffix(toolchain.CC[0], "gcc")+"strip", "-o", subject+".stripped", subject)
				files["/calls/"+toolchain.Name] = buildCalls(t, toolchain, []string{"-static"}[:i]...)
				files["/subjects/"+toolchain.Name], files["/stripped/"+toolchain.Name] = subject, subject+".stripped"
			}
			out := board.Run(t, files, boardScript)
			for _, toolchain := range board.toolchains {
				t.Run(toolchain.Name, func(t *testing.T) {
					checkBoardOutput(t, toolchain, filepath.Join(out, toolchain.Name), files["/subjects/"+toolchain.Name])
				})
			}
			peaks := strings.Fields(string(testbed.Read(t, filepath.Join(out, "peaks"))))
			t.Log("peak KiB of run, core, run when stripped, and pid:", peaks)
			for _, peak := range peaks {
				if kibibytes, err := strconv.Atoi(peak); err != nil || kibibytes*1024 >= 32e6 {
					t.Errorf("a command took %s KiB, which is not under 32 MB", peak)
				}
			}
		})
	}
}

func checkBoardOutput(t *testing.T, toolchain testbed.Toolchain, stem, unstripped string) {
	read := func(extension string) string { return string(testbed.Read(t, stem+extension)) }
	for _, source := range []string{".run", ".core", ".handler"} {
		r := onlyReport(t, read(source))
		if r.Arch != toolchain.Arch || r.Crash.Kind != "null-dereference" || r.Crash.Access != "write" || r.Threads[0].End != "complete" {
			t.Errorf("%s: %+v on %s, and the walk ends as %s", source, r.Crash, r.Arch, r.Threads[0].End)
		}
		checkStandsAt(t, r.Threads[0], subjectSource, "fault")
	}
	checkIsWaiting(t, onlyReport(t, read(".pid")))
	checkCalls(t, read(".alone"), read(".watched"))
	checkStandsAt(t, onlyReport(t, read(".pipe_write")).Threads[0], callsSource, "pipe_write")
	checkStandsAt(t, onlyReport(t, read(".epoll_ready")).Threads[0], callsSource, "epoll_for")
	for extension, end := range map[string]string{".pipe_write": ": 1048576\n", ".epoll_ready": ": 1\n", ".robbed": ": 0\n", ".breaks": "went on\n"} {
		if !strings.HasSuffix(read(extension), end) {
			t.Errorf("%s: the program printed %s", extension, read(extension))
		}
	}
	if text := read(".setuid"); !strings.Contains(text, "uid 65534, effective 1, /tmp/setuid one") {
		t.Errorf("the set-uid program printed:\n%s", text)
	}
	decoded := testbed.Backtrail(t, "decode", "--json", "-e", unstripped, stem+".txt").Output(t)
	desk := testbed.ParseJSON[report.Thread](t, decoded)
	checkStandsAt(t, desk, subjectSource, "fault")
	if !slices.ContainsFunc(desk.Frames, func(f report.Frame) bool { return f.Function == "main" }) {
		t.Errorf("main is not among the frames of\n%s\nwhich decode as\n%s", read(".txt"), decoded)
	}
}
