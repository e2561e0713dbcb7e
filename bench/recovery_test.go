package bench

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/backtrail/backtrail"
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/smash"
	"github.com/backtrail/backtrail/internal/unwind"
)

// overwrite changes a core file, and returns a function that changes it back.
func overwrite(b *testing.B, core string, block snapshot.Block) (undo func()) {
	offset, old := testbed.OffsetInCore(b, core, block.Address), make([]byte, len(block.Data))
	file, err := os.OpenFile(core, os.O_RDWR, 0)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	if _, err := file.ReadAt(old, offset); err != nil {
		b.Fatal(err)
	}
	if _, err := file.WriteAt(block.Data, offset); err != nil {
		b.Fatal(err)
	}
	return func() { overwrite(b, core, snapshot.Block{Address: block.Address, Data: old}) }
}

const gdbFramesScript = `
[t for t in gdb.selected_inferior().threads() if t.ptid[1] == %d][0].switch()
frame, count = gdb.newest_frame(), 0
while frame and count < 2000:
    if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
        print("frame", frame.pc(), int(frame.read_register("sp")))
    frame, count = frame.older(), count + 1
`

func gdbFrames(b *testing.B, core smash.Core, thread int) []unwind.Frame {
	script := testbed.Write(b, core.Path+".py", fmt.Sprintf(gdbFramesScript, thread))
	args := peer(b, "gdb-multiarch", "-nx", "-batch", "-iex", "set auto-load off", "-iex", "set sysroot "+core.Sysroot+"/",
		"-ex", "set backtrace past-main on", "-x", script, core.Program, core.Path).args
	var frames []unwind.Frame
	for line := range strings.Lines(testbed.Command{Args: args, Env: []string{"LC_ALL=C"}}.Run(b).Stdout) {
		var pc, sp uint64
		if n, _ := fmt.Sscanf(line, "frame %d %d", &pc, &sp); n == 2 {
			frames = append(frames, unwind.Frame{PC: cpu.Exact(pc), SP: sp})
		}
	}
	return frames
}

// BenchmarkRecoveryAccuracy follows the method in docs/internals/recovering.md.
func BenchmarkRecoveryAccuracy(b *testing.B) {
	const gdbTrials = 24
	for _, c := range []struct {
		name string
		core smash.Core
	}{
		{"python3.11d, x86-64", smash.PythonCore(b, testbed.GCC, testbed.Python)},
		{"python3.11, x86-64", smash.PythonCore(b, testbed.GCC, "/usr/bin/python3.11")},
		{"cc1plus, x86-64", smash.CompilerCore(b, 2)},
		{"python3.11, ARMv5", smash.ForeignPythonCore(b, testbed.ARMv5, "armel")},
		{"python3.11, Thumb-2", smash.ForeignPythonCore(b, testbed.Thumb2, "armhf")},
		{"python3.11, AArch64", smash.ForeignPythonCore(b, testbed.AArch64, "arm64")},
		{"python3.11, MIPS", smash.ForeignPythonCore(b, testbed.MIPSLE, "mipsel")},
		{"python3.13, RISC-V", smash.ForeignPythonCore(b, testbed.RISCV, "riscv64")},
	} {
		own := c.core.Measure(b, 500*scale())
		var other smash.Score
		c.core.Each(b, gdbTrials, func(_ *snapshot.Snapshot, thread *snapshot.Thread, trial *smash.Trial) {
			defer overwrite(b, c.core.Path, trial.Block)()
			other.Add(trial.Score(gdbFrames(b, c.core, thread.ID)))
		})
		row(own.RecoveredPercent() >= 97 && own.FalsePercent() <= 1, "recovery in "+c.name,
			fmt.Sprintf("%v, targets 97%% and 1%%; gdb: %v", own, other))
	}
}

func BenchmarkRecoveryTime(b *testing.B) {
	core := smash.Core{Path: testbed.GCC.Core(b, testbed.PythonThreads(b, 0, "exec('list(map(lambda _: os.abort(), [1]))')")...), Program: testbed.Python}
	var trials []snapshot.Block
	core.Each(b, 5, func(_ *snapshot.Snapshot, _ *snapshot.Thread, trial *smash.Trial) {
		trials = append(trials, trial.Block)
	})
	var worst []cost
	for _, block := range trials {
		undo := overwrite(b, core.Path, block)
		if costs := measure(b, 3, ours(b, "core", core.Path), gdbOn(b, core.Program, core.Path, "bt")); worst == nil || costs[0].wall > worst[0].wall {
			worst = costs
		}
		undo()
	}
	timeRatio("recovery in python3.11d, slowest of 5", worst[0].wall, worst[1].wall, "gdb's failing bt", 1)
}

// BenchmarkRecoveryGrowth damages both ends of a deep recursion, so that every frame between starts a chain that fails.
func BenchmarkRecoveryGrowth(b *testing.B) {
	program := testbed.GCC.Build(b, testbed.Root("test", "crash", "testdata", "crashes.c"), "-g", "-O2", "-pthread")
	damaged := func(kibibytes int) job {
		core := testbed.GCC.Core(b, "sh", "-c", fmt.Sprintf(`ulimit -s %d; exec "$0" ping`, kibibytes), program)
		frames := readReport(b, core).Threads[0].Frames
		for _, sp := range []backtrail.Address{frames[0].SP + 8192, frames[len(frames)-1].SP - 8192} {
			overwrite(b, core, snapshot.Block{Address: uint64(sp), Data: bytes.Repeat([]byte("A"), 1024)})
		}
		return ours(b, "core", core)
	}
	costs := measure(b, 5, damaged(8<<10*scale()), damaged(1<<10*scale()))
	timeRatio(fmt.Sprintf("recovery, a damaged %d MB stack", 8*scale()), costs[0].wall, costs[1].wall, "one an eighth the size", 8)
}

func readReport(b *testing.B, core string) *backtrail.Report {
	b.Setenv("BACKTRAIL_CACHE", "off")
	reader, err := backtrail.Open(context.Background(), backtrail.Options{})
	if err != nil {
		b.Fatal(err)
	}
	defer reader.Close()
	report, err := reader.Dump(context.Background(), core)
	if err != nil {
		b.Fatal(err)
	}
	return report
}

// BenchmarkRecoveryOverhead profiles whole reports, since the checks for damage cannot be turned off.
func BenchmarkRecoveryOverhead(b *testing.B) {
	core := testbed.GCC.Core(b, testbed.PythonThreads(b, 200*scale(), "os.abort()")...)
	var recorded bytes.Buffer
	if err := pprof.StartCPUProfile(&recorded); err != nil {
		b.Fatal(err)
	}
	for range 50 {
		readReport(b, core)
	}
	pprof.StopCPUProfile()
	samples, err := profile.Parse(&recorded)
	if err != nil {
		b.Fatal(err)
	}
	isCheck := func(line profile.Line) bool {
		return slices.ContainsFunc([]string{".isSuspect", ".isReturnSite", ".CallsBefore", "(*recovery)", ".FindOverflow"},
			func(name string) bool { return strings.Contains(line.Function.Name, name) })
	}
	var checks, all int64
	for _, sample := range samples.Sample {
		if all += sample.Value[0]; slices.ContainsFunc(sample.Location, func(l *profile.Location) bool { return slices.ContainsFunc(l.Line, isCheck) }) {
			checks += sample.Value[0]
		}
	}
	atMost("checks for damage, on an undamaged core", 100*float64(checks)/float64(all-checks), 10, "% more CPU time")
}
