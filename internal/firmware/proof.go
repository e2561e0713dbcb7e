package firmware

import (
	"errors"
	"fmt"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/diagnose"
	"github.com/backtrail/backtrail/internal/unwind"
)

// What each kind of evidence is worth, and how much is demanded. These were set on the trials in test/firmware.
const (
	// possibleBits is for a call through a pointer, or a link register that an earlier call may have left.
	possibleBits = 5
	// certainBits is for a call that leads to the very function, or an instruction that uses the very address at fault.
	certainBits = 10
	// usesMemoryBits is for one that uses some address.
	usesMemoryBits = 2
	// firmDemand outweighs a step that fails, which is what another build looks like.
	firmDemand = 15
)

func (j *judge) weighSteps(frames []unwind.Frame) (bits int) {
	frames = calls(frames)
	for i := 1; i < len(frames); i++ {
		switch j.walker.LinkOf(&frames[i], &frames[i-1]) {
		case unwind.Certain:
			bits += certainBits
		case unwind.Possible:
			// The step out of an exception's frame has no call to check.
			if frames[i].FoundBy != unwind.Signal {
				bits += possibleBits
			}
		}
	}
	return bits
}

// prove returns the evidence that the image is the firmware that ran, or why that is not enough.
func (j *judge) prove(w walk, fit diagnose.Fit) (int, error) {
	arch, top := j.snapshot.Arch, &w.Frames[0]
	pcLine := j.dump.LineOf(arch.PC)
	if top.Point.Code && !j.startsInstruction(top.PC.Place()) {
		return 0, fmt.Errorf("%#x, on line %d, is in the middle of an instruction", top.PC.Address(), pcLine)
	}
	bits, demand := w.bits, 0
	link, hasLink := w.Thread.Registers.Get(arch.LR)
	_, hasFlags := w.Thread.Registers.Get(arch.Flags)
	words := j.dump.Words()
	if hasLink {
		words = append(words, link)
	}
	fits, strays := j.countPointers(words)
	same, _ := j.walker.Reaches(top, link)
	if steps := calls(w.Frames); hasLink && top.Point.Code {
		linkBits, err := j.weighLink(w, link)
		if err != nil {
			return 0, fmt.Errorf("%#x, on line %d, %w", top.PC.Address(), pcLine, err)
		}
		// The first step has counted it, if that was through the same address.
		if len(steps) == 1 || steps[1].PC.Place() != j.snapshot.PlaceOf(link) && !steps[1].Trampoline {
			bits += linkBits
		}
	}
	switch fit {
	case diagnose.UsesAddress:
		bits += certainBits
	case diagnose.UsesMemory:
		bits += usesMemoryBits
	}
	if fits+strays > 0 || hasLink && j.isNear(link, top.PC.Address()) {
		demand = possibleBits
	}
	// The stack was there to prove a caller, and did not. Or it ends in a handler, and nothing says whose.
	if len(w.Frames) == 1 && w.End != unwind.Unreadable && len(j.dump.Words()) > 0 && !same || w.Frames[len(w.Frames)-1].Trampoline && !hasFlags {
		demand = certainBits
	}
	switch {
	case !top.Point.Code && fits == 0 && !j.saysJumpFailed(w.Thread):
		return 0, fmt.Errorf("%#x, on line %d, is outside its code", top.PC.Address(), pcLine)
	case fit == diagnose.Contradicted && (w.bits < certainBits || w.End == unwind.Damaged):
		return 0, fmt.Errorf("the instruction at %#x, on line %d, cannot have caused that fault", top.PC.Address(), pcLine)
	case w.End == unwind.Damaged && top.Point.Code && (bits < firmDemand && (!same || strays > 0) || strays > fits), bits < firmDemand && strays > fits:
		return 0, fmt.Errorf("the return addresses from line %d on do not follow its calls", j.dump.First.Line)
	case bits < demand && top.Point.Code:
		return 0, ErrUnproved
	}
	return bits, nil
}

// weighLink returns the evidence of the link register. It is the function's own return address, or one that a later call left.
func (j *judge) weighLink(w walk, link uint64) (int, error) {
	top := &w.Frames[0]
	grade := j.walker.LinkOfStored(link, top)
	if isReturn := j.snapshot.Arch.Firmware.IsExceptionReturn; isReturn != nil && isReturn(link) {
		// A handler has that in it only until its first call.
		if grade = j.walker.HandlerLink(top, &w.Thread.Registers); grade == unwind.Broken {
			return 0, errors.New("is not in the handler that was running")
		} else if grade == unwind.Possible {
			return 0, nil
		}
	}
	switch _, reaches := j.walker.Reaches(top, link); {
	case grade == unwind.Certain:
		return certainBits, nil
	case grade == unwind.Possible || reaches:
		return possibleBits, nil
	}
	return 0, nil
}

// vouchedFor counts the frames, from the innermost, that would hardly have their names if this were another build.
// In one, the functions before some point have not moved, so that a walk may go well for a while.
func (j *judge) vouchedFor(frames []unwind.Frame) (count int) {
	var previous *unwind.Frame
	isVouched := true
	for i := range frames {
		frame := &frames[i]
		if frame.FoundBy == unwind.TailCall {
			continue
		}
		isCertain := previous != nil && (frame.Trampoline && i+1 < len(frames) || j.walker.LinkOf(frame, previous) == unwind.Certain)
		if !isVouched && !isCertain {
			break
		}
		if isCertain {
			count = i + 1
		}
		previous, isVouched = frame, isCertain
	}
	return count
}

// countPointers counts the words that point after a call or at a function's start, and the strays that point elsewhere in one.
func (j *judge) countPointers(words []uint64) (fits, strays int) {
	// Where code starts at zero, small numbers would pass for addresses.
	const small = 0x100
	seen := map[uint64]bool{j.snapshot.Threads[0].Registers.Value(j.snapshot.Arch.PC): true}
	for _, word := range words {
		address := j.snapshot.PlaceOf(word).Address
		start, _, inFunction := j.image.Extent(address)
		switch {
		case seen[word] || !j.mayPointAtCode(word):
		case j.followsCall(word):
			fits++
		case inFunction && address != start && word >= small:
			strays++
		}
		seen[word] = true
	}
	return fits, strays
}

func (j *judge) mayPointAtCode(word uint64) bool {
	place := j.snapshot.PlaceOf(word)
	return j.snapshot.IsCode(place.Address-1) && (place.Mode == cpu.Compact || !j.snapshot.Arch.Firmware.CompactOnly)
}

// isNear reports whether a word may be a return address in the same firmware as a pc, were that larger than the image.
func (j *judge) isNear(word, pc uint64) bool {
	const reach = 1 << 20
	return word-pc+reach < 2*reach && word > pc/2 && (j.snapshot.PlaceOf(word).Mode == cpu.Compact || !j.snapshot.Arch.Firmware.CompactOnly)
}

// startsInstruction is false only if an address is in the second part of an instruction, however the code before it is read.
func (j *judge) startsInstruction(at cpu.Place) bool {
	const lookBack, longest = 8, 4
	arch := j.snapshot.Arch
	unit := arch.Set(at.Mode).Alignment
	start, _, _ := j.image.Extent(at.Address)
	for back := uint64(lookBack); back >= lookBack-1; back-- {
		// The tables of some assembly count from a function's odd pointer.
		next := max(start&^1, at.Address-min(at.Address, back*unit))
		for next < at.Address {
			code := j.image.Bytes(next)
			in, _ := arch.Decode(code[:min(len(code), longest)], at.At(next))
			next += max(uint64(in.Size), unit)
		}
		if next == at.Address {
			return true
		}
	}
	return false
}
