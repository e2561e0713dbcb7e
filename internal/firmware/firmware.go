// Package firmware gives the cause and the stack of a fault that a microcontroller has printed.
//
// Such a dump names no build, may be cut or garbled, and may not say where its stack pointer is. So each reading of
// it is walked, with every step checked against the code. What the right one shows must then prove that the firmware
// is the one that ran. As in package logs, evidence is counted in bits.
package firmware

import (
	"errors"
	"slices"

	"github.com/backtrail/backtrail/internal/diagnose"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/recovery"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/snapshot/faultlog"
	"github.com/backtrail/backtrail/internal/unwind"
)

// Fault is what a dump proves.
type Fault struct {
	// Cause is nil if the dump gives none.
	Cause *diagnose.Finding
	// Stack has no frames if the dump has no pc.
	unwind.Stack
	// Link is a return address that the link register holds, if no caller was proved. It may be stale.
	Link *unwind.Frame
	// Evidence is how well the dump bears the firmware out.
	Evidence int
}

// CauseOf explains a dump by its registers alone.
func CauseOf(dump *faultlog.Dump) *diagnose.Finding {
	cause, _ := diagnose.OfTrap(dump.Snapshot(nil), unwind.Stack{})
	return cause
}

// ErrUnproved means that a dump neither bears a firmware out, nor refutes it.
var ErrUnproved = errors.New("nothing in the log shows that it is the one that ran")

// Explain returns the fault in a dump, or else why an image cannot be trusted to be the firmware that printed it.
// If isKnown, something else has proved that it is.
func Explain(dump *faultlog.Dump, image *module.Image, isKnown bool) (*Fault, error) {
	s := dump.Snapshot(image)
	if len(s.Threads) == 0 {
		return &Fault{Cause: CauseOf(dump), Stack: unwind.Stack{End: unwind.Unreadable}}, nil
	}
	j := &judge{dump: dump, snapshot: s, image: image, walker: recovery.NewWalker(s)}
	best := j.bestWalk()
	fault := &Fault{Stack: best.Stack}
	var fit diagnose.Fit
	fault.Cause, fit = diagnose.OfTrap(s, best.Stack)
	var err error
	if fault.Evidence, err = j.prove(best, fit); err != nil && !isKnown {
		return nil, err
	}
	// A search may take a stale frame for a live one. That is rare only if nothing else is in doubt.
	if fault.End == unwind.Damaged && !best.hasEqual && !dump.Unplaced {
		j.recover(&fault.Stack)
	}
	if _, strays := j.countPointers(dump.Words()); !isKnown && (fault.End == unwind.Damaged || fault.End != unwind.Complete && strays > 0) {
		count := j.vouchedFor(fault.Frames)
		if count == 0 && len(fault.Frames) > 1 && fit != diagnose.UsesAddress && fault.Evidence < firmDemand && j.isInFunction(&fault.Frames[0]) {
			return nil, ErrUnproved
		}
		fault.Frames = fault.Frames[:max(count, 1)]
	}
	if fit == diagnose.Contradicted && !isKnown {
		// Its callers prove the function, but that has changed.
		fault.Frames[0].Entry = true
	}
	if slices.ContainsFunc(fault.Frames, func(f unwind.Frame) bool { return f.Function() == "main" }) && fault.End != unwind.Unreadable {
		fault.End = unwind.Complete // Start-up code keeps no convention.
	}
	if len(fault.Frames) == 1 && fault.End != unwind.Complete && (j.isInFunction(&fault.Frames[0]) || j.saysJumpFailed(fault.Thread)) {
		fault.Link = j.link(fault.Thread)
	}
	if top := &fault.Frames[0]; !j.isInFunction(top) {
		top.Module = nil // The name of a table would pass for a function's.
	}
	return fault, nil
}

// judge holds one dump against one image.
type judge struct {
	dump     *faultlog.Dump
	snapshot *snapshot.Snapshot
	image    *module.Image
	walker   *recovery.Walker
}

// link returns the place in a thread's link register, if that follows a call.
func (j *judge) link(thread *snapshot.Thread) *unwind.Frame {
	stored, known := thread.Registers.Get(j.snapshot.Arch.LR)
	if !known || !j.followsCall(stored) {
		return nil
	}
	return &unwind.Frame{PC: j.snapshot.PlaceOf(stored).Return(), Module: j.snapshot.Modules[0]}
}

func (j *judge) followsCall(stored uint64) bool {
	return j.mayPointAtCode(stored) && len(j.image.Code().CallsBefore(j.snapshot.PlaceOf(stored))) > 0
}
