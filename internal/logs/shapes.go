package logs

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/logs/facts"
)

// shape is one producer's way of printing a frame. Knowing it adds what the facts alone do not say.
type shape struct {
	name string
	// apply reports whether a mention has the shape, and if so completes it.
	apply func(m *mention, b *block) bool
	// patience, if more than the usual, is how many other lines may come before a later one that bears on the trace.
	patience int
}

// shapes are tried in order.
var shapes = []shape{
	{"runtime", asRuntime, 0},
	{"android", asAndroid, 0},
	{"sanitizer", asSanitizer, 0},
	{"report", asReport, 400},
	{"jvm", asJVM, 5000},
	{"kernel", asKernel, 40},
	{"gdb", asGDB, 0},
	{"glog", asGlog, 0},
	{"boost", asBoost, 0},
	{"rust", asRust, 8},
	{"execinfo", asExecinfo, 0},
	{"glibc", asGlibc, 6},
	{"", asBareAddress, 0},
}

// recognize returns the shape that it has applied to a mention, or the zero one.
func recognize(m *mention, b *block) shape {
	if i := slices.IndexFunc(shapes, func(s shape) bool { return s.apply(m, b) }); i >= 0 {
		return shapes[i]
	}
	return shape{}
}

// followsMark reports whether a mention comes right after its "#3".
func (m *mention) followsMark() bool {
	before, digits := facts.Trailing(strings.TrimRight(m.Before, " \t"), facts.IsDigit)
	return digits != "" && m.Number != facts.Unnumbered && strings.HasSuffix(before, "#")
}

func (m *mention) endsLine() bool { return strings.TrimSpace(m.After) == "" }

// asDebuggers completes a frame of the kind of trace in which the first and any interrupted one are exact.
func (m *mention) asDebuggers(b *block) {
	m.standing, m.role, m.certain = sure, returned, true
	if m.Number == 0 || m.Number == b.interrupted {
		m.role = exact
	}
	if m.Number != b.interrupted-1 {
		b.interrupted = 0
	}
}

// #01 pc 000311b8  /data/libfoo.so (parse+28) (BuildId: 9f3c)
func asAndroid(m *mention, _ *block) bool {
	if m.Register != cpus.ProgramCounter || !strings.HasSuffix(strings.TrimRight(m.Before, " "), " pc") || !strings.Contains(m.Before, "#") || m.Number == facts.Unnumbered {
		return false
	}
	m.standing, m.role, m.Register = sure, stepped, cpus.NoRegister
	if m.foreign = strings.HasPrefix(strings.TrimSpace(m.After), "<"); !m.foreign {
		m.Offset, m.Address, m.origin, m.ModuleGuessed = m.Address, facts.Maybe{}, fromZero, false
	}
	if _, library, ok := strings.Cut(m.Module, ".apk!"); ok {
		m.Module = library
	}
	if m.Number == 0 {
		m.role = exact
	}
	return true
}

// The sanitizers step back. LLVM's handler does not, and pads its addresses. So does systemd, which starts at the pc.
//
//	#1 0x55d0c4a011bc in parse (/srv/app+0x11bc) (BuildId: 9f3c)
//	#1 <null> <null> (app+0x11bc)
//	#1  0x000055d0c4a011bd parse (app + 0x11bd)
func asSanitizer(m *mention, _ *block) bool {
	text := m.After
	if !m.Address.Known {
		text = ""
	}
	isEnclosed := facts.ContainsAny(text, "+0x", "+ 0x") && strings.Contains(text, "(") && m.followsMark() || !m.Address.Known && strings.HasSuffix(m.Before, "> ") && strings.Contains(m.Before, "#")
	if !isEnclosed || !m.Offset.Known && !m.NameOrModule || m.Number == facts.Unnumbered || strings.Contains(text, "[0x") {
		return m.followsMark() && m.Address.Known && m.ModuleGuessed && asSystemd(m)
	}
	if m.standing = sure; !m.Offset.Known {
		m.takeNameForModule()
	}
	if asSystemd(m) || m.Digits == 16 {
		return true
	}
	if m.role, m.origin = stepped, fromZero; m.Number == 0 {
		m.role = exact
	}
	return true
}

func asSystemd(m *mention) bool {
	if !strings.Contains(m.After, " + 0x") && !strings.Contains(m.After, " n/a (") {
		return false
	}
	if m.Number == 0 {
		m.role = exact
	}
	return true
}

// Our own report of a stripped program, whose modules come last: #3  ??  app+0x1a2c
func asReport(m *mention, b *block) bool {
	isOffset := m.Offset.Known || m.NameOrModule && m.FromName.Known
	if m.Address.Known || !isOffset || !strings.HasSuffix(m.Before, "  ") || !m.endsLine() && !strings.HasPrefix(m.After, "  ") || m.followsMark() {
		return false
	}
	if m.Number = facts.FrameNumber(m.Before); m.Number == facts.Unnumbered {
		return false
	}
	if m.asDebuggers(b); !m.Offset.Known {
		m.takeNameForModule()
	}
	m.Name, m.Lead, m.origin = "", "", fromZero
	return true
}

// The JVM starts at the pc, and has its memory map far below: C  [libfoo.so+0x11bd]  parse+0x1d
func asJVM(m *mention, b *block) bool {
	if m.Address.Known || !strings.HasSuffix(m.Before, "C  ") && !strings.HasSuffix(m.Before, "V  ") || !m.Offset.Known && !m.NameOrModule {
		return false
	}
	if m.standing = sure; !m.Offset.Known {
		m.takeNameForModule()
	}
	m.role, m.origin, m.Number = returned, fromStart, facts.Unnumbered
	if heading := b.heading(); b.open[style{shape: "jvm"}] == nil || facts.ContainsAny(heading, "Native frames:", "Problematic frame:") {
		m.role, m.Number = unsure, 0
		// An excerpt may start anywhere, and the report of a failed assertion does in the VM's code that writes it.
		if strings.HasSuffix(m.Before, "C  ") && strings.Contains(heading, "Native frames:") || strings.Contains(heading, "Problematic frame:") {
			m.role = exact
		}
	}
	return true
}

// #1  0x00005555555551a7 in ?? () from /srv/libfoo.so
func asGDB(m *mention, b *block) bool {
	if !m.followsMark() || !strings.HasPrefix(m.After, " in ") || !strings.Contains(m.After, " (") || strings.Contains(m.After, ") in ") || m.Offset.Known || m.Digits%8 != 0 {
		return false
	}
	m.asDebuggers(b)
	return true
}

// glog and Abseil. Prose has the same shape, as in "buffer @ 0x55d0 freed", but is not padded.
//
//	PC: @     0x55d0c4a01160  (unknown)  store()
//	    @     0x55d0c4a011bd         64  parse()
func asGlog(m *mention, _ *block) bool {
	before, ok := strings.CutSuffix(strings.TrimRight(m.Before, " "), "@")
	if !ok || !m.Address.Known || m.InList || m.Module != "" && m.Number != facts.Unnumbered || before != "" && facts.IsWord(before[len(before)-1]) {
		return false
	}
	if m.Number = facts.Unnumbered; m.role == unsure && !m.HasSource {
		m.role = returned
	}
	if strings.HasPrefix(m.Before[len(before):], "@  ") {
		m.standing = sure
	} else if m.Name != "" {
		m.standing = likely
	}
	if strings.HasSuffix(before, "PC: ") {
		m.Number, m.role = 0, exact
	}
	return true
}

// Newer releases of Boost.Stacktrace print an offset in place of the address: 1# 0x000055D0C4A011BD in ./app
func asBoost(m *mention, _ *block) bool {
	if m.Number == facts.Unnumbered || !strings.HasSuffix(m.Before, "# ") || !m.Address.Known || !m.endsLine() && !strings.HasPrefix(m.After, " in ") {
		return false
	}
	m.standing, m.role, m.origin = sure, returned, fromStart
	if m.NameOrModule {
		m.takeNameForModule()
	}
	return true
}

// 3:     0x55b1577e436f - <unknown>
func asRust(m *mention, _ *block) bool {
	if m.Number == facts.Unnumbered || !m.Address.Known || !strings.HasPrefix(m.After, " - ") || strings.HasPrefix(m.After, " - 0x") {
		return false
	}
	if m.role = returned; strings.HasPrefix(m.After, " - <unknown>") {
		m.standing = sure
	}
	return true
}

// libexecinfo's name is that of the nearest export, however far away: 0x55d0c4a011bd <parse+0x1d> at ./app
func asExecinfo(m *mention, _ *block) bool {
	if !m.Address.Known || !strings.HasPrefix(m.After, " <") || !strings.Contains(m.After, "> at ") || m.HasSource {
		return false
	}
	_, path, _ := strings.Cut(m.After, "> at ")
	m.Frame = facts.Frame{Number: facts.Unnumbered, Address: m.Address, Module: strings.TrimSpace(path)}
	m.standing, m.role = sure, returned
	return true
}

// backtrace_symbols and the many handlers that copy it:
//
//	./app(parse+0x1d) [0x55d0c4a011bd]
//	./app() [0x4011bd]
//	1 [0xb807a400]
func asGlibc(m *mention, _ *block) bool {
	head, ok := strings.CutSuffix(m.Before, "[")
	if !ok || !m.Address.Known || !strings.HasPrefix(m.After, "]") || m.Register != cpus.NoRegister {
		return false
	}
	if m.role == unsure {
		m.role = returned
	}
	m.origin, m.NameOrModule = fromZero, m.NameOrModule && !m.FromName.Known
	// Other lines put a pointer in brackets after a path, but few put it right after.
	isClose := !strings.HasSuffix(head, " ") || strings.HasSuffix(head, ") ") || strings.HasPrefix(m.Module, "./") || isLoadable(m.Module)
	switch {
	case m.Offset.Known || m.FromName.Known || facts.IsPath(m.Module) && isClose:
		m.standing = sure
	case m.After == "]" && !facts.HasLetters(head):
		m.standing = alone
	case m.Module != "":
		m.ModuleGuessed = true
	}
	return true
}

// A line that is only an address, as the simplest handlers and firmware print them: [2] 0x080001a4
func asBareAddress(m *mention, _ *block) bool {
	switch {
	case !m.Address.Known || m.InList || m.Digits < 3:
	case m.followsMark() && (m.endsLine() || strings.HasPrefix(m.After, " in ??") || strings.HasPrefix(m.After, " <unknown>")):
		m.standing = sure
	case m.endsLine() && strings.Trim(m.Before, "0123456789 \t>[]():.") == "" && m.Prefixed:
		m.standing = alone
	}
	return false
}
