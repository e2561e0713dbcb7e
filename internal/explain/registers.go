package explain

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/arm"
	"github.com/backtrail/backtrail/internal/cpu/arm64"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

// maxRegisterSearch bounds the frames that are searched for one register's value.
const maxRegisterSearch = 256

// isGeneral leaves out the flags, whose number on x86-64 is that of st0 in debug information.
func (r *Reader) isGeneral(register cpu.Register) bool {
	arch := r.snap.Arch
	return int(register) < len(arch.RegisterNames) && arch.RegisterNames[register] != "" && register != arch.Flags
}

func (r *Reader) registerWord(register cpu.Register) (uint64, bool) {
	if r.isGeneral(register) {
		return r.general(register)
	}
	data := r.vector(register)
	return littleEndian(data), len(data) > 0
}

// wideRegister returns a double or a long long on a 32-bit CPU. ARM keeps one in two neighbouring registers.
func (r *Reader) wideRegister(number uint64) (uint64, bool) {
	register := cpu.Register(number)
	if r.snap.Arch == arm.Arch && register < armDoubles {
		low, ok := r.registerWord(register)
		high, alsoOK := r.registerWord(register + 1)
		return high<<32 | low, ok && alsoOK
	}
	data := r.vector(register)
	return littleEndian(data), len(data) >= 8
}

// general returns a general register's value in the current frame.
func (r *Reader) general(register cpu.Register) (uint64, bool) {
	frames, arch := r.stack.Frames, r.snap.Arch
	preserved := arch.Preserved.Has(register)
	if r.frame.FoundBy == unwind.TailCall {
		// Before its jump the function gave its caller's registers back.
		if caller, ok := r.realCaller(r.index); ok && preserved {
			return frames[caller].State.Registers.Get(register)
		}
		return 0, false
	}
	state := r.frame.State
	if state == nil {
		return 0, false
	}
	if value, ok := state.Registers.Get(register); ok {
		return value, true
	}
	if preserved || register == arch.SP {
		// A frame that was recovered past damage knows its CFA, and so the register that the CFA counts from.
		found, ok := r.cfaRule()
		return arch.Wrap(state.CFA - uint64(found.Offset)), ok && found.Register == register && state.CFA != 0
	}
	// gcc keeps values in scratch registers across calls that it knows to leave them alone.
	for i, ok := r.realCallee(r.index); ok && r.scope.TracksClobbers && register != arch.LR && r.index-i < maxRegisterSearch; i, ok = r.realCallee(i) {
		if value, ok := frames[i].State.Registers.Get(register); ok {
			return value, true
		}
	}
	return 0, false
}

// cfaRule returns how the current frame's CFA follows from one of its registers.
func (r *Reader) cfaRule() (rule.CFA, bool) {
	if r.frame.Module == nil {
		return rule.CFA{}, false
	}
	offset := r.frame.Offset()
	if r.frame.Entry {
		offset = r.scope.Body
	}
	found, ok := r.frame.Module.Image().Rule(offset)
	return found.CFA, ok && found.CFA.Expression == nil
}

// vector returns a floating-point or vector register's bytes in the current frame, or nil.
func (r *Reader) vector(register cpu.Register) []byte {
	whole, offset, size := r.vectorPart(register)
	preserved := r.vectorIsPreserved(whole)
	i := r.index
	if r.frame.FoundBy == unwind.TailCall || i > 0 && !preserved && !r.scope.TracksClobbers {
		return nil
	}
	for i > 0 {
		callee, ok := r.realCallee(i)
		if !ok || r.index-callee > maxRegisterSearch {
			return nil
		}
		if i = callee; preserved {
			if data, settled := r.savedVector(&r.stack.Frames[i], whole, offset, min(size, 8)); settled {
				return data
			}
		}
	}
	if data := r.stack.Thread.Vector[whole]; len(data) >= offset+size {
		return data[offset:][:size]
	}
	return nil
}

// ARM numbers the halves of d0 to d15 from 64, and the whole registers from 256.
const (
	armSingles = 64
	armDoubles = 256
)

const arm64Vectors = 64

// vectorPart returns the register of Thread.Vector that holds a register, and which of its bytes.
func (r *Reader) vectorPart(register cpu.Register) (whole cpu.Register, offset, size int) {
	switch single := register - armSingles; {
	case r.snap.Arch != arm.Arch:
		return register, 0, 16
	case single < 32:
		return armDoubles + single/2, int(single%2) * 4, 4
	}
	return register, 0, 8
}

// vectorIsPreserved is true of d8 to d15 on both ARMs.
func (r *Reader) vectorIsPreserved(register cpu.Register) bool {
	return r.snap.Arch == arm.Arch && register-(armDoubles+8) < 8 || r.snap.Arch == arm64.Arch && register-(arm64Vectors+8) < 8
}

// savedVector returns the part of its caller's register that a frame has saved.
// It is not settled if the frame is known to have left the register alone.
func (r *Reader) savedVector(frame *unwind.Frame, whole cpu.Register, offset, size int) (data []byte, settled bool) {
	if frame.Module == nil {
		return nil, true
	}
	found, ok := frame.Module.Image().Rule(frame.Offset())
	// ARM's own tables do not say which of these registers are saved; DWARF's do.
	if !ok || r.snap.Arch == arm.Arch && r.scopeOf(frame, r.detail()) == &noScope {
		return nil, true
	}
	for _, saved := range found.Saved {
		if holder, at, _ := r.vectorPart(saved.Register); holder != whole || at != 0 || saved.How == rule.Unchanged {
			continue
		}
		address := r.snap.Arch.Wrap(frame.State.CFA + uint64(saved.Offset) + uint64(offset))
		if saved.How != rule.AtOffset || r.damaged(address, uint64(size)) {
			return nil, true
		}
		return snapshot.Read(r.snap, address, size), true
	}
	return nil, false
}

// adjoin reports whether one frame is the other's caller, with no gap, fold or signal between them.
func adjoin(callee, caller *unwind.Frame) bool {
	return callee.State != nil && caller.State != nil && !callee.Trampoline && !caller.Trampoline &&
		caller.PC.IsReturn() && !caller.Entry && caller.LostBytes == 0 && callee.State.CFA == caller.SP
}

// realCaller returns the next frame outwards that is on the stack, if it adjoins.
func (r *Reader) realCaller(index int) (int, bool) {
	frames := r.stack.Frames
	callee, caller := index, index+1
	for callee > 0 && frames[callee].FoundBy == unwind.TailCall {
		callee--
	}
	for caller < len(frames) && frames[caller].FoundBy == unwind.TailCall {
		caller++
	}
	return caller, caller < len(frames) && adjoin(&frames[callee], &frames[caller])
}

// realCallee returns the next frame inwards that is on the stack, if it adjoins.
func (r *Reader) realCallee(index int) (int, bool) {
	frames := r.stack.Frames
	callee := index - 1
	for callee >= 0 && frames[callee].FoundBy == unwind.TailCall {
		callee--
	}
	return callee, callee >= 0 && adjoin(&frames[callee], &frames[index])
}
