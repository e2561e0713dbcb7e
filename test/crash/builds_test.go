package crash

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/backtrail/backtrail"
	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
)

// rebuilds defines `build NAME`. Its programs differ only in that name, which no loaded byte holds.
const rebuilds = `
	build() {
		echo "static void $1(int *p) { *p = 1; } void enter(void) { $1(0); }" >part.c
		echo 'void enter(void); int main(void) { enter(); }' >main.c
		if [ "$LIBRARY" ]; then
			gcc -g $FLAGS -shared -fPIC part.c -o libpart.so
			[ -e app ] || gcc -g main.c -o app -L. -lpart -Wl,-rpath,"$PWD"
		else
			gcc -g $FLAGS main.c part.c -o app -Wl,-Map,app.map
		fi
		rm part.c
	}
	crash() { (ulimit -c unlimited; ./app; true) 2>/dev/null; [ ! -e core.* ] || mv core.* core; }
`

// shell runs a script in a folder, with backtrail on the PATH, and returns all that it printed.
func shell(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	path := "PATH=" + filepath.Dir(testbed.Binary(t)) + ":" + os.Getenv("PATH")
	return testbed.Command{Args: []string{"sh", "-c", "exec 2>&1;" + rebuilds + script + "\ntrue"}, Dir: dir, Env: append(env, path)}.Output(t)
}

func innermost(output string) (names []string) {
	for line := range strings.Lines(output) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "#0" {
			names = append(names, fields[1])
		}
	}
	return names
}

func TestRebuiltDuringRun(t *testing.T) {
	const split = "objcopy --only-keep-debug app symbols/$name; strip app"
	for name, c := range map[string]struct{ env, flags, after string }{
		"program":     {},
		"no build ID": {env: "FLAGS=-Wl,--build-id=none"},
		"library":     {env: "LIBRARY=1"},
		"named":       {flags: "-e app"},
		"debug file":  {flags: "--symbols symbols", after: split},
		"MAP file":    {env: "FLAGS=-ffunction-sections", flags: "--map app.map", after: "strip app"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			// The second crash of alpha keeps its files open.
			testbed.Write(t, filepath.Join(dir, "suite"), rebuilds+"for name in alpha bravo; do build $name; "+c.after+"\n./app; ./app; done")
			output := shell(t, dir, "mkdir symbols; build first; backtrail run "+c.flags+" -- sh suite", c.env)
			if !slices.Equal(innermost(output), []string{"alpha", "alpha", "bravo", "bravo"}) || strings.Contains(output, "not used") {
				t.Error(output)
			}
		})
	}
}

func TestRunLetsProgramsGo(t *testing.T) {
	output := shell(t, t.TempDir(), `build alpha
		backtrail run -- sh -c 'for i in 1 2 3; do cp app p$i; ./p$i; rm p$i; done; echo mapped $(grep -c deleted /proc/$PPID/maps)'`)
	if len(innermost(output)) != 3 || !strings.Contains(output, "mapped 0") {
		t.Error(output)
	}
}

func TestReaderNoticesARebuild(t *testing.T) {
	dir := t.TempDir()
	reader, err := backtrail.Open(t.Context(), backtrail.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	for _, name := range []string{"alpha", "bravo"} {
		shell(t, dir, "build "+name+"; crash")
		if r, err := reader.Dump(t.Context(), filepath.Join(dir, "core")); err != nil || r.Threads[0].Frames[0].Function != name {
			t.Fatalf("want %s: %+v, %v", name, r, err)
		}
	}
	if maps := string(testbed.Read(t, "/proc/self/maps")); strings.Contains(maps, filepath.Join(dir, "app")+" (deleted)") {
		t.Error("the old program is still mapped")
	}
}

func TestRebuiltWithoutBuildID(t *testing.T) {
	// The dump is made older, so that no test waits for the clock.
	const crashed = "build alpha; touch -d '-20 seconds' app *.so; crash; touch -d '-10 seconds' core; mkdir kept; cp -p app *.so kept 2>/dev/null\n"
	for name, c := range map[string]struct{ script, want string }{
		"unchanged":           {"backtrail core core", "alpha"},
		"copied together":     {"mkdir new; cp core new; cp app *.so new 2>/dev/null; touch -r new/core new/*; rm app *.so; backtrail core new/core", "alpha"},
		"piped and named":     {"cat core | backtrail core -e app -e $(ls *.so 2>/dev/null || echo app) -", "alpha"},
		"piped with a date":   {"gzip -c core | backtrail core -", "alpha"},
		"old build in folder": {"build bravo; backtrail core --symbols kept core", "alpha"},

		"relative path":    {"build bravo; backtrail core core", ""},
		"symbols folder":   {"build bravo; rm -r kept; backtrail core --symbols . core", ""},
		"piped":            {"build bravo; cat core | backtrail core -", ""},
		"compressed later": {"build bravo; gzip -c core >core.gz; backtrail core core.gz", ""},
		"folder of cores":  {"build bravo; mkdir all; mv core all; backtrail core all", ""},
		"moved together":   {"build bravo; mkdir new; mv core app *.so new 2>/dev/null; backtrail core new/core", ""},
		"old file moved":   {"build bravo; touch -d '-20 seconds' app *.so; backtrail core core", ""},
		"copied later":     {"build bravo_with_a_longer_name; cp core copy; backtrail core copy", ""},
	} {
		for _, library := range []string{"", "1"} {
			t.Run(name+library, func(t *testing.T) {
				script := strings.ReplaceAll(crashed+c.script, "touch -d", "touch -c -d")
				output := shell(t, t.TempDir(), script, "FLAGS=-Wl,--build-id=none", "LIBRARY="+library)
				names := innermost(output)
				if len(names) != 1 || strings.Contains(output, "bravo") || c.want != "" && names[0] != c.want || c.want == "" && !strings.Contains(output, "not used") {
					t.Error(output)
				}
			})
		}
	}
}

// The functions change places, and so no size changes. The dump is copied after the rebuild, and so its date says nothing.
func TestFunctionsMovedWithoutBuildID(t *testing.T) {
	testbed.Need(t, "clang-19", "lld-19")
	const spare, last = "int spare(int n) { return n * n + n / 3 + n % 7; }\n", "void last(void) {}"
	for name, c := range map[string]struct{ functions, reason string }{
		"stack": {`void alpha(int *p) { *p = 1; } void b(int n) { alpha(0); } void c(int n) { b(n / 3 + n / 5); }
			void d(int n) { c(n * n % 9); } void e(void) { d(2); } int main(void) { e(); }`, "return addresses"},
		"table": {`void alpha(int *p) { *p = 1; } void (*const table[])(int *) = {alpha, alpha};
			int main(int n, char **words) { table[n](0); }`, "tables in memory"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			testbed.Write(t, filepath.Join(dir, "first.c"), c.functions+spare+last)
			testbed.Write(t, filepath.Join(dir, "other.c"), spare+c.functions+last)
			// As in a large program, no page that is dumped holds code or relocations, which would be compared.
			flags := "-fuse-ld=lld -Wl,-z,separate-loadable-segments,--build-id=none,-rpath," + strings.Repeat("/long", 1000)
			shell(t, dir, "clang-19 -g $FLAGS first.c -o first; clang-19 -g $FLAGS other.c -o other; strip first -o app; crash; rm app", "FLAGS="+flags)
			if output := shell(t, dir, "backtrail core -e first core"); !slices.Equal(innermost(output), []string{"alpha"}) || strings.Contains(output, "note:") {
				t.Error(output)
			}
			if output := shell(t, dir, "backtrail core -e other core"); !slices.Equal(innermost(output), []string{"??"}) || !strings.Contains(output, c.reason) {
				t.Error(output)
			}
		})
	}
}

func TestReplacedWhileItRuns(t *testing.T) {
	output := shell(t, t.TempDir(), `
		waiter() { echo "void $1(void) { write(1, \"\n\", 1); for (;;) pause(); } int main(void) { $1(); }" |
			sed -z 's/"\n"/"\\n"/' | gcc -g -include unistd.h -Wl,--build-id=none -xc - -o app; }
		waiter alpha; mkfifo ready; ./app >ready & read line <ready
		waiter bravo; backtrail pid -e app --symbols . $!; kill $!`)
	if !strings.Contains(output, "alpha") || strings.Contains(output, "bravo") {
		t.Error(output)
	}
}

func TestProgramHeadersPastTheFirstPage(t *testing.T) {
	const bolt = "/usr/lib/llvm-19/bin/llvm-bolt"
	testbed.Need(t, bolt, "patchelf")
	for name, flags := range map[string][]string{
		"PIE": {"-pie", "-fPIE"}, "fixed": {"-no-pie"}, "no build ID": {"-Wl,--build-id=none"}, "patchelf": nil,
	} {
		t.Run(name, func(t *testing.T) {
			flags = append(flags, "-gdwarf-4", "-O2", "-pthread", "-Wl,-q", "-fno-reorder-blocks-and-partition")
			linked, program := testbed.GCC.Build(t, crashes, flags...), filepath.Join(t.TempDir(), "moved")
			if name == "patchelf" {
				testbed.Output(t, "patchelf", "--set-rpath", strings.Repeat("/none", 100), "--output", program, linked)
			} else {
				testbed.Output(t, bolt, linked, "-o", program, "-update-debug-sections", "-lite=0")
			}
			check := func(t *testing.T, r *backtrail.Report) {
				checkLines(t, r, crashes, nullWrite...)
				checkWhole(t, r)
				if hasID := r.Modules[0].ID != ""; hasID == (name == "no build ID") {
					t.Errorf("the program is %+v", r.Modules[0])
				}
			}
			eachSource(t, testbed.GCC, []string{program, "null_write"}, check)
		})
	}
}

func TestFlippedBitIsRefused(t *testing.T) {
	program := testbed.GCC.Build(t, crashes, "-g", "-pthread")
	small := testbed.GCC.Core(t, program, "null_write")
	// This one is larger than what is read to learn its size.
	large := testbed.Write(t, filepath.Join(t.TempDir(), "large"), append(testbed.Read(t, small), make([]byte, 17<<20)...))
	for _, tool := range []string{"zstd", "lz4", "xz", "gzip"} {
		testbed.Need(t, tool)
		for _, core := range []string{small, large} {
			packed := []byte(testbed.Output(t, tool, "-1", "-c", core))
			for _, at := range []int{100, len(packed) / 3} {
				damaged := bytes.Clone(packed)
				damaged[at] ^= 0x10
				path := testbed.Write(t, filepath.Join(t.TempDir(), "core"), damaged)
				oracle := testbed.Command{Args: []string{tool, "-t"}, Stdin: string(damaged)}.Run(t)
				if r := testbed.Backtrail(t, "core", path).Run(t); (r.Status == 0) != (oracle.Status == 0) && !strings.Contains(r.Stdout, "before its checksum") {
					t.Errorf("%s of %s, at %d:\n%s%s", tool, core, at, r.Stdout, r.Stderr)
				}
			}
			cut := testbed.Write(t, filepath.Join(t.TempDir(), "core"), packed[:len(packed)-2])
			if r := reports.OfCore(t, testbed.GCC, cut); !reports.HasWarning(r, "before its checksum") {
				t.Errorf("%s, cut short: %q", tool, r.Warnings)
			}
		}
	}
}

func TestApportReport(t *testing.T) {
	core := testbed.GCC.Core(t, testbed.GCC.Build(t, crashes, "-g", "-pthread"), "null_write")
	for _, tool := range []string{"gzip", "zstd"} {
		testbed.Need(t, tool)
		text := fmt.Sprintf("ProblemType: Crash\nDate: %s\nProcEnviron:\n LANG=C\nCoreDump: base64\n", time.Now().Format(time.ANSIC))
		for line := range slices.Chunk([]byte(testbed.Output(t, tool, "-c", core)), 1000) {
			text += " " + base64.StdEncoding.EncodeToString(line) + "\n"
		}
		path := testbed.Write(t, filepath.Join(t.TempDir(), "app.crash"), text+"UserGroups: adm\n")
		checkLines(t, reports.OfCore(t, testbed.GCC, path), crashes, nullWrite...)
	}
}

func TestOtherKindsOfDumpAreNamed(t *testing.T) {
	for start, want := range map[string]string{
		"PAGEDU64": "Windows kernel dump", "PAGEDUMP": "Windows kernel dump", "KDUMP   ": "Linux kernel dump",
		"ProblemType: Crash\nTraceback:\n": "apport report that holds no core",
	} {
		path := testbed.Write(t, filepath.Join(t.TempDir(), "dump"), start+strings.Repeat(" ", 100))
		if r := testbed.Backtrail(t, "core", path).Run(t); r.Status != 1 || !strings.Contains(r.Stderr, want) {
			t.Errorf("%q: %+v", start, r)
		}
	}
}

func TestEndlessPipesAreRefused(t *testing.T) {
	for script, want := range map[string]string{
		"yes | backtrail addr2line --map /dev/stdin 0x1":                         "limit of 256 MiB",
		"yes ' .text 0x1000 0x10 a.o' | backtrail where --map /dev/stdin main":   "limit of 256 MiB",
		"yes | backtrail core -":                                                 "not an ELF core",
		"yes 'ProblemType: Crash' | backtrail core -":                            "limit of 64 MiB",
		"build alpha; crash; cat core /dev/zero | zstd -1 -q | backtrail core -": "past the end",
	} {
		if output := shell(t, t.TempDir(), script); !strings.Contains(output, want) {
			t.Errorf("%s:\n%s", script, output)
		}
	}
}
