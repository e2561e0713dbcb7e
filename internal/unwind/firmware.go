package unwind

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/module"
)

// taskRoots are where the C library and some kernels start a thread, with whatever was in the link register.
var taskRoots = []string{"_start", "_mainCRTStartup", "z_thread_entry", "_thread_entry", "vPortTaskWrapper", "nxtask_start", "_tx_thread_shell_entry"}

// executing returns the point that a whole context stands at.
func (w *Walker) executing(registers *cpu.Registers) *Point {
	pc := w.Arch.Executing(registers)
	at := w.PointAt(pc)
	if firmware := w.Arch.Firmware; firmware == nil || firmware.Strayed == nil || !firmware.Strayed(registers) || at.Start != 0 {
		return at
	}
	// It may have gone to a table among the code, as a null pointer leads to the vectors.
	return &Point{PC: pc, Rule: w.Arch.EntryRule(), Method: Prologue, hasFunction: true}
}

// firmwareReturn returns the point of a return address that is not an ordinary one, or nil.
func (w *Walker) firmwareReturn(stored uint64) *Point {
	switch firmware := w.Arch.Firmware; {
	case firmware == nil:
	case firmware.IsExceptionReturn != nil && firmware.IsExceptionReturn(stored):
		pc := cpu.Exact(stored)
		if w.points[pc] == nil {
			w.points[pc] = &Point{PC: pc, Code: true, Trampoline: true, Method: Signal, Rule: rule.Rule{CFA: rule.CFA{Register: w.Arch.SP}}, hasFunction: true}
		}
		return w.points[pc]
	case firmware.CompactOnly && w.Arch.PlaceOf(stored).Mode != cpu.Compact:
		return nowhere
	}
	return nil
}

// describeFirmware marks the code that the CPU starts in, and takes the rule from code that nothing called.
func (w *Walker) describeFirmware(at *Point) {
	if w.Arch.Firmware == nil {
		return
	}
	image, f := at.Module.Image(), w.FunctionOf(at)
	symbol, _ := image.Symbols().At(at.PC.Lookup())
	switch {
	case f == nil:
	case slices.Contains(taskRoots, symbol.Name), f.Bounds.Start == w.Arch.PlaceOf(cmp.Or(image.Vector(w.Arch.Firmware, cpu.ResetVector), image.Entry)).Address:
		at.Root = true
	case !at.Rule.Signal && w.leavesTrap(image, f.Entry(), f.Bounds.End):
		// Its table leads to the link register, which is that of the code that it interrupted.
		at.Rule, at.Method = rule.Rule{}, ""
	}
}

func (w *Walker) leavesTrap(image *module.Image, at cpu.Place, end uint64) bool {
	for leaves := w.Arch.Firmware.LeavesTrap; leaves != nil && at.Address < end; {
		code := image.Bytes(at.Address)
		if leaves(code) {
			return true
		}
		in, _ := w.Arch.Decode(code, at)
		at.Address += max(uint64(in.Size), w.Arch.Set(at.Mode).Alignment)
	}
	return false
}

// callerInFirmware is CallerOf where there is no operating system.
func (w *Walker) callerInFirmware(frame *Frame) (Frame, End) {
	at := frame.Point
	switch {
	case at.Trampoline && at.Module == nil:
		return w.pastException(frame)
	case at.Method == "":
		return Frame{}, NoUnwindInfo
	}
	caller, end := w.Apply(frame, &at.Rule, at.Method)
	switch {
	case w.startsTask(frame, &caller, end):
		return Frame{}, Complete
	case end == "" && !caller.Point.MayBeReturnedTo():
		return caller, Damaged
	}
	return caller, end
}

// startsTask reports whether a frame was made by a scheduler. That gives a task no return address, or the
// start of a function that ends it. A task that never returns need not even keep it.
func (w *Walker) startsTask(frame, caller *Frame, end End) bool {
	f := w.FunctionOf(frame.Point)
	if f == nil || end != "" && end != NoUnwindInfo {
		return false
	}
	stored, known := frame.State.Registers.Get(w.Arch.LR)
	if slot := frame.State.ReturnSlot; slot != 0 {
		stored, _ = w.stackWord(slot)
	} else if _, isSaved := frame.Point.Rule.Find(frame.Point.Rule.ReturnAddress); isSaved || !frame.PC.IsReturn() && !known {
		return false
	} else if frame.PC.IsReturn() {
		return len(f.Module.Image().Code().CallsTo(f.Bounds.Start)) == 0
	}
	isPlanted := end == "" && (stored == 0 || stored == w.Arch.Wrap(^uint64(0)) ||
		f.Module.Image().StartsFunction(w.Arch.PlaceOf(stored).Address) && w.LinkOf(caller.Point, frame.Point) == Broken)
	return isPlanted && w.Graph.IsReachedIndirectly(f)
}

// pastException steps over the registers that the CPU pushed, to the code that it interrupted.
func (w *Walker) pastException(frame *Frame) (Frame, End) {
	registers, slot, problem := w.Arch.Firmware.Interrupted(frame.PC.Address(), &frame.State.Registers, &w.Snapshot.Threads[0].Registers, w.stackWord)
	switch problem {
	case cpu.FrameMissing:
		return Frame{}, Unreadable
	case cpu.FrameDamaged:
		return Frame{}, Damaged
	}
	frame.State.ReturnSlot = slot
	return w.frameFrom(&State{Registers: registers}, Signal), ""
}
