package explain

import (
	"bytes"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/system"
)

// canaryReach is how far into a function its canary is stored.
const canaryReach = 256

// guard returns the value that every canary has. C libraries take it from the
// kernel's random bytes, with one byte zeroed to stop string functions.
func (in *Inspector) guard() (uint64, bool) {
	random := in.process.Environment.Random()
	value, ok := in.snap.Pointer(random)
	for _, m := range in.snap.Modules {
		if m.IsMusl() && in.snap.Arch.PointerSize == 8 {
			return value &^ 0xff00, ok
		}
		if module.IsGlibc(m.Path) {
			return value &^ 0xff, ok
		}
	}
	return 0, false
}

// findCanary finds where the current frame's prologue stored the stack protector's value.
func (r *Reader) findCanary() (uint64, bool) {
	m := r.frame.Module
	if m == nil || r.snap.System == system.Windows {
		return 0, false
	}
	start, end, ok := m.Image().Extent(r.frame.Offset())
	if r.frame.Scope.Entry != 0 && r.frame.Scope.Entry != start {
		// The pc is in a part that was split off, as calls of __stack_chk_fail often are.
		start, end, ok = m.Image().Extent(r.frame.Scope.Entry)
	}
	if !ok {
		return 0, false
	}
	if end = min(end, start+canaryReach); !r.frame.Entry && r.frame.Offset()-start < end-start {
		end = r.frame.Offset()
	}
	code := r.decode(r.frame.PC.Place().At(start+m.Bias), end+m.Bias)
	for i := range code {
		register, place, ok := code[i].Stores(r.snap.Arch)
		if !ok {
			continue
		}
		if address, ok := r.slotOf(place, code[i].Address); ok && r.storesGuard(code, i, register, address) {
			return address, true
		}
	}
	return 0, false
}

// storesGuard reports whether an instruction stores the canary from a register.
func (r *Reader) storesGuard(code []cpu.Instruction, i int, register cpu.Register, slot uint64) bool {
	from := i - 1
	for from >= 0 && !code[from].Writes(register) {
		from--
	}
	if from < 0 {
		return false
	}
	if r.snap.Arch.CallPushes() {
		// It comes from fs:0x28 on x86-64, and from gs:0x14 on x86.
		load := r.codeAt(code[from].Address)[:code[from].Size]
		return load[0] == 0x64 && bytes.HasSuffix(load, []byte{0x28, 0, 0, 0}) || load[0] == 0x65 && bytes.HasSuffix(load, []byte{0x14, 0, 0, 0})
	}
	source, ok := code[from].Source(register)
	if !ok || !source.Loads || source.Displacement != 0 && r.snap.Arch.LiteralPools || source.Base == r.snap.Arch.SP {
		return false
	}
	value, _ := r.snap.Pointer(slot)
	if random, ok := r.snap.Pointer(r.process.Environment.Random()); ok && (value^random)>>16 == 0 {
		return true
	}
	// gcc clears the register at once. Other code may do the same, so the check must also have failed.
	return from == i-1 && i+1 < len(code) && code[i+1].Writes(register) && (r.values.Damaged(slot, 1) || r.failedCheck())
}

func (r *Reader) failedCheck() bool {
	return r.frame.Index > 0 && slices.ContainsFunc(namesOf(&r.stack.Frames[r.frame.Index-1]), func(name string) bool {
		return strings.HasPrefix(name, "__stack_chk_fail")
	})
}

// slotOf returns the address of an operand of an earlier instruction, if it is in the current frame.
func (r *Reader) slotOf(place cpu.Operand, instruction uint64) (uint64, bool) {
	arch, m := r.snap.Arch, r.frame.Module
	if place.Index != cpu.None || place.Base == cpu.None {
		return 0, false
	}
	if then, ok := m.Image().Rule(instruction - m.Bias); ok && then.CFA.Expression == nil && then.CFA.Register == place.Base {
		return arch.Wrap(r.frame.State.CFA + uint64(place.Displacement-then.CFA.Offset)), true
	}
	if place.Base != arch.SP && place.Base != arch.FP && place.Base != arch.Set(r.frame.PC.Place().Mode).FP {
		return 0, false
	}
	base, ok := r.frame.Register(place.Base)
	return arch.Wrap(base + uint64(place.Displacement)), ok
}
