package decode

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/backtrail/backtrail/internal/testbed"
)

const (
	callerMarks = "parse serve main"
	faultMarks  = "store " + callerMarks
)

// sample is a trace, and the marks of its frames.
type sample struct{ name, log, marks string }

// namedSamples say where their program is.
func namedSamples(p probe) []sample {
	start, size, fileOffset := p.codeMapping()
	kernel := fmt.Sprintf("[ 802.479997] probe[41]: segfault at 0 ip %016x sp 00007ffc50e3fac0 error 6 in probe", p.fault)
	return []sample{
		{"glibc symbol", p.write("PATH(FUNC+0xINTO) [0xADDR]", p.callers...), callerMarks},
		{"glibc offset", p.write("PATH(+0xOFF)[0xADDR]", p.callers...), callerMarks},
		{"glibc bare", p.write("PATH() [0xADDR]", p.callers...), callerMarks},
		{"glibc old", p.write("PATH[0xADDR]", p.callers...), callerMarks},
		{"glibc numbered", p.write("{N} PATH [0xADDR]", p.callers...), callerMarks},
		{"glibc with the fault in place of the trampoline", p.write("[bt] #{N} PATH(+0xOFF) [0xADDR]", append([]uint64{p.fault}, p.withFault()...)...), "store " + faultMarks},
		{"glibc with another machine's libc", p.write("PATH(+0xOFF)[0xADDR]", p.handler) +
			fmt.Sprintf("/nowhere/libc.so.6(+0x3c050)[%#x]\n", p.trampoline) + p.write("PATH(+0xOFF)[0xADDR]", p.withFault()...), "handler " + faultMarks},
		{"glibc abort", "======= Backtrace: =========\n" + p.write("[0xADDR]", p.callers[0]) + "======= Memory map: ========\n" + p.maps, "parse"},
		{"redis", p.write("PATH *:6379(FUNC+0xINTO)[0xADDR]", p.callers...), callerMarks},
		{"postgres", p.write("probe: ann shop [local] SELECT(+0xOFF) [0xADDR]", p.callers...), callerMarks},
		{"sanitizer", p.write("    #{N} 0xADDR  (PATH+0xOFF)", p.stepped()...), faultMarks},
		{"sanitizer with names", p.write("    #{N} 0xADDR in FUNC (PATH+0xOFF)", p.stepped()...), faultMarks},
		{"thread sanitizer", p.write("    #{N} <null> <null> (probe+0xOFF)", p.stepped()...), faultMarks},
		{"older kernel", fmt.Sprintf("%s[%x+%x]\n", kernel, start, size), "store"},
		{"newer kernel", fmt.Sprintf("%s[%x,%x+%x] likely on CPU 1 (core 1, socket 0)\n", kernel, p.fault-start+fileOffset, start, size), "store"},
		{"kernel trap", fmt.Sprintf("traps: probe[41] general protection fault ip:%x sp:7ffc50e3fac0 error:0 in probe[%x+%x]\n", p.fault, start, size), "store"},
		{"android", p.write("F DEBUG   :       #0{N} pc {OFF16}  /data/probe (FUNC+DEC)", p.stepped()...), faultMarks},
		{"libexecinfo", p.write("0xADDR <???> at PATH", p.callers...), callerMarks},
		{"boost", p.write(" {N}# 0xADDR in PATH", p.callers...), callerMarks},
		{"newer boost", p.write(" {N}# 0x{OFF16} in PATH", p.callers...), callerMarks},
		{"runtime", p.write("#0 0xADDR PATH+0xOFF exact", p.fault) + p.write("#1{N} 0xADDR PATH+0xOFF", p.callers...), faultMarks},
		{"report", p.write("#{N}  ??  probe+0xOFF", p.withFault()...), faultMarks},
		{"offsets", p.write("{N}  probe + 0xOFF", p.callers...), callerMarks},
	}
}

// unnamedSamples need -e.
func unnamedSamples(p probe) []sample {
	return []sample{
		{"bare", p.write("{N} [0xADDR]", p.callers...), callerMarks},
		{"glog", p.write("    @     0xADDR (unknown)", append([]uint64{p.handler, p.trampoline}, p.withFault()...)...), "handler " + faultMarks},
		{"abseil", p.write("PC: @     0xADDR  (unknown)  (unknown)", p.fault) + p.write("    @     0xADDR         64  (unknown)", p.callers...), faultMarks},
		{"one named line", p.write("    @ 0xADDR  64  FUNC", p.callers[0]), "parse"},
		{"rust", p.write("   {N}:     0xADDR - <unknown>", p.callers...), callerMarks},
		{"gdb", p.write("#{N}  0xADDR in ?? ()", p.withFault()...), faultMarks},
	}
}

func TestShapes(t *testing.T) {
	for _, flag := range []string{"-pie", "-no-pie"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			p := runProbe(t, flag)
			for _, s := range namedSamples(p) {
				t.Run(s.name, func(t *testing.T) { check(t, s.log, probeSource, s.marks, "--symbols", filepath.Dir(p.path)) })
			}
			renamed := testbed.Write(t, filepath.Join(t.TempDir(), "unstripped-build"), testbed.Read(t, p.path))
			testbed.Output(t, "strip", p.path)
			for _, s := range slices.Concat(namedSamples(p), unnamedSamples(p)) {
				t.Run(s.name+" with -e", func(t *testing.T) { check(t, s.log, probeSource, s.marks, "-e", renamed) })
			}
		})
	}
}

func TestBareAddresses(t *testing.T) {
	t.Parallel()
	p := runProbe(t)
	check(t, p.write("  [{N}] 0xADDR", p.callers...), probeSource, callerMarks, "-e", p.path)
	check(t, p.write("0xADDR", p.callers[0]+1, p.callers[1]+1, p.callers[2]+1), probeSource, "", "-e", p.path)
}

func TestESP(t *testing.T) {
	t.Parallel()
	p := runProbe(t, "-no-pie")
	log := fmt.Sprintf("PC      : 0x%08x  PS      : 0x00060233\n\nBacktrace:0x%08x:0x3ffcee700x%08x:0x3ffceea0 0x%08x:0x3ffceed0 |<-CORRUPTED\n\n",
		p.fault, p.fault-3, p.callers[0]-3, p.callers[1]-3)
	hash := sha256.Sum256(testbed.Read(t, p.path))
	check(t, fmt.Sprintf("%sELF file SHA256: %x\n", log, hash[:8]), probeSource, "store parse serve", "-e", p.path)
	check(t, log+"ELF file SHA256: 0000000000000000\n", probeSource, "store parse serve", "-e", p.path)
	if result := check(t, log+"ELF file SHA256: b8b886e3804b1cdc\n", probeSource, "", "-e", p.path); !result.warns("SHA-256") {
		t.Errorf("the warnings are %q", result.Warnings)
	}
}

func TestKernelCodeRefutesABinary(t *testing.T) {
	t.Parallel()
	p := runProbe(t)
	start, size, _ := p.codeMapping()
	log := fmt.Sprintf("probe[41]: segfault at 0 ip %016x sp 00007ffc50e3fac0 error 6 in probe[%x+%x]\nCode: ff ff ", p.fault, start, size)
	check(t, log+"<c7> 04 25 00 00 00 00 01\n", probeSource, "store", "-e", p.path)
	check(t, log+"<48> 8b 45 f8 c7 00 01 00\n", probeSource, "", "-e", p.path)
}

func TestAnotherProgramsFaultIsNotNamed(t *testing.T) {
	t.Parallel()
	p := runProbe(t)
	start, size, _ := p.codeMapping()
	line := fmt.Sprintf("NAME[41]: segfault at 0 ip %016x sp 00007ffc50e3fac0 error 6 in NAME[%x+%x]\n", p.fault, start, size)
	check(t, strings.ReplaceAll(line, "NAME", "other")+strings.ReplaceAll(line, "NAME", "probe"), probeSource, "store", "-e", p.path)
}

func prefixed(prefix string) func(string) string {
	return func(log string) string {
		return prefix + strings.ReplaceAll(strings.TrimSuffix(log, "\n"), "\n", "\n"+prefix) + "\n"
	}
}

func quoted(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

func asUTF16(order binary.ByteOrder) func(string) string {
	return func(log string) string {
		encoded, _ := binary.Append(nil, order, utf16.Encode([]rune("\ufeff"+strings.ReplaceAll(log, "\n", "\r\n"))))
		return string(encoded)
	}
}

func replacing(pattern string, with func(string) string) func(string) string {
	return func(log string) string { return regexp.MustCompile(pattern).ReplaceAllStringFunc(log, with) }
}

var manglings = map[string]func(string) string{
	"syslog":        prefixed("Dec 31 19:12:02 web-1 runner[4182]: "),
	"journald":      prefixed("2026-12-31T19:12:02+0100 web-1 sh[77]: "),
	"logcat":        prefixed("12-31 19:12:02.602  4182  4190 F libc    : "),
	"CI":            prefixed("2026-12-31T19:12:02.6027740Z #12 3.141 "),
	"compose":       prefixed("web_1  | "),
	"mail":          prefixed("> > "),
	"tight mail":    prefixed(">>"),
	"colour":        replacing(`0x[0-9a-f]+|#\d+`, func(s string) string { return "\x1b[1;31m" + s + "\x1b[0m\x1b[K" }),
	"CRLF":          replacing("\n", func(string) string { return "\r\n" }),
	"CR":            replacing("\n", func(string) string { return "\r" }),
	"blank lines":   replacing("\n", func(string) string { return "\n\n" }),
	"no last break": strings.TrimSpace,
	"BOM":           func(log string) string { return "\ufeff" + log },
	"UTF-16LE":      asUTF16(binary.LittleEndian),
	"UTF-16BE":      asUTF16(binary.BigEndian),
	"upper case":    replacing(`\b(0x[0-9a-f]+|[0-9a-f]{12,16})\b`, strings.ToUpper),
	"web page":      replacing("  ", func(string) string { return "\u00a0 " }),
	"JSON":          func(log string) string { return `{"level":"fatal","msg":` + quoted("crashed:\n"+log) + `,"pid":7}` },
	"JSON in JSON":  func(log string) string { return `{"log":` + quoted(`{"msg":`+quoted(log)+"}") + "}\n" },
	"JSON slashes":  func(log string) string { return strings.ReplaceAll(quoted(log), "/", `\/`) },
	"docker":        replacing(".*\n", func(line string) string { return `{"log":` + quoted(line) + `,"stream":"stderr"}` + "\n" }),
	"rsyslog":       func(log string) string { return "Dec 31 host sh: " + strings.ReplaceAll(log, "\n", "#012") },
}

// One log holds every shape, so this also covers several traces in a file.
func TestManglings(t *testing.T) {
	t.Parallel()
	p := runProbe(t)
	var log, marks string
	for _, s := range slices.Concat(namedSamples(p), unnamedSamples(p)) {
		log, marks = log+s.log+"restarting\nstarted\nlistening\n", marks+" "+s.marks
	}
	for name, mangle := range manglings {
		t.Run(name, func(t *testing.T) { check(t, mangle(log), probeSource, marks, "-e", p.path) })
	}
}

func TestOtherLinesAreUntouched(t *testing.T) {
	t.Parallel()
	p := runProbe(t)
	log := "\ufeffstart\r\n\x00\xff\xfe\x1b[31m\n" + strings.Repeat("x[0x10] ", 300_000) + "\n" +
		p.write("PATH(+0xOFF)[0xADDR]\r", p.callers...) + "[h264 @ 0x55d0c4a011bd] bad frame\nfreed [0x55d0c4a011bd]\nno break"
	command := testbed.Backtrail(t, "decode")
	command.Stdin = log
	result := command.Run(t)
	added := regexp.MustCompile(`(?m)^    => \w+  \S+probe.c:\d+\r\n`)
	if added.ReplaceAllString(result.Stdout, "") != log || len(added.FindAllString(result.Stdout, -1)) != 3 || result.Stderr != "" {
		t.Errorf("the output ends in %q, with the warnings %q", result.Stdout[len(result.Stdout)-600:], result.Stderr)
	}
	var lines []int
	for _, frame := range decode(t, log).Frames {
		lines = append(lines, frame.LogLine)
	}
	if !slices.Equal(lines, []int{4, 5, 6}) {
		t.Errorf("the frames are on the lines %v", lines)
	}
}

// Any shift of the code must be noticed, in every shape that has return addresses.
func TestRebuiltProgramGivesNoNames(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"-pie", "-no-pie"} {
		p := runProbe(t, flag)
		var log string
		for _, s := range slices.Concat(namedSamples(p), unnamedSamples(p)) {
			if strings.Count(s.marks, " ") > 1 {
				log += s.log + "restarting\nstarted\nlistening\n"
			}
		}
		for _, padding := range []int{1, 5, 10, 17, 40, 333} {
			rebuilt := testbed.GCC.Build(t, probeSource, "-g", flag, fmt.Sprintf(`-DPADDING="%d"`, padding))
			testbed.Write(t, p.path, testbed.Read(t, rebuilt))
			result := decode(t, log, "-e", p.path)
			for _, frame := range result.Frames {
				if frame.Function != "" {
					t.Errorf("%s, shifted by %d: %q is named %s", flag, padding, strings.Split(log, "\n")[frame.LogLine-1], frame.Function)
				}
			}
			if !result.warns("does not fit") {
				t.Errorf("the warnings are %q", result.Warnings)
			}
		}
	}
}
