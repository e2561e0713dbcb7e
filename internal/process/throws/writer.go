//go:build linux

package throws

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
)

const v0, v1, v2, v3, v4, v5 = cpu.V0, cpu.V1, cpu.V2, cpu.V3, cpu.V4, cpu.V5

// writer adds labels, constants and the layout's fields to a CPU's assembler.
type writer struct {
	cpu.Assembler
	arch *cpu.Arch
	code *cpu.Stretch
	ring uint64
	// labels holds the address of each, from the pass before. made counts those of this pass.
	labels map[label]uint64
	made   label
}

type label int

// assemble returns the stub of a function, at an address, and the jump that leads there. That is empty if there can be none.
func assemble(arch *cpu.Arch, at, ring uint64, function *target) (stub, jump cpu.Stretch) {
	w := writer{arch: arch, code: &stub, ring: ring, labels: map[label]uint64{}}
	for range 2 {
		stub, w.made = cpu.Stretch{Address: at}, 0
		w.Assembler = arch.Tracing.Hooks.NewAssembler(&stub)
		done := w.newLabel()
		w.Save(function.Mode)
		function.write(&w, function, done)
		w.place(done)
		jump = w.Resume(cpu.Stretch{Address: function.Address, Bytes: function.code}, function.Mode)
	}
	return stub, jump
}

func (w *writer) newLabel() label {
	w.made++
	return w.made
}

func (w *writer) place(l label) { w.labels[l] = w.code.End() }

// here returns a label for a jump back.
func (w *writer) here() label {
	l := w.newLabel()
	w.place(l)
	return l
}

// constant returns a variable that holds a value until the next is asked for.
func (w *writer) constant(value uint64) cpu.Var {
	w.Set(cpu.Scratch, value)
	return cpu.Scratch
}

func (w *writer) jumpIf(a cpu.Var, is cpu.Comparison, b cpu.Var, to label) {
	w.JumpIf(a, is, b, w.labels[to])
}

func (w *writer) jump(to label) { w.jumpIf(v0, cpu.Equal, v0, to) }

// words returns the size of some.
func (w *writer) words(count field) uint64 { return uint64(count) * uint64(w.arch.PointerSize) }

func (w *writer) load(v, base cpu.Var, f field) { w.Load(v, base, int(w.words(f))) }

// store sets a field of the slot.
func (w *writer) store(v cpu.Var, f field) { w.Store(v, slot, int(w.words(f))) }

// sum sets v to another variable plus a constant.
func (w *writer) sum(v, base cpu.Var, offset uint64) {
	w.Move(v, base)
	w.Add(v, w.constant(offset))
}

func (w *writer) roundDown(v cpu.Var, unit uint64) { w.And(v, w.constant(-unit)) }

// atMost lowers v to a limit.
func (w *writer) atMost(v, limit cpu.Var) {
	low := w.newLabel()
	w.jumpIf(v, cpu.Below, limit, low)
	w.Move(v, limit)
	w.place(low)
}

// loadSaved loads the value that a register had as the function was entered.
func (w *writer) loadSaved(v cpu.Var, register cpu.Register) {
	w.StackPointer(v)
	w.load(v, v, field(slices.Index(w.arch.Tracing.Hooks.Saved, register)))
}

// loadPushed loads one of the words that were on top of the stack then.
func (w *writer) loadPushed(v cpu.Var, index int) {
	w.StackPointer(v)
	w.load(v, v, field(len(w.arch.Tracing.Hooks.Saved)+index))
}

func (w *writer) loadFirstArgument(v cpu.Var) {
	if w.arch.PushesArguments() {
		w.loadPushed(v, 1)
	} else {
		w.loadSaved(v, w.arch.Arguments[0])
	}
}

func (w *writer) loadReturnAddress(v cpu.Var) {
	if w.arch.CallPushes() {
		w.loadPushed(v, 0)
	} else {
		w.loadSaved(v, w.arch.LR)
	}
}

// count adds to the word at v2, and leaves its old value in v0.
func (w *writer) count(amount int64) {
	w.Set(v3, uint64(amount))
	w.FetchAdd()
}

// call makes a system call whose arguments are all constants.
func (w *writer) call(number uint64, arguments ...uint64) {
	for i, argument := range arguments {
		w.Set(cpu.Var(i), argument)
	}
	w.SystemCall(number)
}
