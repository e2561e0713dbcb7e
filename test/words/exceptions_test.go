package words

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
)

const throws = "testdata/throws.cpp"

// whats holds what each way's exception says with any library. One whose what() has to be run says nothing.
var whats = map[string]string{
	"derived": "derived", "second": "second base", "diamond": "virtual base", "constant": "its own", "wrapper": "wrapped",
	"short": "short", "long": "a text that is too long to be kept in place", "computed": "", "chosen": "", "number": "",
	"alloc": "std::bad_alloc", "literal": "a literal", "string": "a string", "lines": "one\n\x1b[2Jand another line",
	"pointer": "derived", "replaced": "derived", "rethrown": "disk full", "noexcept": "disk full", "destructor": "disk full",
}

func TestWhatOnEveryCPU(t *testing.T) {
	for _, build := range []struct {
		toolchain testbed.Toolchain
		flags     string
	}{{testbed.GCC, "-O2 -static -s"}, {testbed.I386, "-O2 -s"}, {testbed.Thumb2, "-O2"}, {testbed.AArch64, "-O2 -s"}, {testbed.RISCV, "-O2"}, {testbed.MIPS, "-O2 -s"}} {
		t.Run(build.toolchain.Name, func(t *testing.T) {
			testbed.Long(t)
			t.Parallel()
			program := build.toolchain.Build(t, throws, strings.Fields("-std=c++17 -D_GLIBCXX_ASSERTIONS "+build.flags)...)
			for way, want := range whats {
				crash := fromCore(t, build.toolchain, program, way)
				checkMessage(t, way, crash, want)
				if escaped := way == "noexcept" || way == "destructor"; escaped != strings.Contains(crash.Summary, "noexcept") {
					t.Errorf("%s: %s", way, crash.Summary)
				}
			}
			checkMessage(t, "index", fromCore(t, build.toolchain, program, "index"), "Assertion '__n < this->size()' failed.")
		})
	}
}

// The runtimes call what() as they terminate, so what they print is the truth.
func TestWhatIsWhatTheRuntimePrints(t *testing.T) {
	for _, build := range []struct {
		toolchain testbed.Toolchain
		flags     string
	}{{testbed.GCC, "-O0"}, {testbed.Clang, "-O0 -stdlib=libc++"}, {testbed.Clang, "-O2 -stdlib=libc++"}} {
		t.Run(build.toolchain.Name+build.flags, func(t *testing.T) {
			testbed.Long(t)
			t.Parallel()
			flags := "-std=c++17 -g -D_GLIBCXX_ASSERTIONS -D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_"
			program := build.toolchain.Build(t, throws, strings.Fields(flags+map[bool]string{true: "DEBUG ", false: "FAST "}[strings.HasPrefix(build.flags, "-O0")]+build.flags)...)
			for _, way := range []string{"at", "system", "filesystem", "stream", "cast", "diamond", "short", "long", "pointer", "rethrown", "terminate"} {
				if r, printed := run(t, nil, program, way); r.Crash.Message == "" || !strings.HasSuffix(printed, " "+r.Crash.Message+"\n") {
					t.Errorf("%s: the message is %q, but it printed:\n%s", way, r.Crash.Message, printed)
				}
			}
			for way, want := range map[string]string{
				"derived":    `nothing caught Derived: "derived"`,
				"noexcept":   `std::runtime_error escaped promised, which is noexcept: "disk full"`,
				"destructor": `std::runtime_error escaped File::~File, which is noexcept: "disk full"`,
				"index":      "it failed an assertion: __n < ",
				"template":   "it failed an assertion: count < 0",
				"unwinding":  "escaped a destructor or a noexcept function, in main, while another exception was unwinding",
				"terminate":  "it called std::terminate while it handled std::runtime_error",
				"nothing":    "it ran `throw;` with no C++ exception to rethrow",
				"joinable":   "it destroyed a std::thread that had not been joined or detached",
			} {
				r, _ := run(t, nil, program, way)
				checkSummary(t, way, r.Crash, want)
			}
		})
	}
}

func TestMinGW(t *testing.T) {
	for _, toolchain := range []testbed.WindowsToolchain{testbed.MinGWX64, testbed.MinGWX86} {
		program := toolchain.Build(t, throws, "-std=c++17", "-O1")
		for _, way := range []string{"second", "long"} {
			checkMessage(t, toolchain.Name+" "+way, reports.OfDump(t, toolchain.Dump(t, testbed.FullDump, program, way), "-e", program).Crash, whats[way])
		}
	}
}

func TestMicrosoftABI(t *testing.T) {
	testbed.Need(t, "clang-19", "lld-link-19")
	for toolchain, level := range map[testbed.WindowsToolchain]string{testbed.ClangX64: "-O2", testbed.ClangX86: "-O0"} {
		for class, want := range map[string]string{"Second": "second base", "Shared": "virtual base", "Constant": "its own"} {
			stem, cpu := filepath.Join(t.TempDir(), "throw"), strings.Split(toolchain.Triple, "-")[0]
			testbed.Output(t, "clang-19", "--target="+cpu+"-pc-windows-msvc", level, "-DTHROWN="+class, "-c", "testdata/msvc.cpp", "-o", stem+".obj")
			testbed.Output(t, "lld-link-19", "/entry:start", "/subsystem:console", "/nodefaultlib", "/safeseh:no", "/out:"+stem+".exe",
				stem+".obj", "/libpath:/usr/"+toolchain.Triple+"/lib", "libkernel32.a")
			kind := map[bool]testbed.DumpType{true: testbed.SmallDump, false: testbed.FullDump}[class == "Second"]
			r := reports.OfDump(t, toolchain.Dump(t, kind, stem+".exe"), "-e", stem+".exe")
			checkMessage(t, toolchain.Name+" "+class, r.Crash, want)
			if kind == testbed.FullDump {
				checkWindowsContext(t, r)
			}
		}
	}
}

func checkWindowsContext(t *testing.T, r *report.Report) {
	t.Helper()
	if c := r.Crash; len(c.Parameters) < 3 || c.Parameters[0] != 0x19930520 || c.LastError == nil {
		t.Errorf("the parameters are %v, and the last error is %v", c.Parameters, c.LastError)
	}
	versions := 0
	for _, m := range r.Modules {
		versions += strings.Count(m.Version, ".") / 3
	}
	if !strings.HasPrefix(r.Context.System, "Windows ") || r.Context.Time.IsZero() || versions == 0 {
		t.Errorf("the context is %+v, and %d modules have a version", r.Context, versions)
	}
}
