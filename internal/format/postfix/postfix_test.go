package postfix

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/format/rule"
)

func at(register rule.Register, offset int64) rule.Saved {
	return rule.Saved{Register: register, How: rule.AtOffset, Offset: offset}
}

func lost(register rule.Register) rule.Saved { return rule.Saved{Register: register} }

func x86Rule(base rule.Register, offset int64, search bool, saved ...rule.Saved) rule.Rule {
	return rule.Rule{CFA: rule.CFA{Register: base, Offset: offset}, ReturnAddress: eip, Search: search, Saved: append(saved, at(eip, -4))}
}

const aligned = "$T1 .raSearch = $T0 $T1 4 - 16 @ = $ebp $T1 4 - ^ = $eip $T1 ^ = $esp $T1 4 + ="

var frameCases = []struct {
	name     string
	frame    Frame
	executed uint64
	want     rule.Rule
}{
	{"ebp frame", Frame{Prologue: 6, SavedRegisters: 4, Program: chained + " $23 $T0 12 - ^ ="}, 9, x86Rule(ebp, 8, false, at(ebp, -8), at(esi, -20))},
	{"its first instruction", Frame{Prologue: 6, SavedRegisters: 4, Program: chained}, 0, x86Rule(esp, 4, true)},
	{"its prologue", Frame{Prologue: 6, SavedRegisters: 4, Program: chained + " $23 $T0 12 - ^ ="}, 5, x86Rule(ebp, 8, false, lost(ebx), at(ebp, -8), lost(esi), lost(edi))},
	{"no frame pointer", Frame{Locals: 16, SavedRegisters: 4, Program: searching + "$ebx $T0 20 - ^ ="}, 9, x86Rule(esp, 24, true, at(ebx, -24))},
	{"aligned", Frame{Locals: 64, Prologue: 6, Program: aligned}, 9, x86Rule(ebp, 8, false, at(ebp, -8))},
	{"an older compiler", Frame{SavedRegisters: 8, Program: chained + " $L $T0 .cbSavedRegs - ="}, 9, x86Rule(ebp, 8, false, lost(ebx), at(ebp, -8), lost(esi), lost(edi))},
	{"FPO", Frame{Locals: 8}, 9, x86Rule(esp, 12, true)},
	{"FPO that reuses ebp", Frame{Locals: 8, SavedRegisters: 16, ReusesEBP: true}, 9, x86Rule(esp, 28, true, lost(ebx), at(ebp, -20), lost(esi), lost(edi))},
}

func TestFrames(t *testing.T) {
	for _, c := range frameCases {
		c.frame.Start, c.frame.Size = 0x1000, 32
		got, _ := NewFrames([]Frame{c.frame}).Rule(0x1000 + c.executed)
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.name, diff)
		}
	}
}

func TestInnermostRecordCounts(t *testing.T) {
	frames := NewFrames([]Frame{{Start: 4, Size: 8, Locals: 8, Program: searching}, {Start: 0, Size: 16, Program: searching}})
	for address, want := range map[uint64]int64{3: 4, 4: 12, 11: 12, 12: 4, 16: 0} {
		if r, _ := frames.Rule(address); r.CFA.Offset != want {
			t.Errorf("at %d the frame has %d bytes, want %d", address, r.CFA.Offset, want)
		}
	}
}

func TestVirtualFrameIsAligned(t *testing.T) {
	expression := NewFrames([]Frame{{Size: 32, Program: aligned}}).VirtualFrame(9)
	context := dwarfexpr.Context{PointerSize: 4, Register: func(r rule.Register) (uint64, bool) { return 0x12fc, r == ebp }}
	if got, err := dwarfexpr.Value(expression, &context); got != 0x12f0 || err != nil {
		t.Errorf("it is %#x (%v), want 0x12f0", got, err)
	}
}

func TestRefusesAProgramThatExplodes(t *testing.T) {
	program := "$esp $esp ^ =" + strings.Repeat(" $esp $esp $esp + =", 100) + " $eip $esp ="
	if r, ok := NewFrames([]Frame{{Size: 1, Program: program}}).Rule(0); ok {
		t.Errorf("it gives an expression of %d bytes", len(r.CFA.Expression))
	}
}

func FuzzProgram(f *testing.F) {
	for _, c := range frameCases {
		f.Add(c.frame.Program)
	}
	f.Fuzz(func(_ *testing.T, program string) {
		frames := NewFrames([]Frame{{Size: 1, Program: program}})
		frames.Rule(0)
		frames.VirtualFrame(0)
		CFI(map[string]string{".cfa": program, ".ra": program, "ebx": program}, x86Register, eip)
	})
}
