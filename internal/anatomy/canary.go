package anatomy

import (
	"bytes"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/system"
)

// canaryReach is how far into a function its canary is stored.
const canaryReach = 256

// guard returns the value that every canary has. C libraries take it from the
// kernel's random bytes, with one byte zeroed to stop string functions.
func (p *Process) guard() (uint64, bool) {
	size := p.snap.Arch.PointerSize
	random := slices.Clone(snapshot.Read(p.snap, p.Values.Environment.Random(), size))
	for _, m := range p.snap.Modules {
		switch {
		case len(random) < size:
			return 0, false
		case m.IsMusl() && size == 8:
			random[1] = 0
		case module.IsGlibc(m.Path):
			random[0] = 0
		default:
			continue
		}
		return p.snap.Arch.Order.Uint(random), true
	}
	return 0, false
}

// IsCanary reports whether a word is an intact canary, whichever of its first two bytes the C library has zeroed.
func (p *Process) IsCanary(word uint64) bool {
	arch := p.snap.Arch
	random := snapshot.Read(p.snap, p.Values.Environment.Random(), arch.PointerSize)
	return len(random) == arch.PointerSize && bytes.Equal(random[2:], arch.Order.AppendUint(nil, word, arch.PointerSize)[2:])
}

// findCanary finds where the current frame's prologue stored the stack protector's value.
func (f *frame) findCanary() (uint64, bool) {
	m := f.Module
	if m == nil || f.snap.System == system.Windows {
		return 0, false
	}
	start, end, ok := m.Image().Extent(f.Offset())
	if f.Scope.Entry != 0 && f.Scope.Entry != start {
		// The pc is in a part that was split off, as calls of __stack_chk_fail often are.
		start, end, ok = m.Image().Extent(f.Scope.Entry)
	}
	if !ok {
		return 0, false
	}
	if end = min(end, start+canaryReach); !f.Entry && f.Offset()-start < end-start {
		end = f.Offset()
	}
	code := f.of.decode(f.PC.Place().At(start+m.Bias), end+m.Bias)
	for i := range code {
		register, place, ok := code[i].Stores(f.snap.Arch)
		if !ok {
			continue
		}
		if address, ok := f.slotOf(place, code[i].Address); ok && f.storesGuard(code, i, register, address) {
			return address, true
		}
	}
	return 0, false
}

// storesGuard reports whether an instruction stores the canary from a register.
func (f *frame) storesGuard(code []cpu.Instruction, i int, register cpu.Register, slot uint64) bool {
	from := i - 1
	for from >= 0 && !code[from].Writes(register) {
		from--
	}
	if from < 0 {
		return false
	}
	if offset := f.snap.Convention().CanaryOffset; offset != 0 {
		load := code[from].First()
		return load.Action == cpu.Load && load.Partial && load.IsFixed() && load.Offset == offset
	}
	source, ok := code[from].Source(register)
	if !ok || !source.Loads || source.Displacement != 0 && f.snap.Arch.LiteralPools || source.Base == f.snap.Arch.SP {
		return false
	}
	if word, ok := f.snap.Pointer(slot); ok && f.of.IsCanary(word) {
		return true
	}
	// gcc clears the register at once. Other code may do the same, so the check must also have failed.
	return from == i-1 && i+1 < len(code) && code[i+1].Writes(register) && (f.Damaged(slot, 1) || f.failedCheck())
}

func (f *frame) failedCheck() bool {
	return f.Index > 0 && strings.HasPrefix(strings.TrimPrefix(f.of.stack.Frames[f.Index-1].Function(), "__GI_"), "__stack_chk_fail")
}

// slotOf returns the address of an operand of an earlier instruction, if it is in the current frame.
func (f *frame) slotOf(place cpu.Operand, instruction uint64) (uint64, bool) {
	arch, m := f.snap.Arch, f.Module
	if place.Index != cpu.None || place.Base == cpu.None {
		return 0, false
	}
	if then, ok := m.Image().Rule(instruction - m.Bias); ok && then.CFA.Expression == nil && then.CFA.Register == place.Base {
		return arch.Wrap(f.State.CFA + uint64(place.Displacement-then.CFA.Offset)), true
	}
	if place.Base != arch.SP && place.Base != arch.FP && place.Base != arch.Set(f.PC.Place().Mode).FP {
		return 0, false
	}
	base, ok := f.Register(place.Base)
	return arch.Wrap(base + uint64(place.Displacement)), ok
}
