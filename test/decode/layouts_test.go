package decode

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

// lessOne steps back from every address, as Seastar does.
func lessOne(addresses []uint64) (stepped []uint64) {
	for _, address := range addresses {
		stepped = append(stepped, address-1)
	}
	return stepped
}

// otherLayouts are those that no shape, or only a part of one, describes.
func otherLayouts(p probe) []sample {
	fromHandler := func(template string) string {
		return p.write(template, p.handler) + fmt.Sprintf("/nowhere/libc.so.6(+0x3c050) [%#x]\n", p.trampoline) + p.write(template, p.withFault()...)
	}
	list := func(template string) string { return strings.ReplaceAll(p.write(template, p.withFault()...), "\n", "") }
	start, size, _ := p.codeMapping()
	outermostFirst := p.withFault()
	slices.Reverse(outermostFirst)
	return []sample{
		{"systemd", "Stack trace of thread 7:\n" + p.write("#{N}  0x{ADDR16} FUNC (probe + 0xRVA)", p.withFault()...), faultMarks},
		{"systemd, deleted", p.write("#{N}  0x{ADDR16} n/a (PATH (deleted) + 0xRVA)", p.withFault()...), faultMarks},
		{"older systemd", p.write("#{N}  0x{ADDR16} n/a (probe)", p.withFault()...), faultMarks},
		{"jvm", p.write("C  [probe+0xRVA]  FUNC+0xINTO", p.withFault()...), faultMarks},
		{"xorg", fromHandler("[ 40.781] (EE) PATH (0xBASE+0xRVA) [0xADDR]"), "handler " + faultMarks},
		{"ceph", p.write(" {N}: (()+0xRVA) [0xADDR]", p.callers...), callerMarks},
		{"ceph with names", p.write(" {N}: (FUNC()+0xINTO) [0xADDR]", p.callers...), callerMarks},
		{"pytorch", p.write("frame #{N}: <unknown function> + 0xRVA (0xADDR in PATH)", p.callers...), callerMarks},
		{"haproxy", p.write("  | 0xADDR [48 89 e5 5d]: FUNC+0xINTO/0xSIZE", p.withFault()...), faultMarks},
		{"clickhouse", "Stack trace: " + list("0x{ADDR16} ") + "\n" + p.write("<Fatal> BaseDaemon: {N}. ? @ 0x{OFF16} in PATH", p.withFault()...), faultMarks},
		{"mongodb", `{"backtrace":[` + list(`{"b":"BASE","o":"RVA"},`) + "{}]}\n", faultMarks},
		{"chromium", p.write("#{N} 0xADDR <unknown>", p.handler, p.trampoline, p.fault, p.callers[0], p.callers[1], p.callers[2]), "handler " + faultMarks},
		{"llvm", p.write(" #{N} 0x{ADDR16} FUNC (PATH+0xOFF)", p.callers...), callerMarks},
		{"unreal", p.write("LogCore: Error: [Callstack] 0x{ADDR16} probe!UnknownFunction []", p.withFault()...), faultMarks},
		{"without 0x", p.write("[debug] #{N} {ADDR16} in ?? () in PATH", p.withFault()...), faultMarks},
		{"seastar", "Backtrace:\n" + p.write("db[7]:   0xOFF", p.handler-1) + fmt.Sprintf("db[7]:   %#x\n", p.trampoline-1) +
			p.write("db[7]:   0xOFF", lessOne(p.withFault())...), "handler " + faultMarks},
		{"cgo", p.write("non-Go function at pc=0xADDR", p.withFault()...), faultMarks},
		{"wine", p.write("  {N} 0x{ADDR16} in probe (+0xRVA) (0x00000000c812c0)", p.withFault()...), faultMarks},
		{"lldb", p.write("frame #{N}: 0x{ADDR16} probe`___lldb_unnamed_symbol7 + DEC", p.withFault()...), faultMarks},
		{"windbg", p.write("0{N} 00000012`3456f1a8 00007ff6`12341677 probe!FUNC+0xINTO", p.withFault()...), faultMarks},
		{"function and hex", p.write("  FUNC+0xINTO", p.withFault()...), faultMarks},
		{"function and decimal", p.write("  FUNC + DEC", p.withFault()...), faultMarks},
		{"one function", p.write("FUNC+0xINTO", p.callers[0]), "parse"},
		{"one line", "unlock took long, lbt=" + list("0xADDR ") + "\n", faultMarks},
		{"JSON array", `{"msg":"slow","at":[` + list(`"0xADDR",`) + `""]}` + "\n", faultMarks},
		{"announced prose", "Call stack:\n" + p.write("12:00:01 ERROR it was in 0xADDR", p.callers...), callerMarks},
		{"outermost first", "Stack trace (most recent call last):\n" + p.write(`Object "probe", at 0xADDR, in`, lessOne(outermostFirst)...), "main serve parse store"},
		{"ip and sp", p.write("ip=0xADDR sp=7ffc50e3fac0", p.withFault()...), faultMarks},
		{"MIPS kernel", fmt.Sprintf("epc = %08x in probe[%x+%x]\nra  = %08x in probe[%[2]x+%[3]x]\n", p.fault, start, size, p.callers[0]), "store parse"},
		{"RISC-V kernel", fmt.Sprintf("probe[7]: unhandled signal 11 code 0x1 at 0x0000000000000008 in probe[%x+%x]\nCPU: 1 PID: 7 Comm: probe Not tainted\n"+
			"epc : %016x ra : %016x sp : 0000003faae67fc0\n", start, size, p.fault, p.callers[0]), "store parse"},
		{"ARM kernel", fmt.Sprintf("CPU: 0 PID: 7 Comm: probe Not tainted\nPC is at %#x\nLR is at %#x\n", p.fault, p.callers[0]), "store parse"},
		{"registers", fmt.Sprintf("R12 = 0x00000000\nLR  = %#x\nPC  = %#x\nPSR = 0x01000000\n", p.callers[0], p.fault), "parse store"},
	}
}

func TestOtherLayouts(t *testing.T) {
	for _, flag := range []string{"-pie", "-no-pie"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			p := runProbe(t, flag)
			rebuilt := testbed.GCC.Build(t, probeSource, "-g", flag, "-fstack-protector-all")
			// Where the log points, there is nothing.
			kept := filepath.Join(t.TempDir(), "probe")
			testbed.Output(t, "mv", p.path, kept)
			for _, s := range otherLayouts(p) {
				t.Run(s.name, func(t *testing.T) {
					check(t, s.log, probeSource, s.marks, "-e", kept)
					if s.name != "one function" {
						check(t, s.log, probeSource, "", "-e", rebuilt)
					}
				})
			}
		})
	}
}

func TestModulesComeFromTheLog(t *testing.T) {
	t.Parallel()
	p := runProbe(t)
	check(t, p.write("C  [probe+0xRVA]", p.withFault()...)+strings.Repeat("more of the report\n", 900)+p.maps, probeSource, faultMarks)
	check(t, p.write("module PATH  base 0xBASE", p.fault)+p.write("#{N} 0xADDR", p.withFault()...), probeSource, faultMarks)
}

func TestALibraryUnderATemporaryName(t *testing.T) {
	t.Parallel()
	p := runProbe(t)
	library := testbed.Write(t, filepath.Join(t.TempDir(), "libprobe.so"), testbed.Read(t, p.path))
	check(t, p.write("C  [libprobe8412093765123.so+0xRVA]", p.withFault()...), probeSource, faultMarks, "--symbols", filepath.Dir(library))
	check(t, p.write("C  [jna1234.tmp+0xRVA]", p.withFault()...), probeSource, faultMarks, "-e", library)
	check(t, p.write("C  [libother.so+0xRVA]", p.fault), probeSource, "", "-e", library)
}

func TestANameOrAnIDRefutesABuild(t *testing.T) {
	t.Parallel()
	p := runProbe(t, "-Wl,--build-id=0x9f3c1a2b")
	check(t, p.write("probe+0xOFF (BuildId: 9f3c1a2b)", p.callers[0]), probeSource, "parse", "-e", p.path)
	check(t, p.write("probe+0xOFF (BuildId: 9f3c1a2c)", p.callers[0]), probeSource, "", "-e", p.path)
	check(t, p.write("C  [probe+0xOFF]  serve+0xINTO", p.callers[0]), probeSource, "", "-e", p.path)
	check(t, p.write("#1 0x{ADDR16} serve (probe + 0xOFF)", p.callers[0]), probeSource, "", "-e", p.path)
}

// With more than 4 MB of code, an offset from the start of a program at 0x400000 is also an address in it.
func TestOffsetsInALargeFixedProgram(t *testing.T) {
	t.Parallel()
	p := runProbe(t, "-no-pie", `-DPADDING="5000000"`)
	for _, template := range []string{"probe+0xRVA", "probe+0xOFF", "C  [probe+0xRVA]", "{N}# 0xRVA in PATH"} {
		check(t, p.write(template, p.callers...), probeSource, callerMarks, "-e", p.path)
	}
	check(t, p.write("C  [probe+0xRVA]", p.fault), probeSource, "store", "-e", p.path)
	if frames := decode(t, p.write("crash in probe+0xRVA", p.fault), "-e", p.path).Frames; len(frames) > 0 && frames[0].Function == "padding" {
		t.Errorf("one offset gives %+v", frames)
	}
}

func TestAFaultDirectlyAfterACall(t *testing.T) {
	t.Parallel()
	const source = "testdata/after_call.c"
	program := testbed.GCC.Build(t, source, "-g", "-O2", "-no-pie")
	trace := testbed.Output(t, program)
	check(t, "Segmentation fault\n"+trace, source, "store main", "-e", program)
	// The first address may as well be that of a call to lookup which has not returned.
	frames := decode(t, trace, "-e", program).Frames
	if len(frames) != 2 || frames[0].Function != "store" || frames[0].Line != 0 || frames[1].Line != testbed.Line(t, source, "main") {
		t.Errorf("with no word of a fault, the frames are %+v", frames)
	}
}

// Below a library's frame, an address that follows no call is a signal's pc, or a sign of another build.
func TestAFrameBelowALibraryNeedsEvidence(t *testing.T) {
	t.Parallel()
	const library, callSize, layout = 0x7f21a4001235, 5, "#{N}  0xADDR in ???"
	p := runProbe(t, "-no-pie")
	check(t, p.write(layout, library, library+0x44, p.callers[0]-callSize), probeSource, "", "-e", p.path)
	check(t, p.write(layout, append([]uint64{library, library + 0x44}, p.stepped()...)...), probeSource, faultMarks, "-e", p.path)
	// Nor can it be a signal's pc if its caller does not lead there.
	check(t, p.write(layout, library, library+0xb, p.callers[1]-callSize, p.callers[0], p.callers[1], p.callers[2]), probeSource, "", "-e", p.path)
}

func TestSignedReturnAddresses(t *testing.T) {
	t.Parallel()
	source := testbed.Root("examples", "print-trace.c")
	program := testbed.AArch64.Build(t, source, "-g", "-no-pie")
	var log string
	for i, line := range slices.Collect(strings.Lines(testbed.AArch64.Command(t, program).Run(t).Stderr))[1:] {
		var address uint64
		if _, err := fmt.Sscanf(line[strings.LastIndex(line, "["):], "[%v]", &address); err != nil {
			t.Fatal(err)
		}
		log += fmt.Sprintf("#%d 0x%016x\n", i, address|uint64(i*37%127+1)<<48)
	}
	check(t, log, source, exampleMarks, "-e", program)
}

func TestDemangledNames(t *testing.T) {
	t.Parallel()
	const source = "testdata/overloads.cpp"
	program := testbed.GCC.Build(t, source, "-g", "-rdynamic")
	var mangled string
	for line := range strings.Lines(testbed.Output(t, program)) {
		_, inside, _ := strings.Cut(line, "(")
		inside, _, _ = strings.Cut(inside, ")")
		mangled += "  " + inside + "\n"
	}
	demangled := testbed.Command{Args: []string{"c++filt"}, Stdin: mangled}.Output(t)
	for _, log := range []string{mangled, demangled} {
		check(t, log, source, "inner outer main", "-e", program)
	}
}

func TestProducersThatStepBack(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "valgrind", "gfortran")
	const source = "testdata/misuse.c"
	strip := func(program string) string {
		stripped := filepath.Join(t.TempDir(), filepath.Base(program))
		testbed.Output(t, "strip", program, "-o", stripped)
		return stripped
	}
	program := testbed.GCC.Build(t, source, "-g")
	log := testbed.Command{Args: []string{"valgrind", "-q", strip(program), "use-after-free"}}.Run(t).Stderr
	check(t, log, source, "store main free malloc", "-e", program)

	fortran := testbed.Write(t, filepath.Join(t.TempDir(), "main.f90"),
		"subroutine store()\n integer, pointer :: p => null()\n p = 1 ! @store\nend\nprogram main\n call store() ! @main\n print *, 1\nend\n")
	program = strings.TrimSuffix(fortran, ".f90")
	testbed.Output(t, "gfortran", "-g", fortran, "-o", program)
	result := decode(t, testbed.Command{Args: []string{strip(program)}, Dir: t.TempDir()}.Run(t).Stderr, "-e", program)
	if lines := result.linesIn(fortran); len(lines) < 2 || !slices.Equal(lines[:2], []int{3, 6}) {
		t.Errorf("the lines are %v, and the warnings %q", lines, result.Warnings)
	}
}

func TestWhyNothingIsNamed(t *testing.T) {
	t.Parallel()
	p := runProbe(t)
	other := testbed.GCC.Build(t, "testdata/misuse.c", "-g")
	trace := "Backtrace:\n" + p.write("  at 0xADDR", p.callers...)
	for _, c := range []struct{ log, program, want string }{
		{"the buffer at 0x55d0c4a011bd was freed\n", p.path, "no stack trace was found"},
		{trace, other, "line 2 may start a stack trace, but " + other + " does not fit"},
		{trace, "", "line 2 may start a stack trace, but it does not name its program"},
	} {
		if result := decode(t, c.log, slices.DeleteFunc([]string{"-e" + c.program}, func(arg string) bool { return arg == "-e" })...); !result.warns(c.want) {
			t.Errorf("the warnings are %q, want %q", result.Warnings, c.want)
		}
	}
}
