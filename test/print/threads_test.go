package print

import (
	"bufio"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
)

var (
	inWorker = []question{{"mine", "20"}, {"+aligned[2]", "21"}, {"own", "22"}, {"linked", "23"}, {"errno", "11"}}
	inMain   = []question{{"mine", "10"}, {"+aligned[2]", "11"}, {"own", "12"}, {"linked", "13"}, {"errno", "2"}}
)

// buildThreads links the program to one library, and has it load another, unless it is static.
func buildThreads(t *testing.T, toolchain testbed.Toolchain, flags []string) (program string, worker []question) {
	t.Helper()
	if flags = append(flags, "-pthread"); slices.Contains(flags, "-static") {
		return toolchain.Build(t, "testdata/threads.c", append(flags, "-DNAME=linked", "testdata/storage.c")...), inWorker
	}
	library := func(name string) string {
		return toolchain.Build(t, "testdata/storage.c", "-g", "-shared", "-fPIC", "-DNAME="+name)
	}
	flags = append(flags, library("linked"), "-DLOADED="+strconv.Quote(library("loaded")), "-ldl")
	return toolchain.Build(t, "testdata/threads.c", flags...), slices.Concat(inWorker, []question{{"loaded", "24"}})
}

func TestThreadLocalsInCores(t *testing.T) {
	builds := []build{
		{testbed.GCC, ""}, {testbed.GCC, "-static"}, {testbed.Clang, ""}, {testbed.Musl, ""}, {testbed.Musl, "-static"},
		{testbed.I386, ""}, {testbed.Thumb2, ""}, {testbed.AArch64, ""}, {testbed.AArch64, "-static"}, {testbed.RISCV, ""}, {testbed.MIPS, ""},
	}
	eachBuild(t, builds, func(t *testing.T, toolchain testbed.Toolchain, flags []string) {
		program, worker := buildThreads(t, toolchain, flags)
		core := toolchain.Core(t, program)
		r := reports.OfCore(t, toolchain, core, append(printFlags(worker), "--locals")...)
		check(t, r, worker)
		// gcc gives no location for a thread-local on AArch64 or RISC-V.
		if locals := r.Threads[0].Frames[0].Locals; toolchain.Name != testbed.AArch64.Name && toolchain.Name != testbed.RISCV.Name && (len(locals) != 1 || locals[0].Value != "7") {
			t.Errorf("the locals are %v", locals)
		}
		ask(t, toolchain, core, inMain, "--thread", strconv.Itoa(r.Threads[1].ID))
		if toolchain.Name == testbed.GCC.Name && len(worker) > len(inWorker) {
			ask(t, toolchain, core, []question{{"loaded", "<not yet used by this thread>"}}, "--thread", strconv.Itoa(r.Threads[1].ID))
		}
	})
}

func TestThreadLocalsOfLiveProcesses(t *testing.T) {
	eachBuild(t, []build{{testbed.GCC, ""}, {testbed.Musl, ""}, {testbed.I386, ""}}, func(t *testing.T, toolchain testbed.Toolchain, flags []string) {
		program, worker := buildThreads(t, toolchain, flags)
		output := filepath.Join(t.TempDir(), "report")
		testbed.Backtrail(t, slices.Concat([]string{"run", "--json", "-o", output}, printFlags(worker), []string{"--", program})...).Run(t)
		check(t, reports.Parse(t, string(testbed.Read(t, output))), worker)

		waiting := exec.CommandContext(t.Context(), program, "wait")
		out, _ := waiting.StdoutPipe()
		if err := waiting.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = waiting.Wait() })
		if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
			t.Fatal(err)
		}
		pid := strconv.Itoa(waiting.Process.Pid)
		check(t, reports.Parse(t, testbed.Backtrail(t, append([]string{"pid", "--json", "--thread", pid, pid}, printFlags(inMain)...)...).Output(t)), inMain)
	})
}
