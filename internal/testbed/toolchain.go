package testbed

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed/emulator"
)

// Toolchain is a way to build and run Linux programs.
type Toolchain struct {
	Name string
	// Arch is as a report names it.
	Arch    string
	CC, CXX []string
	// Emulator runs its programs, if this machine cannot, and Sysroot holds their libraries.
	Emulator, Sysroot string
}

func cross(name, arch, triple, emulator string, flags ...string) Toolchain {
	toolchain := Toolchain{
		Name: name, Arch: arch, Emulator: emulator,
		CC: append([]string{triple + "-gcc"}, flags...), CXX: append([]string{triple + "-g++"}, flags...),
	}
	if emulator != "" {
		toolchain.Sysroot = "/usr/" + triple
	}
	return toolchain
}

// The toolchains.
var (
	GCC        = Toolchain{Name: "gcc", Arch: "amd64", CC: []string{"gcc"}, CXX: []string{"g++"}}
	Clang      = Toolchain{Name: "clang", Arch: "amd64", CC: []string{"clang-19"}, CXX: []string{"clang++-19"}}
	Musl       = Toolchain{Name: "musl", Arch: "amd64", CC: []string{"musl-gcc"}}
	I386       = cross("i386", "386", "i686-linux-gnu", "", "-Wl,-rpath,/usr/i686-linux-gnu/lib", "-Wl,--disable-new-dtags", "-Wl,--dynamic-linker=/usr/i686-linux-gnu/lib/ld-linux.so.2")
	I386Static = cross("i386-static", "386", "i686-linux-gnu", "", "-static")
	ARMv5      = cross("armv5", "arm", "arm-linux-gnueabi", "qemu-arm")
	Thumb1     = cross("thumb1", "arm", "arm-linux-gnueabi", "qemu-arm", "-mthumb")
	Thumb2     = cross("thumb2", "arm", "arm-linux-gnueabihf", "qemu-arm")
	AArch64    = cross("aarch64", "arm64", "aarch64-linux-gnu", "qemu-aarch64")
	RISCV      = cross("riscv64", "riscv64", "riscv64-linux-gnu", "qemu-riscv64")
	// RV32 has no C library.
	RV32   = Toolchain{Name: "riscv32", Arch: "riscv32", Emulator: "qemu-riscv32", CC: []string{RISCV.CC[0], "-march=rv32imac", "-mabi=ilp32", "-nostdlib", "-static"}}
	MIPS   = cross("mips", "mips", "mips-linux-gnu", "qemu-mips")
	MIPSLE = cross("mipsle", "mipsle", "mipsel-linux-gnu", "qemu-mipsel")
)

// SysrootFlags returns the flags that lead backtrail to the toolchain's libraries.
func (tc Toolchain) SysrootFlags() []string {
	if tc.Sysroot == "" {
		return nil
	}
	return []string{"--sysroot", tc.Sysroot}
}

// Build compiles a C or C++ file into a new temporary folder, and returns the
// program's path. The flags may name more files.
func (tc Toolchain) Build(t testing.TB, source string, flags ...string) string {
	t.Helper()
	compiler := tc.CC
	if filepath.Ext(source) == ".cpp" {
		compiler = tc.CXX
	}
	Need(t, compiler[0])
	program := filepath.Join(t.TempDir(), strings.TrimSuffix(filepath.Base(source), filepath.Ext(source)))
	source, err := filepath.Abs(source)
	if err != nil {
		t.Fatal(err)
	}
	Output(t, slices.Concat(compiler, []string{source, "-o", program}, flags)...)
	return program
}

// Command returns the command that runs one of the toolchain's programs.
func (tc Toolchain) Command(t testing.TB, args ...string) Command {
	t.Helper()
	if tc.Emulator == "" {
		return Command{Args: args}
	}
	Need(t, tc.Emulator)
	return Command{Args: append([]string{tc.Emulator, "-L", tc.Sysroot}, args...)}
}

// Core runs a program that must crash, and returns the path of its core: the kernel's, or QEMU's.
func (tc Toolchain) Core(t testing.TB, args ...string) string {
	t.Helper()
	command := tc.Command(t, args...)
	command.Dir = t.TempDir()
	if word := map[string]int{RISCV.Arch: 8, RV32.Arch: 4}[tc.Arch]; word != 0 {
		core := filepath.Join(command.Dir, "core")
		emulator.Start(t, command.Args...).RunToCore(core, word)
		return core
	}
	pattern, prepare := "core*", "ulimit -c unlimited"
	if tc.Emulator != "" {
		// QEMU then dies of the signal itself; keep its own core small.
		pattern, prepare = "qemu_*.core", prepare+" && echo 0 >/proc/self/coredump_filter"
	} else if setting := strings.TrimSpace(string(Read(t, "/proc/sys/kernel/core_pattern"))); !strings.HasPrefix(setting, "core") {
		Skip(t, "the kernel sends cores to "+setting+"; run `sysctl kernel.core_pattern=core`")
	}
	command.Args = append([]string{"sh", "-c", prepare + ` && exec "$@"`, "sh"}, command.Args...)
	result := command.Run(t)
	cores, _ := filepath.Glob(filepath.Join(command.Dir, pattern))
	if len(cores) == 0 {
		t.Fatalf("%v left no core: status %d\n%s", args, result.Status, result.Stderr)
	}
	return cores[0]
}
