package value

import (
	"testing"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/arm"
	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

func TestLocations(t *testing.T) {
	const held, lost, opTLS = 3, 4, 0x9b
	type expr = dwarfexpr.Expr
	short := integer(2)
	pair := structOf("pair", 4, field("a", short, 0), field("b", short, 2))
	for _, arch := range bothOrders {
		f := frameOver(arch, numbers(arch, 2, 5, 6, 7))
		f.State.CFA, f.damage = dataAt+2, []stretch{{dataAt + 4, dataAt + 6}}
		f.State.Registers.Put(held, 0x7777_0102)
		for _, c := range []struct {
			kind     *debuginfo.Type
			location expr
			want     string
		}{
			{short, nil, string(OptimizedOut)},
			{short, expr{}.CFA(), "6"},
			{short, expr{}.CFA().Add(2), string(Overwritten)},
			{short, expr{}.CFA().Add(4), string(Unreadable)},
			{short, expr{}.Reg(held), "258"},
			{short, expr{}.Reg(lost), string(OptimizedOut)},
			{short, expr{}.Const(-2).StackValue(), "-2"},
			{short, expr{}.Literal(numbers(arch, 2, 9, 10)), "9"},
			{short, expr{}.Const(8).Then(expr{opTLS}), string(ThreadLocal)},
			{pair, expr{}.Reg(held).Piece(2).CFA().Add(-2).Piece(2), "{a = 258, b = 5}"},
			{pair, expr{}.Piece(2).Const(3).StackValue().Piece(2), "{a = <optimized out>, b = 3}"},
		} {
			if got := f.Variable(&debuginfo.Variable{Type: c.kind, Location: c.location}).Text(); got != c.want {
				t.Errorf("on %s, % x gives %s, want %s", arch.Name, c.location, got, c.want)
			}
		}
	}
}

func TestAScratchRegisterIsTrustedOnlyIfTheCompilerTracksIt(t *testing.T) {
	frames := []unwind.Frame{{State: &unwind.State{CFA: 0x2000}}, {PC: cpu.Return(1), SP: 0x2000, State: &unwind.State{}}}
	frames[0].State.Registers.Put(2, 1)
	frames[0].State.Registers.Put(3, 2)
	caller := NewProcess(&snapshot.Snapshot{Arch: arm.Arch}).Stack(&unwind.Stack{Frames: frames}).Frame(1, debuginfo.Arguments)
	for _, tracks := range []bool{false, true} {
		caller.Scope = &debuginfo.Scope{TracksClobbers: tracks}
		if pair, ok := (machine{caller}).WideRegister(2); ok != tracks || ok && pair != 2<<32|1 {
			t.Errorf("tracked: %v; r2 and r3 are %#x, %v", tracks, pair, ok)
		}
	}
}
