package firmware

import (
	"debug/elf"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/report"
)

const faults = "testdata/faults.c"

// The ways in which faults.c fails.
const (
	read = iota
	writeInInterrupt
	nullCall
	undefined
	divide
	inTask
	interruptedTask
	badProcessStack
	badMainStack
	smash
	recursion
	stackLimit
)

func writeHandler(t *testing.T) string {
	dir := t.TempDir()
	testbed.Backtrail(t, "runtime", dir).Output(t)
	return filepath.Join(dir, "backtrail_fault.c")
}

func (b board) failing(t *testing.T, image string, how int) []string {
	return append(b.qemu(t, image), "-semihosting", "-device", fmt.Sprintf("loader,addr=%#x,data=%d,data-len=4", b.stackTop(), how))
}

// marksOf returns the marks of the frames in faults.c, and a bar for each interrupt.
func marksOf(t *testing.T, frames []report.Frame) string {
	lines := strings.Split(string(testbed.Read(t, faults)), "\n")
	var marks []string
	for _, f := range frames {
		if f.Trampoline {
			marks = append(marks, "|")
		} else if filepath.Base(f.File) == filepath.Base(faults) {
			_, mark, _ := strings.Cut(lines[f.Line-1], "@")
			marks = append(marks, strings.TrimSuffix(mark, " */"))
		}
	}
	return strings.Join(marks, " ")
}

func TestHandler(t *testing.T) {
	cases := []struct {
		how int
		// bare is the cause on a CPU with no status registers, or empty if that cannot be tried there.
		cause, bare, marks string
	}{
		{read, "a bus fault on reading 0x70000008", "for reading 0x70000008", "read sample fail_read main"},
		{writeInInterrupt, "a bus fault on writing 0x70000010", "for writing 0x70000010", "write handler | idle fail_idle main"},
		{nullCall, "lacked the Thumb bit, to 0x0", "lacked the Thumb bit", "call main"},
		{undefined, "does not know", "does not know", "undefined main"},
		{divide, "dividing by zero", "", "divide main"},
		{inTask, "reading 0x70000008", "reading 0x70000008", "read sample task"},
		{interruptedTask, "writing 0x70000010", "writing 0x70000010", "write handler | idle task_idle"},
		{badProcessStack, "on saving its registers", "HardFault", ""},
		{badMainStack, "on saving its registers", "HardFault", ""},
		{smash, "reading 0x70000004", "reading 0x70000004", "read sample smash * fail_parse main"},
		{recursion, "reading 0x7000000c", "reading 0x7000000c", "read sample recurse recurse fail_recurse main"},
		{stackLimit, "a stack overflow", "", ""},
	}
	for _, b := range []board{m0, m3, m4f, m33} {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			image := b.build(t, "-g -O1 -include testdata/board.h -DBACKTRAIL_AFTER_FAULT=power_off()", faults, writeHandler(t))
			for _, c := range cases {
				if b == m0 {
					c.cause = c.bare
				}
				if c.cause == "" || c.how == stackLimit && b != m33 {
					continue
				}
				ran := testbed.Command{Args: b.failing(t, image, c.how)}.Run(t)
				result := decode(t, ran.Stderr, image)
				got := marksOf(t, result.Frames)
				first, last, hasGap := strings.Cut(c.marks, "* ")
				isRight := got == c.marks || hasGap && (got == first+last || got == first+"parse "+last)
				if ran.Status != 0 || len(result.Crashes) != 1 || !strings.Contains(result.Crashes[0].Summary, c.cause) || !isRight ||
					c.marks != "" && result.Crashes[0].End != "complete" {
					t.Errorf("fault %d: status %d, %q, %+v %q; want %q, %q\n%s", c.how, ran.Status, got, result.Crashes, result.Warnings, c.marks, c.cause, ran.Stderr)
				}
			}
		})
	}
}

func TestHandlerIsSmallAndStandsAlone(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "arm-none-eabi-gcc", "clang-19")
	source := writeHandler(t)
	object := source + ".o"
	strict := []string{"-Wall", "-Wextra", "-Werror", "-pedantic", "-nostdinc", "-c", source, "-o", object}
	testbed.Output(t, append([]string{"gcc", "-std=c99"}, strict...)...)
	for _, command := range []string{
		"arm-none-eabi-gcc -std=c99 -mcpu=cortex-m0 -Os", "arm-none-eabi-gcc -mcpu=cortex-m0plus -O0", "arm-none-eabi-gcc -mcpu=cortex-m3 -O2",
		"arm-none-eabi-gcc -x c++ -fno-exceptions -mcpu=cortex-m7 -O3", "arm-none-eabi-gcc -mcpu=cortex-m23 -Os", "arm-none-eabi-gcc -mcpu=cortex-m33 -O0",
		"clang-19 --target=thumbv6m-none-eabi -O2", "clang-19 --target=thumbv8m.main-none-eabi -Os",
	} {
		testbed.Output(t, append(strings.Fields(command), strict...)...)
		file, err := elf.Open(object)
		if err != nil {
			t.Fatal(err)
		}
		size := uint64(0)
		for _, section := range file.Sections {
			if section.Flags&elf.SHF_EXECINSTR != 0 {
				size += section.Size
			}
		}
		file.Close()
		needed := slices.DeleteFunc(symbols(t, object), func(s elf.Symbol) bool { return s.Section != elf.SHN_UNDEF })
		if t.Log(command, size); size > 1024 || len(needed) != 1 || needed[0].Name != "backtrail_putc" {
			t.Errorf("%s: it has %d bytes of code, and needs %v", command, size, needed)
		}
	}
}

func TestCore(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "gdb-multiarch")
	image, core := m4f.build(t, "-g -O1", faults), filepath.Join(t.TempDir(), "core")
	save := func(how int, stop string) {
		qemu := strings.Join(m4f.failing(t, image, how), " ")
		testbed.Command{Args: []string{
			// By default gdb gives QEMU two seconds to start.
			"gdb-multiarch", "-nx", "-batch", image, "-ex", "set remotetimeout 300", "-ex", "target remote | exec " + qemu + " -S -gdb stdio", "-ex", "break " + stop, "-ex", "continue", "-ex", "gcore " + core, "-ex", "kill",
		}}.Run(t)
	}
	explain := func(args ...string) (r *report.Report) {
		if err := json.Unmarshal([]byte(testbed.Backtrail(t, append([]string{"core", "--json", core}, args...)...).Output(t)), &r); err != nil {
			t.Fatal(err)
		}
		return r
	}
	save(writeInInterrupt, "HardFault_Handler")
	r := explain("-e", image)
	if got := marksOf(t, r.Threads[0].Frames); got != "| write handler | idle fail_idle main" || r.Crash == nil || r.Crash.Signal != "HardFault" || r.Threads[0].End != "complete" {
		t.Errorf("the frames are %q, and the crash %+v", got, r.Crash)
	}
	if r = explain("-e", m4f.build(t, "-g -O2", faults)); r.Threads[0].Frames[0].Function != "" || !strings.Contains(fmt.Sprint(r.Warnings), "is not the firmware that ran") {
		t.Errorf("another build gives %+v, and %q", r.Threads[0].Frames[0], r.Warnings)
	}
	if r = explain(); !strings.Contains(fmt.Sprint(r.Warnings), "-e FILE") {
		t.Errorf("with no firmware, the warnings are %q", r.Warnings)
	}
	save(inTask, "HardFault_Handler")
	if r = explain("-e", image); marksOf(t, r.Threads[0].Frames) != "| read sample task" {
		t.Errorf("a task's fault gives %q", marksOf(t, r.Threads[0].Frames))
	}
	save(writeInInterrupt, "idle")
	if r = explain("-e", image); r.Crash != nil || !strings.HasSuffix(marksOf(t, r.Threads[0].Frames), "fail_idle main") {
		t.Errorf("a breakpoint gives %+v, and %q", r.Crash, marksOf(t, r.Threads[0].Frames))
	}
}
