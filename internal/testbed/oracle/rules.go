package oracle

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/arm"
	"github.com/backtrail/backtrail/internal/format/cfi"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/format/ehabi"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/testbed"
)

// Score counts how rules from instructions compare with a table's.
type Score struct {
	// Same rules agree on the CFA, the return address and every preserved register;
	// Partial ones on the first two only.
	Same, Partial, Missing, Wrong int
	// Faults describes each place that is not the same.
	Faults []string
}

// Total returns the number of places.
func (s Score) Total() int { return s.Same + s.Partial + s.Missing + s.Wrong }

// Percent returns a count as a share of the places.
func (s Score) Percent(count int) float64 { return 100 * float64(count) / float64(max(s.Total(), 1)) }

func (s Score) String() string {
	return fmt.Sprintf("%.2f%% of %d the same; %d differ in a saved register, %d missing, %d wrong",
		s.Percent(s.Same), s.Total(), s.Partial, s.Missing, s.Wrong)
}

// Subject is a real binary, whose tables are the truth and are hidden from the code under test.
type Subject struct {
	Listing []Instruction
	// Named keeps its symbols, and Stripped does not.
	Named, Stripped *module.Image
	truth           rule.Table
	data            []byte
}

// Open prepares a binary. The truth is its .debug_frame, .eh_frame or .ARM.exidx.
func Open(t testing.TB, tc testbed.Toolchain, path string) *Subject {
	t.Helper()
	data := testbed.Read(t, path)
	file, err := elf.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	s := &Subject{Listing: Listing(t, tc, path), truth: cfi.DebugFrame(file), data: data}
	if exidx := ehabi.FromELF(file); s.truth == nil && exidx != nil {
		s.truth = exidx
	} else if s.truth == nil {
		s.truth = cfi.EHFrame(file)
	}
	s.Named, s.Stripped = Load(t, Hide(t, data, false)), Load(t, Hide(t, data, true))
	return s
}

// AtCalls scores the rules at every call site that the truth covers.
func (s *Subject) AtCalls(image *module.Image) Score { return s.atCalls(image.Code().Rule) }

// OfTables scores .ARM.exidx instead.
func (s *Subject) OfTables(t testing.TB) Score {
	t.Helper()
	image := Load(t, hide(t, s.data, `^\.debug_`, false))
	return s.atCalls(func(pc cpu.PC) (rule.Rule, bool) { return image.Rule(pc.Lookup()) })
}

// ruleSource is what is under test.
type ruleSource func(pc cpu.PC) (rule.Rule, bool)

func (s *Subject) atCalls(source ruleSource) Score {
	var score Score
	for _, in := range s.Listing {
		if isTrueCall(in) && in.Function != "_start" {
			s.compare(&score, source, in, cpu.Return(in.End()))
		}
	}
	return score
}

// isTrueCall leaves out the calls that only get the pc, save registers, jump far or pick a switch's case.
func isTrueCall(in Instruction) bool {
	helps := strings.Contains(in.Text, "__gnu_thumb1_case") || strings.Contains(in.Text, "get_pc_thunk") || strings.Contains(in.Text, "__riscv_save")
	return in.Call && !helps && !bytes.Equal(in.Bytes, []byte{0xe8, 0, 0, 0, 0}) && !isFarJump(in)
}

func isFarJump(in Instruction) bool {
	return in.Mode == cpu.Compact && strings.Contains(in.Text, "<"+in.Function+"+")
}

// Everywhere scores the rules at every step'th instruction. It leaves out padding,
// the PLT and _start, realigned frames, which have several right rules, and ARM's epilogues, where GCC's tables lag behind.
func (s *Subject) Everywhere(image *module.Image, step int) Score {
	var score Score
	padding := regexp.MustCompile(`nop|xchg +%ax,%ax|0x0\(%e[sd]i|int3`)
	releases := regexp.MustCompile(`^(v?pop|(add|mov)\S*\tsp)`)
	for i := 1; i < len(s.Listing); i += step {
		in := s.Listing[i]
		lags := image.Arch == arm.Arch && slices.ContainsFunc(s.Listing[max(i-5, 0):i], func(before Instruction) bool {
			return before.Function == in.Function && releases.MatchString(before.Text)
		})
		if !lags && !padding.MatchString(in.Text) && !strings.Contains(in.Function, "plt") && in.Function != "_start" {
			s.compare(&score, image.Code().Rule, in, cpu.Exact(in.Address))
		}
	}
	return score
}

func (s *Subject) compare(score *Score, source ruleSource, in Instruction, pc cpu.PC) {
	want, ok := s.truth.Rule(pc.Lookup())
	if !ok || want.Signal || want.CFA.Expression != nil && !pc.IsReturn() {
		return
	}
	// Clang lets an ARM function that never returns lose its return address.
	if _, saved := want.Find(want.ReturnAddress); !saved && pc.IsReturn() {
		return
	}
	pc = pc.In(in.Mode)
	got, ok := source(pc)
	count, verdict := &score.Missing, "missing"
	if ok {
		theirs, ours := s.unwind(&want, noOffsets), s.unwind(&got, noOffsets)
		if theirs != ours {
			offsets := func(r cpu.Register) (int64, bool) { return s.Named.Code().CFAOffset(pc, r) }
			theirs, ours = s.unwind(&want, offsets), s.unwind(&got, offsets)
		}
		switch {
		case theirs.cfa != ours.cfa || theirs.pc != ours.pc && (pc.IsReturn() || s.Named.Arch.CallPushes()):
			count, verdict = &score.Wrong, "wrong"
		case theirs != ours && pc.IsReturn():
			count, verdict = &score.Partial, "partial"
		default:
			// Between calls a register may be both saved and still in place.
			score.Same++
			return
		}
	}
	*count++
	score.Faults = append(score.Faults, fmt.Sprintf("%s at %#x in %s (%s): got %s, want %s", verdict, in.Address, in.Function, in.Text, describe(got), describe(want)))
}

func describe(r rule.Rule) string {
	text := fmt.Sprintf("r%d%+d", r.CFA.Register, r.CFA.Offset)
	if r.CFA.Expression != nil {
		text = fmt.Sprintf("%x", r.CFA.Expression)
	}
	for _, saved := range r.Saved {
		text += fmt.Sprintf(" %d%c%d%x", saved.Register, "?=@+r*e"[saved.How], saved.Offset+int64(saved.From), saved.Expression)
	}
	return text
}

// caller is what a rule gives on an imaginary stack. Its zero value is a thread's root.
type caller struct {
	cfa, pc   uint64
	registers [cpu.MaxRegisters]uint64
}

func noOffsets(cpu.Register) (int64, bool) { return 0, false }

// unwind applies a rule to a stack whose every word differs. Two rules may count
// from different registers, so those whose distance from the CFA is known lie at that distance.
func (s *Subject) unwind(r *rule.Rule, offsetOf func(cpu.Register) (int64, bool)) (c caller) {
	const cfa = 0x70000000
	arch := s.Named.Arch
	register := func(r rule.Register) uint64 {
		if offset, ok := offsetOf(r); ok {
			return uint64(cfa - offset)
		}
		return uint64(r+1) << 24
	}
	memory := func(address uint64) uint64 { return uint64(uint32(address*0x9e3779b1) >> 1) }
	context := &dwarfexpr.Context{
		PointerSize: arch.PointerSize,
		Register:    func(r rule.Register) (uint64, bool) { return register(r), true },
		Memory:      func(address uint64, _ int) (uint64, bool) { return memory(address), true },
	}
	if r.CFA.Expression != nil {
		c.cfa, _ = dwarfexpr.Value(r.CFA.Expression, context)
	} else {
		c.cfa = register(r.CFA.Register)
		c.cfa += uint64(r.CFA.Offset)
	}
	restore := func(number rule.Register) (v uint64) {
		saved, listed := r.Find(number)
		switch {
		case !listed || saved.How == rule.Unchanged:
			v = register(number)
		case saved.How == rule.AtOffset:
			v = memory(c.cfa + uint64(saved.Offset))
		case saved.How == rule.InRegister:
			v = register(saved.From)
		case saved.How == rule.AtExpression:
			v, _ = dwarfexpr.Value(saved.Expression, context, c.cfa)
			v = memory(v)
		}
		return v
	}
	if c.pc = restore(r.ReturnAddress); c.pc == 0 {
		return caller{}
	}
	for number := range cpu.None {
		if arch.Preserved.Has(number) {
			c.registers[number] = restore(number)
		}
	}
	return c
}
