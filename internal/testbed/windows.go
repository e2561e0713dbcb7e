package testbed

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// WindowsToolchain is a way to build Windows programs, which Wine runs.
type WindowsToolchain struct {
	Name string
	// Arch is as a report names it.
	Arch   string
	Triple string
	// PDB chooses clang and a PDB over GCC and DWARF.
	PDB bool
}

// The Windows toolchains.
var (
	ClangX64 = WindowsToolchain{Name: "clang-x64", Arch: "amd64", Triple: "x86_64-w64-mingw32", PDB: true}
	ClangX86 = WindowsToolchain{Name: "clang-x86", Arch: "386", Triple: "i686-w64-mingw32", PDB: true}
	MinGWX64 = WindowsToolchain{Name: "mingw-x64", Arch: "amd64", Triple: "x86_64-w64-mingw32"}
	MinGWX86 = WindowsToolchain{Name: "mingw-x86", Arch: "386", Triple: "i686-w64-mingw32"}

	WindowsToolchains = []WindowsToolchain{ClangX64, ClangX86, MinGWX64, MinGWX86}
)

// Build compiles a C or C++ file, with debug info, into a new temporary folder.
// It returns the path of NAME.exe, or of NAME.dll with -shared; any NAME.pdb is beside it.
func (tc WindowsToolchain) Build(t testing.TB, source string, flags ...string) string {
	t.Helper()
	stem := filepath.Join(t.TempDir(), strings.TrimSuffix(filepath.Base(source), filepath.Ext(source)))
	gcc, clang := tc.Triple+"-gcc", "clang-19"
	if filepath.Ext(source) == ".cpp" {
		gcc, clang = tc.Triple+"-g++", "clang++-19"
	}
	compiler := []string{gcc}
	if tc.PDB {
		Need(t, clang, "lld-19")
		compiler = []string{clang, "--target=" + tc.Triple, "-fuse-ld=lld", "-gcodeview", "-Wl,--pdb=" + stem + ".pdb"}
	}
	Need(t, gcc)
	program := stem + ".exe"
	if slices.Contains(flags, "-shared") {
		program = stem + ".dll"
	}
	source, err := filepath.Abs(source)
	if err != nil {
		t.Fatal(err)
	}
	Output(t, slices.Concat(compiler, []string{"-g", "-static", source, "-o", program}, flags)...)
	return program
}

// DumpType is a MINIDUMP_TYPE.
type DumpType int

// The types of dump.
const (
	SmallDump DumpType = 0
	FullDump  DumpType = 2
)

// Dump runs a program that must die of an exception, and returns the path of the
// minidump that Wine's MiniDumpWriteDump makes of it. The dump has a folder to itself.
func (tc WindowsToolchain) Dump(t testing.TB, kind DumpType, program string, args ...string) string {
	t.Helper()
	dumper := buildOnce(t, tc.Triple, Root("internal", "testbed", "testdata", "dumper.c"), Root("build", "test", "dumper-"+tc.Arch+".exe"), "-ldbghelp")
	dump := filepath.Join(t.TempDir(), "crash.dmp")
	line := strings.Join(append([]string{WinePath(program)}, args...), " ")
	Wine(t, dumper, WinePath(dump), strconv.Itoa(int(kind)), line).Output(t)
	return dump
}

// buildOnce compiles a file, unless its output is newer.
func buildOnce(t testing.TB, triple, source, output string, flags ...string) string {
	t.Helper()
	Need(t, triple+"-gcc")
	const script = `cc=$1 in=$2 out=$3; shift 3
[ "$out" -nt "$in" ] || { "$cc" -O1 -s -Wall -Wextra -Werror "$in" -o "$out.new" "$@" && mv "$out.new" "$out"; }`
	lock := Write(t, Root("build", "test", "windows.lock"), "")
	command := []string{"flock", lock, "sh", "-c", script, "sh", triple + "-gcc", source, output}
	Output(t, append(command, flags...)...)
	return output
}
