package crash

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
)

// pcsScript prints each thread's ID, and the pc of each of its frames that is not inlined.
const pcsScript = `
for thread in gdb.selected_inferior().threads():
    thread.switch()
    frame, pcs = gdb.newest_frame(), []
    while frame:
        if frame.type() != gdb.INLINE_FRAME:
            pcs.append(hex(frame.pc()))
        frame = frame.older()
    print("thread", thread.ptid[1], *pcs)
`

func TestEveryThreadOfPythonMatchesGDB(t *testing.T) {
	testbed.Need(t, "gdb")
	core := testbed.GCC.Core(t, testbed.PythonThreads(t, 200, "os.abort()")...)
	script := testbed.Write(t, core+".py", pcsScript)
	want := strings.Split(testbed.Output(t, "gdb", "-nx", "-batch", "-iex", "set auto-load off", "-ex", "set backtrace past-main on",
		"-x", script, testbed.Python, core), "\n")
	r := reports.OfCore(t, testbed.GCC, core)
	checkWhole(t, r)
	frames := 0
	for _, thread := range r.Threads {
		got := fmt.Sprint("thread ", thread.ID)
		for _, frame := range thread.Frames {
			if !frame.Inlined && frame.PC != nil {
				got, frames = got+" "+frame.PC.String(), frames+1
			}
		}
		if !slices.Contains(want, got) {
			t.Fatalf("gdb has no %s\n%s", got, strings.Join(want[len(want)-2:], "\n"))
		}
	}
	if len(r.Threads) != 201 || frames < 10_000 {
		t.Errorf("only %d frames in %d threads were compared", frames, len(r.Threads))
	}
}
