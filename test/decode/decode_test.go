// Package decode tests `backtrail decode` on the traces of real programs.
package decode

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

func TestScripts(t *testing.T) { testbed.Scripts(t) }

type decoded struct {
	Version  int
	Frames   []report.Frame
	Warnings []string
}

func decode(t *testing.T, log string, args ...string) decoded {
	t.Helper()
	command := testbed.Backtrail(t, append([]string{"decode", "--json"}, args...)...)
	command.Stdin = log
	var result decoded
	if err := json.Unmarshal([]byte(command.Output(t)), &result); err != nil || result.Version != 1 {
		t.Fatalf("version %d: %v", result.Version, err)
	}
	return result
}

// linesIn lists the line of each frame that is in a source file.
func (d decoded) linesIn(source string) []int {
	var lines []int
	for _, frame := range d.Frames {
		if filepath.Base(frame.File) == filepath.Base(source) {
			lines = append(lines, frame.Line)
		}
	}
	return lines
}

// check decodes a log, whose frames in a source file must be just those at some marks.
func check(t *testing.T, log, source, marks string, args ...string) decoded {
	t.Helper()
	var want []int
	for mark := range strings.FieldsSeq(marks) {
		want = append(want, testbed.Line(t, source, mark))
	}
	result := decode(t, log, args...)
	if got := result.linesIn(source); !slices.Equal(got, want) {
		t.Errorf("the lines are %v, want %v (%s)\n%s\n%q", got, want, marks, log, result.Warnings)
	}
	return result
}

func (d decoded) warns(text string) bool { return strings.Contains(fmt.Sprint(d.Warnings), text) }

const exampleMarks = "handler fault add count_word count_line"

func TestExample(t *testing.T) {
	source := testbed.Root("examples", "print-trace.c")
	builds := []struct {
		toolchain testbed.Toolchain
		flags     string
	}{
		{testbed.GCC, ""}, {testbed.GCC, "-rdynamic"}, {testbed.GCC, "-no-pie"}, {testbed.GCC, "-O2 -rdynamic -no-pie"},
		{testbed.GCC, "-O2 -static"}, {testbed.GCC, "-static-pie"}, {testbed.Clang, "-O1 -fuse-ld=lld"},
		{testbed.I386, ""}, {testbed.I386, "-O2 -rdynamic -no-pie"},
		{testbed.ARMv5, "-funwind-tables -rdynamic"}, {testbed.Thumb2, "-funwind-tables -O2 -rdynamic"}, {testbed.AArch64, "-O2"},
		{testbed.RISCV, "-funwind-tables -O2"}, {testbed.MIPS, "-funwind-tables -rdynamic"},
	}
	for _, build := range builds {
		t.Run(build.toolchain.Name+" "+build.flags, func(t *testing.T) {
			t.Parallel()
			program := build.toolchain.Build(t, source, strings.Fields("-g "+build.flags)...)
			log := build.toolchain.Command(t, program).Run(t).Stderr
			var args []string
			if strings.Contains(build.flags, "static") {
				args = []string{"-e", program}
			}
			check(t, log, source, exampleMarks, args...)
			if sysroot := build.toolchain.Sysroot; sysroot != "" {
				check(t, log, source, exampleMarks, "--sysroot", sysroot)
			}
		})
	}
}

func TestSanitizers(t *testing.T) {
	const source = "testdata/misuse.c"
	for _, toolchain := range []testbed.Toolchain{testbed.GCC, testbed.Clang} {
		t.Run(toolchain.Name, func(t *testing.T) {
			t.Parallel()
			program := toolchain.Build(t, source, "-g", "-fsanitize=address")
			// These sanitizers cannot cope with every layout that a new kernel picks.
			run := testbed.Command{Args: []string{"setarch", "-R", program}, Env: []string{"ASAN_OPTIONS=symbolize=0"}}
			check(t, run.Run(t).Stderr, source, "store main")
			run.Args = append(run.Args, "use-after-free")
			log := run.Run(t).Stderr
			check(t, log, source, "store main free malloc")

			testbed.Write(t, program, testbed.Read(t, toolchain.Build(t, source, "-g", "-O1", "-fsanitize=address")))
			if result := check(t, log, source, ""); !result.warns("does not fit") && !result.warns("build ID") {
				t.Errorf("a rebuilt program gives the warnings %q", result.Warnings)
			}
		})
	}
}

func TestLibraries(t *testing.T) {
	t.Parallel()
	const source = "testdata/libraries.cpp"
	testbed.Need(t, "/usr/include/glog/logging.h", "/usr/include/absl/debugging/failure_signal_handler.h", "/usr/include/boost/stacktrace.hpp")
	for _, flags := range [][]string{{"-pie"}, {"-no-pie"}} {
		program := testbed.GCC.Build(t, source, append(flags, "-g", "-lglog", "-labsl_failure_signal_handler")...)
		stripped := program + "-stripped"
		testbed.Output(t, "strip", program, "-o", stripped)
		trace := func(program, how string) string { return testbed.Command{Args: []string{program, how}}.Run(t).Stderr }
		for _, ran := range []string{program, stripped} {
			check(t, trace(ran, "glog"), source, "store parse main", "-e", program)
			check(t, trace(ran, "fatal"), source, "fatal parse main", "-e", program)
		}
		check(t, trace(stripped, "boost"), source, "boost parse main", "-e", program)
		if flags[0] == "-no-pie" {
			lines := decode(t, trace(stripped, "abseil"), "-e", program).linesIn(source)
			if len(lines) == 0 || lines[0] != testbed.Line(t, source, "store") {
				t.Errorf("Abseil's trace gives the lines %v", lines)
			}
		}
	}
}

func TestGDB(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "gdb")
	program := testbed.GCC.Build(t, probeSource, "-g")
	testbed.Output(t, "strip", program, "-o", program+"-stripped")
	log := testbed.Output(t, "gdb", "-nx", "-batch", "-ex", "handle SIGSEGV nostop", "-ex", "set breakpoint pending on",
		"-ex", "break backtrace", "-ex", "run", "-ex", "bt", program+"-stripped")
	check(t, log, probeSource, "handler store parse serve main", "-e", program)
}

func TestRust(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "rustc")
	dir := t.TempDir()
	source := testbed.Write(t, filepath.Join(dir, "main.rs"), "fn parse() {\n panic!(); // @parse\n}\nfn main() {\n parse(); // @main\n}\n")
	program, stripped := filepath.Join(dir, "app"), filepath.Join(dir, "stripped")
	testbed.Output(t, "rustc", "-g", source, "-o", program)
	testbed.Output(t, "strip", program, "-o", stripped)
	log := testbed.Command{Args: []string{stripped}, Env: []string{"RUST_BACKTRACE=full"}}.Run(t).Stderr
	check(t, log, source, "parse main", "-e", program)
}

// The program that crashed on a board is stripped, and its report is read where the symbols are.
func TestOwnReport(t *testing.T) {
	t.Parallel()
	const source = "testdata/misuse.c"
	program := testbed.GCC.Build(t, source, "-g")
	stripped := filepath.Join(t.TempDir(), "board-app")
	testbed.Output(t, "strip", program, "-o", stripped)
	log := testbed.Backtrail(t, "core", testbed.GCC.Core(t, stripped)).Output(t)
	check(t, log, source, "store main", "-e", program)
	check(t, log, source, "store main", "--symbols", filepath.Dir(program))
	check(t, log, source, "", "-e", testbed.GCC.Build(t, source, "-g", "-Wl,--build-id=0x1234"))
}

func TestOtherCPUs(t *testing.T) {
	const source = "testdata/firmware.c"
	testbed.Need(t, "clang-19", "ld.lld-19", "llvm-objdump-19")
	for target, returnsAfter := range map[string]int{
		"mips-linux-gnu": 2, "mips64el-linux-gnuabi64": 2, "riscv32-unknown-elf": 1, "riscv64-linux-gnu": 1,
		"powerpc-linux-gnu": 1, "aarch64_be-linux-gnu": 1,
	} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			program := testbed.Clang.Build(t, source, "--target="+target, "-g", "-O1", "-nostdlib", "-static", "-fno-pic", "-fuse-ld=lld", "-Wl,-e,_start")
			var addresses []uint64
			var calls []int
			for line := range strings.Lines(testbed.Output(t, "llvm-objdump-19", "-d", "--no-show-raw-insn", program)) {
				var address uint64
				var operation string
				if n, _ := fmt.Sscanf(line, "%x: %s", &address, &operation); n < 2 {
					continue
				}
				if slices.Contains([]string{"jal", "jalr", "bal", "bl"}, operation) {
					calls = append(calls, len(addresses))
				}
				addresses = append(addresses, address)
			}
			first, second := addresses[calls[0]+returnsAfter], addresses[calls[1]+returnsAfter]
			const shape = "./firmware[%#x]\n./firmware[%#x]\n"
			check(t, fmt.Sprintf(shape, first, second), source, "parse start", "-e", program)
			check(t, fmt.Sprintf("Backtrace: 0x%08x:0x3ffb1f20 0x%08x:0x3ffb1f40", addresses[calls[0]], addresses[calls[1]]),
				source, "parse start", "-e", program)
			if target != "aarch64_be-linux-gnu" {
				check(t, fmt.Sprintf(shape, addresses[calls[0]], addresses[calls[1]]), source, "", "-e", program)
			}
		})
	}
}

// Redis prints its trace under a process title, after the faulting pc.
func TestRedis(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "redis-server", "redis-cli")
	const script = `redis-server --port 0 --unixsocket s --save '' --enable-debug-command yes --crash-memcheck-enabled no &
		until redis-cli -s s ping >/dev/null 2>&1; do kill -0 $! || exit; sleep 0.05; done
		redis-cli -s s debug segfault >/dev/null 2>&1; wait`
	log := testbed.Command{Args: []string{"sh", "-c", script}, Dir: t.TempDir()}.Run(t).Stdout
	result := decode(t, log)
	var names string
	for _, frame := range result.Frames {
		names += frame.Function + " "
	}
	if !strings.Contains(names, "debugCommand call processCommand ") || !strings.Contains(names, " aeMain main ") {
		t.Errorf("the functions are %s, and the warnings %q\n%s", names, result.Warnings, log)
	}
}
