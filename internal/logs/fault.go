package logs

import (
	"cmp"
	"errors"
	"strings"

	"github.com/backtrail/backtrail/internal/diagnose"
	"github.com/backtrail/backtrail/internal/firmware"
	"github.com/backtrail/backtrail/internal/snapshot/faultlog"
	"github.com/backtrail/backtrail/internal/unwind"
)

// Fault is what a microcontroller's dump of its registers and stack proves.
type Fault struct {
	// Line is the dump's first.
	Line int
	// Cause is nil if the dump gives none.
	Cause *diagnose.Finding
	// Frames has the innermost first. One with no FoundBy is only named.
	Frames []Frame
	// End is why there are no more, or empty if the firmware was refused.
	End unwind.End
	// HasStack is set if the dump has any words of memory.
	HasStack bool
}

// explain holds a dump against each firmware that the user named, and takes the one that it bears out best.
func (r *resolver) explain(dump *faultlog.Dump) Fault {
	var best *firmware.Fault
	var problem error
	for _, image := range r.given {
		if own := image.Firmware(); own == nil || own.Name != dump.Arch.Name {
			continue
		}
		hash := dump.FileHash
		if strings.Trim(hash, "0") == "" {
			hash = ""
		}
		var found *firmware.Fault
		err := image.checkIdentity(&mention{fileHash: hash})
		if err == nil {
			const longEnough = 8
			found, err = firmware.Explain(dump, image.Image, len(hash) >= longEnough)
		}
		if errors.Is(err, firmware.ErrUnproved) {
			err = errUnproved
		}
		if err != nil {
			problem = cmp.Or(problem, refusal(image, err))
		} else if best == nil || found.Evidence > best.Evidence {
			best = found
		}
	}
	r.sawTrace = true
	if best == nil {
		if problem != nil {
			r.complain(problem.Error())
		}
		return Fault{Line: dump.First.Line, Cause: firmware.CauseOf(dump)}
	}
	fault := Fault{Line: dump.First.Line, Cause: best.Cause, End: best.End, HasStack: len(dump.Words()) > 0}
	line := dump.LineOf(dump.Arch.PC)
	for i := range best.Frames {
		frame := &best.Frames[i]
		if fault.Frames = append(fault.Frames, unwoundFrame(best.Frames[i:], line)); frame.State != nil {
			line = cmp.Or(dump.LineAt(frame.State.ReturnSlot), dump.LineOf(dump.Arch.LR))
		}
	}
	if best.Link != nil {
		fault.Frames = append(fault.Frames, unwoundFrame([]unwind.Frame{*best.Link}, dump.LineOf(dump.Arch.LR)))
	}
	return fault
}

// unwoundFrame converts the first of some frames. The rest are its callers.
func unwoundFrame(frames []unwind.Frame, line int) Frame {
	f := &frames[0]
	frame := Frame{Line: line, SP: f.SP, FoundBy: f.FoundBy, Trampoline: f.Trampoline, Cycle: f.Cycle, LostBytes: f.LostBytes, Calls: unwind.UnfoldedChain(frames)}
	if !f.Entry || f.FoundBy == unwind.Context {
		frame.PC = new(f.PC.Address())
	}
	if f.Module != nil {
		frame.Module, frame.Offset = f.Module.Path, frame.PC
	}
	if f.Entry && len(frame.Calls) > 0 {
		frame.Calls = frame.Calls[len(frame.Calls)-1:]
		frame.Calls[0].Line, frame.Calls[0].Column = 0, 0
	}
	return frame
}
