package crash

import (
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

const crashes = "testdata/crashes.c"

type crashCase struct {
	name, kind, access string
	// inner lists the frames above dispatch; it is the case's own function by default.
	inner []string
}

var crashCases = []crashCase{
	{"null_write", "null-dereference", "write", nil},
	{"null_read", "null-dereference", "read", nil},
	{"wild_read", "bad-access", "read", nil},
	{"constant_write", "bad-access", "write", nil},
	{"past_file", "bad-access", "read", nil},
	{"null_call", "bad-jump", "execute", nil},
	{"wild_call", "bad-jump", "execute", nil},
	{"ping", "stack-overflow", "write", nil},
	{"aborts", "abort", "", nil},
	{"asserts", "assertion", "", nil},
	{"frees_twice", "heap-corruption", "", nil},
	{"divides", "arithmetic", "", nil},
	{"illegal", "illegal-instruction", "", nil},
	{"traps", "breakpoint", "", nil},
	{"in_libc", "null-dereference", "write", nil},
	{"in_vdso", "null-dereference", "write", nil},
	{"in_callback", "null-dereference", "write", []string{"null_write", "compare", "in_callback"}},
	{"with_alloca", "null-dereference", "write", []string{"null_write", "with_alloca"}},
	{"in_handler", "null-dereference", "write", []string{"null_write", "faulty_handler", "in_handler"}},
	{"handled", "null-dereference", "write", []string{"raise_again", "null_write", "handled"}},
	{"in_thread", "null-dereference", "write", []string{"null_write", "worker"}},
}

const bare = "-fno-asynchronous-unwind-tables -fno-unwind-tables"

var builds = []struct {
	toolchain testbed.Toolchain
	flags     []string
}{
	{testbed.GCC, []string{"-g -O0", "-g -O2", "-g -Os -no-pie -gdwarf-4", "-g -O3 -static", "-g -O2 -flto -static-pie -gz", "-gdwarf-2 -O1 " + bare, "-O2 " + bare}},
	{testbed.Clang, []string{"-g -O0", "-g -O2 -fuse-ld=lld", "-g -Oz -static", "-O2 " + bare}},
	{testbed.Musl, []string{"-g -O0", "-g -O2 -static", "-O2 " + bare}},
	{testbed.I386, []string{"-g -O0", "-g -O2", "-g -Os -no-pie", "-O2 " + bare}},
	{testbed.I386Static, []string{"-g -O2"}},
	{testbed.ARMv5, []string{"-g -O0", "-g -O2 -static", "-O2", "-O0 -mapcs-frame -static"}},
	{testbed.Thumb1, []string{"-g -O2", "-Os -static"}},
	{testbed.Thumb2, []string{"-g -O0", "-g -O2", "-O2 -funwind-tables", "-Os -static"}},
	{testbed.AArch64, []string{"-g -O0", "-g -O2 -static -mbranch-protection=standard", "-O2 -mbranch-protection=standard " + bare}},
	{testbed.RISCV, []string{"-g -O2", "-Os -static " + bare}},
	// GCC gives what it moves into a delay slot the line of the branch.
	{testbed.MIPS, []string{"-g -O2 -fno-delayed-branch -Wa,-O0", "-O0 -static " + bare}},
	{testbed.MIPSLE, []string{"-g -O0", "-O2 -no-pie -fno-pic " + bare}},
}

func TestMatrix(t *testing.T) {
	for _, build := range builds {
		for _, flags := range build.flags {
			t.Run(build.toolchain.Name+" "+flags, func(t *testing.T) {
				t.Parallel()
				program := build.toolchain.Build(t, crashes, append(strings.Fields(flags), "-pthread")...)
				for _, c := range crashCases {
					if c.crashesOn(build.toolchain) {
						t.Run(c.name, func(t *testing.T) {
							eachSource(t, build.toolchain, []string{program, c.name}, func(t *testing.T, r *report.Report) {
								c.check(t, r, build.toolchain, strings.HasPrefix(flags, "-g"))
							})
						})
					}
				}
			})
		}
	}
}

func (c crashCase) crashesOn(toolchain testbed.Toolchain) bool {
	switch c.name {
	case "divides":
		// It gives a number on two CPUs, and QEMU sends the wrong signal for MIPS.
		return !slices.Contains([]string{"arm64", "riscv64", "mips", "mipsle"}, toolchain.Arch)
	case "in_vdso":
		return toolchain.Emulator == "" // QEMU has none, and the system call just fails
	case "past_file":
		return toolchain.Emulator == "" // QEMU gives up on a core with a page that it cannot read
	}
	return true
}

func (c crashCase) frames(toolchain testbed.Toolchain) []string {
	inner := c.inner
	switch {
	case c.name == "in_thread":
		return inner
	case c.name == "illegal":
		marks := map[string]string{"armv5": "arm", "thumb1": "thumb", "thumb2": "thumb", "aarch64": "arm64", "riscv64": "riscv", "mips": "mips", "mipsle": "mips"}
		inner = []string{"illegal@illegal_x86"}
		if mark, ok := marks[toolchain.Name]; ok {
			inner = []string{"illegal@illegal_" + mark}
		}
	case inner == nil:
		inner = []string{c.name}
	}
	return slices.Concat(inner, []string{"dispatch", "choose", "main"})
}

func (c crashCase) check(t *testing.T, r *report.Report, toolchain testbed.Toolchain, hasLines bool) {
	if r.Arch != toolchain.Arch || r.Crash == nil || r.Crash.Kind != c.kind || r.Crash.Access != c.access {
		t.Fatalf("want a crash on %s of kind %s, access %q; got\n%s", toolchain.Arch, c.kind, c.access, describe(r))
	}
	checkWhole(t, r)
	if c.name == "asserts" && !strings.Contains(r.Crash.Summary, "zero > large") {
		t.Errorf("the assertion's text is not in %q", r.Crash.Summary)
	}
	switch {
	case c.name == "ping":
		checkRecursion(t, r)
	case hasLines:
		checkLines(t, r, crashes, c.frames(toolchain)...)
	default:
		checkNames(t, r, c.frames(toolchain))
	}
}

// checkNames compares a stack without debug info, and so without inlined calls.
func checkNames(t *testing.T, r *report.Report, frames []string) {
	source := string(testbed.Read(t, crashes))
	var got, want []string
	for _, frame := range r.Threads[0].Frames {
		if strings.Contains(source, "@"+frame.Function+"\n") || frame.Function == "illegal" {
			got = append(got, frame.Function)
		}
	}
	for _, frame := range frames {
		if function, _, _ := strings.Cut(frame, "@"); function != "dispatch" {
			want = append(want, function)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the stack is %v, want %v\n%s", got, want, describe(r))
	}
}

func checkRecursion(t *testing.T, r *report.Report) {
	frames := r.Threads[0].Frames
	folded := slices.ContainsFunc(frames, func(f report.Frame) bool {
		return f.Cycle != nil && f.Cycle.Frames == 2 && f.Cycle.Times > 10_000
	})
	reachesMain := slices.ContainsFunc(frames, func(f report.Frame) bool { return f.Function == "main" })
	if !folded || !reachesMain || len(frames) > 12 {
		t.Errorf("want ping and pong folded, and then main:\n%s", describe(r))
	}
}
