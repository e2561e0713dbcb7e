package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/terminal"
	"github.com/backtrail/backtrail/internal/unwind"
)

// Overflow is a write that ran over a frame's bookkeeping. What is not known is left out.
type Overflow struct {
	// Function owns the buffer, whose name is Variable.
	Function string `json:"function,omitempty"`
	Variable string `json:"variable,omitempty"`
	Size     uint64 `json:"size,omitempty"`
	// Overrun is how far past the buffer's end the write seems to have run.
	Overrun uint64 `json:"overrun,omitempty"`
	// Destroyed names what was overwritten, from low addresses to high.
	Destroyed []string `json:"destroyed,omitempty"`

	// frame is the index of the damaged frame.
	frame int
	// evident is set if a canary, or the bytes themselves, show an overflow and not some stray write.
	evident bool
	// sure is set if a canary or a pattern shows it, and not only a word that looks out of place.
	sure bool
}

// FindOverflow explains the innermost damage on a stack, or returns nil if it has
// none. It widens the frame's Damage to all that the write seems to have covered,
// so call it before reading that stack's values.
func (in *Inspector) FindOverflow(stack *unwind.Stack, cause Cause) *Overflow {
	in.dropUnprovedDamage(stack)
	index := slices.IndexFunc(stack.Frames, func(f unwind.Frame) bool { return f.Damage != nil })
	guarded := -1
	if cause.Kind == StackSmash {
		guarded = failedCanary(stack.Frames)
	}
	if guarded >= 0 && (index < 0 || guarded < index) {
		index = guarded
		stack.Frames[index].Damage = in.Reader(stack).canaryDamage(index)
	}
	if index < 0 {
		return nil
	}
	damage := stack.Frames[index].Damage
	o := &Overflow{frame: index, evident: index == guarded || in.wasOverrun(&stack.Frames[index]), sure: index == guarded}
	if !o.evident {
		o.Function = stack.Frames[index].Function()
		o.Destroyed = in.Reader(stack).destroyed(index, damage, &stack.Frames[index])
		return o
	}
	owner, buffers := in.buffersBelow(stack, index, index == guarded)
	if owner == &stack.Frames[index] && index != guarded && in.beganBelow(owner, buffers) {
		owner, buffers = in.calleeBuffers(stack, damage)
	}
	o.Function = owner.Function()
	if damage.Start == damage.End {
		if buffer := in.onlyArray(owner); buffer != nil {
			o.Variable, o.Size = buffer.Name, buffer.Type.Size
		}
		return o
	}
	fill := in.fillAround(damage)
	o.sure = o.sure || fill.isText || fill.repeats && fill.first != 0
	in.extend(damage, fill)
	if buffer, ok := in.overflowed(buffers, fill); ok {
		o.Variable, o.Size, o.Overrun = buffer.Name, buffer.Size, damage.End-buffer.end()
		damage.Start = buffer.end()
	} else if index == guarded {
		damage.Start = min(damage.Start, in.Reader(stack).canaryDamage(index).Start)
	}
	if owner == damage.Callee && damage.End <= stack.Frames[index].SP {
		stack, index = alone(stack, owner), 0
	}
	o.Destroyed = in.Reader(stack).destroyed(index, damage, owner)
	return o
}

// failedCanary returns the index of the frame that called the stack protector's handler, or -1.
func failedCanary(frames []unwind.Frame) int {
	isHandler := func(name string) bool { return slices.Contains(canaryChecks, name) }
	guarded := -1
	for i := range frames[:min(runtimeDepth, len(frames))] {
		if slices.ContainsFunc(namesOf(&frames[i]), isHandler) {
			guarded = i + 1
		} else if isHandler(importCalled(&frames[i])) {
			guarded = i
		}
	}
	if guarded >= len(frames) {
		return -1
	}
	return guarded
}

// canaryDamage returns the least damage that makes a frame's canary fail.
func (r *Reader) canaryDamage(index int) *unwind.Damage {
	frame := &r.stack.Frames[index]
	for _, slot := range r.Layout(index) {
		if slot.Role == Canary {
			return &unwind.Damage{Start: slot.Address, End: slot.end(), Limit: r.firstIntactSlot(index, slot.end())}
		}
	}
	return &unwind.Damage{Start: frame.SP, End: frame.SP}
}

// firstIntactSlot returns the lowest return address above an address that the walk could use.
func (r *Reader) firstIntactSlot(index int, above uint64) uint64 {
	for _, frame := range r.stack.Frames[index:] {
		if frame.Damage != nil && frame.Damage.Limit >= above {
			return frame.Damage.Limit
		}
		if frame.State != nil && frame.State.ReturnSlot >= above {
			return frame.State.ReturnSlot
		}
	}
	return above
}

// buffersBelow returns the frame that the write most likely began in, and its
// arrays, from high addresses to low. That is the damaged frame, except where
// frames keep their return address at the bottom, as GCC's do on AArch64.
func (in *Inspector) buffersBelow(stack *unwind.Stack, index int, guarded bool) (*unwind.Frame, []Slot) {
	frame := &stack.Frames[index]
	arrays := func(index int) []Slot { return in.arraysBelow(stack, index, frame.Damage) }
	whole := cmp.Or(frame.Damage.Body, frame)
	belowFrame := frame.Damage.Callee != nil && frame.Damage.End <= whole.SP
	if guarded || !belowFrame && (!in.snap.Arch.RecordAtBottom || frame.Damage.Start-whole.SP > 16) {
		return frame, arrays(index)
	}
	if frame.Damage.Callee == nil && index > 0 && len(arrays(index-1)) > 0 {
		return &stack.Frames[index-1], arrays(index - 1)
	}
	return in.calleeBuffers(stack, frame.Damage)
}

// beganBelow reports whether a write reaches up into a frame from under it, as one in
// a leaf does that keeps its return address in a register.
func (in *Inspector) beganBelow(frame *unwind.Frame, buffers []Slot) bool {
	const sampled, largestFrame = 8, 1 << 20
	damage := frame.Damage
	sp := cmp.Or(damage.Body, frame).SP
	inRedZone := slices.ContainsFunc(buffers, func(s Slot) bool { return s.Address < sp })
	if in.snap.Arch.CallPushes() || inRedZone || damage.Start == damage.End || damage.Start-sp > largestFrame {
		return false
	}
	f := in.fillAround(damage)
	// Zeros are what unused stack holds too.
	return f.first != 0 && f.covers(snapshot.Read(in.snap, sp-sampled, int(damage.Start-sp)+sampled))
}

// calleeBuffers returns the frame that a damaged one called last, if that is known, and its arrays.
func (in *Inspector) calleeBuffers(stack *unwind.Stack, damage *unwind.Damage) (*unwind.Frame, []Slot) {
	if damage.Callee == nil {
		return &unwind.Frame{}, nil
	}
	return damage.Callee, in.arraysBelow(alone(stack, damage.Callee), 0, damage)
}

// arraysBelow returns a frame's arrays that lie below some damage.
func (in *Inspector) arraysBelow(stack *unwind.Stack, index int, damage *unwind.Damage) []Slot {
	return slices.DeleteFunc(slices.Clone(in.Reader(stack).Layout(index)), func(s Slot) bool {
		return !s.Array || s.end() > damage.Start
	})
}

// alone returns a stack that holds one frame, which is no longer on the thread's.
func alone(stack *unwind.Stack, frame *unwind.Frame) *unwind.Stack {
	return &unwind.Stack{Thread: stack.Thread, Frames: []unwind.Frame{*frame}}
}

// onlyArray returns a function's array if it has just one, for when the frame's place is lost.
func (in *Inspector) onlyArray(frame *unwind.Frame) *debuginfo.Variable {
	scope := in.process.ScopeOf(frame, debuginfo.WholeFrame)
	arrays := slices.DeleteFunc(append(slices.Concat(scope.Frames...), scope.Others...), func(v debuginfo.Variable) bool {
		return !holdsArray(v.Type, 0) || v.Argument || len(v.Location) > 0 && !dwarfexpr.UsesFrame(v.Location)
	})
	if len(arrays) != 1 {
		return nil
	}
	return &arrays[0]
}

// destroyed names the slots that the damage covers, in a frame and in those above it,
// and says whose they are unless they are the buffer's owner's.
func (r *Reader) destroyed(index int, damage *unwind.Damage, bufferOwner *unwind.Frame) []string {
	const mostNamed = 12
	var names []string
	for i := index; i < len(r.stack.Frames) && r.stack.Frames[i].SP < damage.End && len(names) < mostNamed; i++ {
		owner := ""
		if r.stack.Frames[i].State != bufferOwner.State {
			owner = " of " + cmp.Or(r.stack.Frames[i].Function(), "a caller")
		}
		for _, slot := range slices.Backward(r.Layout(i)) {
			if !(span{damage.Start, damage.End}).overlaps(slot.Address, slot.Size) {
				continue
			}
			switch slot.Role {
			case Canary:
				names = append(names, "the canary"+owner)
			case ReturnAddress:
				names = append(names, "the return address"+owner)
			case SavedRegister:
				names = append(names, "the saved "+slot.Name+owner)
			default:
				names = append(names, "`"+slot.Name+"`"+owner)
			}
		}
	}
	return names
}

// Explains reports whether the overflow is what a crash came from, and not damage that is yet to tell.
func (o *Overflow) Explains(stack *unwind.Stack, cause Cause) bool {
	switch cause.Kind {
	case StackSmash:
		return o.evident
	case BadJump, BadAccess, NullDereference, IllegalInstruction, Breakpoint:
		damage := stack.Frames[o.frame].Damage
		return o.frame <= cause.Frame+1 && (damage.Returned || damage.Body != nil) || o.sure && o.frame < runtimeDepth
	}
	return false
}

// Summary says in words what overflowed, and what it destroyed.
func (o *Overflow) Summary() string {
	if !o.evident {
		return "it returned through a part of the stack" + strings.TrimSuffix(" of "+o.Function, " of ") + " that something had overwritten"
	}
	summary := "it overran a buffer on the stack"
	if o.Variable != "" {
		summary = fmt.Sprintf("it overran the %s-byte buffer `%s`", terminal.Number(o.Size), o.Variable)
	}
	if o.Function != "" {
		summary += " in " + o.Function
	}
	if o.Overrun > 0 {
		summary += ", by about " + terminal.Size(o.Overrun)
	}
	return summary
}

// Losses lists what was destroyed, or returns nothing.
func (o *Overflow) Losses() string {
	last := len(o.Destroyed) - 1
	if last < 1 {
		return strings.Join(o.Destroyed, "")
	}
	return strings.Join(o.Destroyed[:last], ", ") + " and " + o.Destroyed[last]
}
