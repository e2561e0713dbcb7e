package symbols

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backtrail/backtrail/internal/testbed"
)

// sameAsGNU asks both tools the same questions about dir/app.
func sameAsGNU(t *testing.T, gnu, dir, questions, flags string) {
	t.Helper()
	testbed.Need(t, gnu)
	args := append(strings.Fields(flags), "-e", "app")
	want := testbed.Command{Args: append([]string{gnu}, args...), Dir: dir, Stdin: questions}.Output(t)
	got := testbed.Command{Args: slices.Concat([]string{testbed.Binary(t), "addr2line"}, args), Dir: dir, Stdin: questions}.Output(t)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-GNU +ours):\n%.2000s", flags, diff)
	}
}

// GNU 2.40 can name the wrong file in DWARF 5, so most of these are version 4.
func TestSameBytesAsGNU(t *testing.T) {
	for name, script := range map[string]string{
		"C":             builds["gcc DWARF 4"],
		"C++":           "clang++-19 -gdwarf-4 -O2 $DATA/names.cpp -o app",
		"i386":          builds["i386"] + "-gdwarf-4",
		"thumb":         builds["thumb"] + "-gdwarf-4",
		"no debug info": gcc + "-g0",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, gnu := shell(t, script), "addr2line"
			if name == "thumb" {
				gnu = "arm-linux-gnueabihf-addr2line"
			}
			questions := testbed.AddressLines(codeAddresses(open(t, dir, "app").Symbols())) + ",\n\n0xffffffffffffffff\nmain\nmain+4\n main + 0x8\r\nnothing+1\n"
			for _, flags := range []string{"", "-afi", "-Cfips", "--addresses --pretty --inl", "-fC -r -R -s"} {
				sameAsGNU(t, gnu, dir, questions, flags)
			}
		})
	}
}

func TestObjectFilesAndModules(t *testing.T) {
	for _, prefix := range []string{"", "i686-linux-gnu-", "arm-linux-gnueabihf-", "aarch64-linux-gnu-"} {
		t.Run(prefix+"gcc", func(t *testing.T) {
			t.Parallel()
			// A kernel module is object files joined with ld -r.
			dir := shell(t, prefix+"gcc -gdwarf-4 -gz -O2 -r -nostdlib $SOURCES -o app")
			image := open(t, dir, "app")
			for _, name := range []string{".text", ".text.startup", ".text.unlikely"} {
				section := image.SectionNamed(name)
				var offsets []uint64
				for _, address := range codeAddresses(image.Symbols()) {
					if address-section.Address < section.Size {
						offsets = append(offsets, address-section.Address)
					}
				}
				sameAsGNU(t, prefix+"addr2line", dir, testbed.AddressLines(append(offsets, 1<<20)), "-afi -j "+name)
			}
			sameAsGNU(t, prefix+"addr2line", dir, "4\n10\nrelay+4\n", "-afi")
		})
	}
}

func TestRelaxableObjectFile(t *testing.T) {
	table := open(t, shell(t, "clang-19 --target=riscv64-none-elf -g -O2 -c $DATA/chain.c -o app"), "app").Symbols()
	checkMarks(t, table, codeAddresses(table))
}

// linkAs returns the path of a link to backtrail.
func linkAs(t *testing.T, name string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.Symlink(testbed.Binary(t), path); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEachLineIsAnsweredBeforeTheNext(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), linkAs(t, "x86_64-linux-gnu-addr2line"), "-fe", filepath.Join(shell(t, gcc), "app"))
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	answers := bufio.NewScanner(output)
	// The second write ends in half a line, which must not hold up the answer before it.
	for _, step := range [][2]string{{"main\n", "main"}, {"relay\nsi", "relay"}, {"nk\n", "sink"}} {
		fmt.Fprint(input, step[0])
		if answers.Scan(); answers.Text() != step[1] || !answers.Scan() {
			t.Fatalf("after %q the answer is %q", step[0], answers.Text())
		}
	}
	input.Close()
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestDrivenByASanitizer(t *testing.T) {
	source := fixture("driven.c")
	program := testbed.Clang.Build(t, source, "-g", "-O1", "-fsanitize=address")
	report := testbed.Command{
		Args: []string{program, "overflow"},
		Env:  []string{"ASAN_OPTIONS=allow_addr2line=1:external_symbolizer_path=" + linkAs(t, "addr2line")},
	}.Run(t).Stderr
	for _, function := range []string{"poke", "main"} {
		if want := fmt.Sprintf("in %s %s:%d", function, source, testbed.Line(t, source, function)); !strings.Contains(report, want) {
			t.Errorf("the report lacks %q:\n%s", want, report)
		}
	}
}

func TestDrivenByPerf(t *testing.T) {
	testbed.Need(t, "perf")
	source := fixture("driven.c")
	program := testbed.GCC.Build(t, source, "-gdwarf-4", "-O1")
	perf := testbed.Command{Args: []string{"perf", "record", "-o", "perf.data", "-N", "-e", "cpu-clock:u", "-F", "2000", program}, Dir: t.TempDir()}
	if result := perf.Run(t); result.Status != 0 {
		testbed.Skip(t, "perf cannot record here: "+result.Stderr)
	}
	// Unless it is quiet, it ends with a tip that it picks at random.
	perf.Args = []string{"perf", "report", "-i", "perf.data", "--stdio", "--quiet", "--dsos", "driven", "--sort", "srcline"}
	want := perf.Output(t)
	// perf finds addr2line on the PATH. The wrapper leaves proof that it found ours.
	bin := filepath.Dir(testbed.Write(t, filepath.Join(t.TempDir(), "addr2line"), fmt.Sprintf("#!/bin/sh\n: >used\nexec %s \"$@\"\n", linkAs(t, "addr2line"))))
	perf.Env = []string{"PATH=" + bin + ":" + os.Getenv("PATH")}
	got := perf.Output(t)
	testbed.Read(t, filepath.Join(perf.Dir, "used"))
	if got != want || !strings.Contains(got, fmt.Sprint("driven.c:", testbed.Line(t, source, "spin"))) {
		t.Errorf("perf reports\n%s\nand with GNU's addr2line\n%s", got, want)
	}
}
