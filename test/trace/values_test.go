package trace_test

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

// valued is a call, with its values.
type valued struct {
	Function, Result string
	Args             []struct{ Name, Value string }
}

// values lists the arguments as name=value, and then the result.
func (c valued) values() (all []string) {
	for _, a := range c.Args {
		all = append(all, a.Name+"="+a.Value)
	}
	if c.Result != "" {
		all = append(all, c.Result)
	}
	return all
}

func (r recording) valued(t *testing.T) (calls []valued) {
	t.Helper()
	for line := range strings.Lines(backtrail(t, slices.Concat([]string{"trace", "replay", "--json"}, r.args)...).Output(t)) {
		calls = append(calls, testbed.ParseJSON[valued](t, line))
	}
	return calls
}

var (
	// statedCall matches a line of a test program that says what a call's values are.
	statedCall = regexp.MustCompile(`(?m)^    .*?\b(t_\w+)(?:\(.*; //|:) (.*)$`)
	testedName = regexp.MustCompile(`\bt_[A-Za-z_]+`)
	anAddress  = regexp.MustCompile(`0x[0-9a-f]{6,15}\b`)
	// GCC numbers the parameters of a pack, or leaves them unnamed.
	packName = regexp.MustCompile(`^(rest#\d+|)=(\d)`)
)

// fits reports whether a value is the stated one. One that may be left out may also lack some fields.
func fits(got, want string, optional bool) bool {
	pattern := regexp.QuoteMeta(packName.ReplaceAllString(anAddress.ReplaceAllString(got, "*"), "rest=$2"))
	if optional {
		pattern = strings.ReplaceAll(pattern, "<optimized out>", `\w+`)
	}
	return regexp.MustCompile("^" + pattern + "$").MatchString(want)
}

// expectStatedValues checks that every value that was recorded is right, and that each that may not be left out is there.
func (r recording) expectStatedValues(t *testing.T, source string) {
	t.Helper()
	text, err := os.ReadFile(source)
	if err != nil || r.Status != 0 {
		t.Fatalf("%v: the status is %d\n%s", err, r.Status, r.Stderr)
	}
	calls := slices.DeleteFunc(r.valued(t), func(c valued) bool {
		return !testedName.MatchString(c.Function) || strings.Contains(c.Function, "closure")
	})
	// One of GCC's copies of a constructor calls another.
	calls = slices.CompactFunc(calls, func(a, b valued) bool { return strings.Contains(a.Function, "t_Shared") && reflect.DeepEqual(a, b) })
	stated := statedCall.FindAllStringSubmatch(string(text), -1)
	if len(calls) != len(stated) {
		t.Fatalf("there are %d calls, want %d: %v\n%s", len(calls), len(stated), calls, r.Stderr)
	}
	for i, c := range calls {
		got := c.values()
		for want := range strings.SplitSeq(strings.ReplaceAll(stated[i][2], "| APPEND", "|APPEND"), " | ") {
			want, optional := strings.CutPrefix(strings.ReplaceAll(want, "|APPEND", "| APPEND"), "?")
			if len(got) > 0 && fits(got[0], want, optional) {
				got = got[1:]
			} else if !optional {
				t.Errorf("%s lacks %s: %q", stated[i][1], want, c.values())
			}
		}
		if len(got) > 0 || testedName.FindString(c.Function) != stated[i][1] {
			t.Errorf("%s has the wrong values %q, want %s: %s", c.Function, got, stated[i][1], stated[i][2])
		}
	}
}

// valueBuild is a way to build one of the programs in testdata/values.
type valueBuild struct {
	testbed.Toolchain
	source, flags string
}

func eachBuild(t *testing.T, builds []valueBuild, test func(t *testing.T, b valueBuild, source, program string)) {
	t.Parallel()
	for _, b := range builds {
		t.Run(b.Name+" "+b.source+" "+b.flags, func(t *testing.T) {
			t.Parallel()
			source := filepath.Join("testdata", "values", b.source)
			test(t, b, source, b.Build(t, source, append(strings.Fields(b.flags), "-g", "-Wno-psabi")...))
		})
	}
}

// record runs a program for another CPU in its emulator, which passes the recorder's memory through.
func (b valueBuild) record(t *testing.T, program string, flags ...string) recording {
	t.Helper()
	if b.Emulator == "" {
		return recorded.record(t, slices.Concat(flags, []string{"--", program})...)
	}
	testbed.Need(t, b.Emulator)
	hooks := filepath.Join(shared, b.Name+"-values.so")
	once, _ := objects.LoadOrStore(hooks, new(sync.Once))
	once.(*sync.Once).Do(func() {
		command := backtrail(t, "trace", "hooks", "-o", hooks)
		command.Env = append(command.Env, "CC="+strings.Join(b.CC, " "))
		command.Output(t)
	})
	// The emulator's own calls are not wanted.
	return recorded.record(t, slices.Concat(flags, []string{"--only", `\bt_`, "--", b.Emulator, "-L", b.Sysroot, "-E", "LD_PRELOAD=" + hooks, program})...)
}

func TestValuesInCAndCxx(t *testing.T) {
	eachBuild(t, []valueBuild{
		{testbed.GCC, "kinds.c", "-O0"},
		{testbed.GCC, "kinds.c", "-O2"},
		{testbed.GCC, "kinds.c", "-O2 -finstrument-functions"},
		{testbed.Clang, "kinds.c", "-O2"},
		{testbed.Clang, "kinds.c", "-O0 -finstrument-functions"},
		{testbed.GCC, "classes.cpp", "-std=c++17 -O2"},
		{testbed.GCC, "classes.cpp", "-std=c++17 -O0 -finstrument-functions"},
		{testbed.Clang, "classes.cpp", "-std=c++17 -O0"},
		{testbed.Clang, "classes.cpp", "-std=c++17 -O2 -stdlib=libc++"},
		{testbed.AArch64, "kinds.c", "-O2"},
		{testbed.AArch64, "kinds.c", "-O0 -finstrument-functions"},
		{testbed.AArch64, "classes.cpp", "-std=c++17 -O2"},
	}, func(t *testing.T, b valueBuild, source, program string) {
		r := b.record(t, program, "--args", `\bt_`)
		r.expectStatedValues(t, source)
		if info, err := os.Stat(r.path()); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("the trace is %v, %v", info, err)
		}
		if b.source == "classes.cpp" && b.Emulator == "" && !strings.Contains(b.flags, "instrument") {
			b.record(t, program, "--libcalls", "--only", "^t_(catches|throws)$").
				expect(t, "t_catches(t_throws!(__cxa_allocate_exception __cxa_throw!) __cxa_begin_catch __cxa_end_catch)")
		}
	})
}

func TestValuesInRust(t *testing.T) {
	t.Parallel()
	for _, build := range []string{"rustc -Copt-level=0", "rustc -O"} {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			source, program := filepath.Join("testdata", "values", "kinds.rs"), filepath.Join(t.TempDir(), "kinds")
			testbed.Need(t, strings.Fields(build)[0])
			testbed.Output(t, append(strings.Fields(build), "-g", "-Awarnings", "-o", program, source)...)
			recorded.record(t, "--only", `\bt_`, "--args", ".", "--", program).expectStatedValues(t, source)
			// Rust calls through the GOT, and not the PLT.
			if r := recorded.record(t, "--libcalls", "--", program); r.Status != 0 || r.report(t).counts()["malloc"] == 0 {
				t.Errorf("with --libcalls its status is %d, or no malloc is seen\n%s", r.Status, r.Stderr)
			}
		})
	}
}

func TestLibraryCalls(t *testing.T) {
	const flags = "-U_FORTIFY_SOURCE -fno-stack-protector "
	eachBuild(t, []valueBuild{
		{testbed.GCC, "libcalls.c", flags + "-O0 -no-pie -fno-pie"},
		{testbed.GCC, "libcalls.c", flags + "-O2 -fcf-protection"},
		{testbed.GCC, "libcalls.c", flags + "-O2 -fno-plt -Wl,-z,now"},
		{testbed.GCC, "libcalls.c", flags + "-O2 -finstrument-functions"},
		{testbed.Clang, "libcalls.c", flags + "-O2 -fno-plt"},
		{testbed.AArch64, "libcalls.c", flags + "-DEMULATED -O2 -mbranch-protection=standard"},
		{testbed.AArch64, "libcalls.c", flags + "-DEMULATED -O2 -fno-plt -finstrument-functions"},
	}, func(t *testing.T, b valueBuild, _, program string) {
		alone, r := b.Command(t, program).Run(t), b.record(t, program, "--libcalls", "--exclude", "^main$")
		if r.Stdout != alone.Stdout || r.Status != alone.Status {
			t.Errorf("it gives %d and %q, but alone %d and %q\n%s", r.Status, r.Stdout, alone.Status, alone.Stdout, r.Stderr)
		}
		want := "early(getppid) run?(sleeps(usleep) sleeps_last(usleep) sleeps_last(usleep) sorts(qsort(compare(strcmp)) puts) " +
			"repeats(memchr memchr memchr) jumps(_setjmp leaves!(longjmp!) getpid) spawns(vfork _exit! waitpid printf) " +
			"knows_its_caller(backtrace dlsym printf) floats(strtod strtold printf) on_exit exit?(ends(puts)))"
		if b.Emulator != "" {
			want = strings.Replace(want, "spawns(vfork _exit! waitpid printf) ", "", 1)
		}
		calls := r.calls(t)
		if got := strings.ReplaceAll(outline(calls), "t_", ""); got != want {
			t.Fatalf("the calls are\n%s\nwant\n%s", got, want)
		}
		for _, c := range calls[2:] {
			if c.Ended == "inexact" || c.Function == "usleep" && (c.CallSite.Line == 0 || c.CallSite.Function == "t_sleeps" && c.Duration < 30e6) {
				t.Errorf("there is %+v", c)
			}
		}
	})
}

func TestValuesOfLibraryCalls(t *testing.T) {
	eachBuild(t, []valueBuild{{testbed.GCC, "libcalls.c", "-O2"}}, func(t *testing.T, b valueBuild, _, program string) {
		var got []string
		for _, c := range b.record(t, program, "--libcalls", "--args", "^(usleep|strtod)$").valued(t) {
			if values := c.values(); values != nil {
				got = append(got, c.Function+" "+strings.Join(values, " "))
			}
		}
		want := []string{"usleep =30000 0", "usleep =1 0", "usleep =1 0", `strtod ="1.5" =0x0 1.5`}
		if !slices.Equal(got, want) {
			t.Errorf("the calls are %q, want %q", got, want)
		}
	})
}

func TestValuesAmongThreadsAndSignals(t *testing.T) {
	eachBuild(t, []valueBuild{
		{testbed.GCC, "busy.c", "-O2 -pthread"},
		{testbed.GCC, "busy.c", "-O2 -pthread -finstrument-functions"},
	}, func(t *testing.T, b valueBuild, _, program string) {
		r := b.record(t, program, "--args", "^(twice|onwards|down|crash)$", "--libcalls", "--exclude", "^mprotect$")
		if !strings.Contains(r.Stderr, "onwards(n=-1) = -2") || !strings.Contains(r.Stderr, "crash(n=8)") {
			t.Errorf("the calls before the crash lack their values:\n%s", r.Stderr)
		}
		whole := map[string]int{}
		for _, c := range r.valued(t) {
			if len(c.Args) == 0 || c.Result == "" {
				continue
			}
			n, _ := strconv.Atoi(c.Args[0].Value)
			if c.Result != strconv.Itoa(2*n) || c.Function == "twice" && c.Args[1].Value != strconv.Quote(c.Args[0].Value) {
				t.Fatalf("there is %+v", c)
			}
			if n >= 0 {
				whole[c.Function]++
			}
		}
		// A handler that comes before a call's values are recorded may cost it them.
		if whole["twice"] < 5000 || whole["down"] != 3001 {
			t.Errorf("the calls that have all their values are %v", whole)
		}
	})
}

func TestMemoryIsReadOnlyWhereThatIsSafe(t *testing.T) {
	t.Parallel()
	program := testbed.GCC.Build(t, "testdata/values/busy.c", "-g", "-O2", "-pthread")
	status, _ := os.ReadFile("/proc/self/status")
	// In a container the test itself may have a filter.
	for how, isRead := range map[string]bool{"sandbox": false, "no-new-privileges": strings.Contains(string(status), "Seccomp:\t0")} {
		r := recorded.record(t, "--args", "^twice$", "--only", "^twice$", "--", program, how)
		if !strings.Contains(r.Stderr, "crashed in crash") || !strings.Contains(r.Stderr, "cannot be read safely") {
			t.Errorf("%s: it ends with:\n%s", how, r.Stderr)
		}
		if slices.ContainsFunc(r.valued(t), func(c valued) bool { return len(c.Args) == 3 && c.Args[2].Value == `"far"` }) != isRead {
			t.Errorf("%s: the string on the heap is wrong", how)
		}
	}
}

func TestArgsSaysWhyItHadNoEffect(t *testing.T) {
	t.Parallel()
	program := testbed.GCC.Build(t, testbed.Root("examples", "trace", "addmul.c"), "-g0")
	for pattern, want := range map[string]string{"mul": "have no debug info", "divide": "no recorded function matches --args divide"} {
		if r := recorded.record(t, "--args", pattern, "--", program); !strings.Contains(r.Stderr, want) {
			t.Errorf("--args %s gives %q", pattern, r.Stderr)
		}
	}
}
