package waits

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/unwind"
)

// firstArgument returns what was passed to the function of a frame, as its caller's instructions or stack show it, or zero.
func (f *finder) firstArgument(stack *unwind.Stack, callee int) uint64 {
	callers := stack.Frames[callee+1:]
	i := slices.IndexFunc(callers, func(frame unwind.Frame) bool { return frame.FoundBy != unwind.TailCall })
	if i < 0 || callers[i].State == nil || callers[i].Module == nil {
		return 0
	}
	caller, convention := &callers[i], f.Convention()
	if convention.PushesArguments() {
		argument, _ := f.Pointer(caller.SP)
		return argument
	}
	// A caller's frame knows only the registers that were preserved for it.
	var known cpu.Set
	for register := range cpu.None {
		if _, ok := caller.State.Registers.Get(register); ok && register != f.Arch.PC && register != f.Arch.LR {
			known |= 1 << register
		}
	}
	bias := caller.Module.Bias
	passed, ok := caller.Module.Image().Code().PassedAtCall(caller.PC.Less(bias).Place(), convention.Arguments[0], known)
	base := bias
	if passed.Base != cpu.None {
		base = caller.State.Registers.Value(passed.Base)
	}
	if ok && passed.Loaded {
		base, ok = f.Pointer(f.Arch.Wrap(base + uint64(passed.At)))
	}
	if !ok {
		return 0
	}
	return f.Arch.Wrap(base + uint64(passed.Offset))
}

// soleInRegisters returns the only value that passes a test among those that a function has put in the
// registers that it saved for its caller, or zero. It asks the outermost of some frames that has any.
func soleInRegisters(frames []unwind.Frame, passes func(value uint64) bool) (sole uint64) {
	for i := len(frames) - 1; i >= 0 && sole == 0; i-- {
		state := cmp.Or(frames[i].State, &unwind.State{})
		for _, slot := range state.Saved {
			if value, ok := state.Registers.Get(slot.Register); ok && value != sole && passes(value) {
				if sole != 0 {
					return 0
				}
				sole = value
			}
		}
	}
	return sole
}
