package value

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

// maxRegisterSearch bounds the frames that are searched for one register's value.
const maxRegisterSearch = 256

// IsGeneral leaves out the flags and the pc where their numbers are other registers' in debug information, such as st0's on x86-64.
func (p *Process) IsGeneral(register cpu.Register) bool {
	names := p.arch.RegisterNames
	return int(register) < len(names) && names[register] != "" && register != p.arch.Flags && register != p.arch.Vectors.First
}

// registerBytes returns a register of either kind, or nil. It may use a buffer.
func (f *Frame) registerBytes(buffer []byte, register cpu.Register) []byte {
	if !f.IsGeneral(register) {
		return f.Vector(register)
	}
	if value, ok := f.Register(register); ok {
		return f.arch.Order.AppendUint(buffer, value, f.arch.PointerSize)
	}
	return nil
}

func (f *Frame) registerWord(register cpu.Register) (uint64, bool) {
	if f.IsGeneral(register) {
		return f.Register(register)
	}
	data := f.Vector(register)
	return f.arch.Order.Uint(data), len(data) > 0
}

func (m machine) WideRegister(register cpu.Register) (uint64, bool) {
	f := m.f
	data := f.registerBytes(nil, register)
	if len(data) == 4 && f.arch.PairsRegisters {
		data = append(data[:4:4], f.registerBytes(nil, register+1)...)
	}
	return f.arch.Order.Uint(data), len(data) >= 8
}

// Register returns a general register's value in the frame.
func (f *Frame) Register(register cpu.Register) (uint64, bool) {
	preserved := f.arch.Preserved.Has(register)
	if f.FoundBy == unwind.TailCall {
		// Before its jump the function gave its caller's registers back.
		if caller, ok := f.RealCaller(f.Index); ok && preserved {
			return f.frames[caller].State.Registers.Get(register)
		}
		return 0, false
	}
	if f.State == nil {
		return 0, false
	}
	if value, ok := f.State.Registers.Get(register); ok {
		return value, true
	}
	if preserved || register == f.arch.SP {
		// A frame that was recovered past damage knows its CFA, and so the register that the CFA counts from.
		found, ok := f.CFARule()
		return f.arch.Wrap(f.State.CFA - uint64(found.Offset)), ok && found.Register == register && f.State.CFA != 0
	}
	if !f.Scope.TracksClobbers || register == f.arch.LR {
		return 0, false
	}
	// gcc keeps values in scratch registers across calls that it knows to leave them alone.
	for i, ok := f.RealCallee(f.Index); ok && f.Index-i < maxRegisterSearch; i, ok = f.RealCallee(i) {
		if value, ok := f.frames[i].State.Registers.Get(register); ok {
			return value, true
		}
	}
	return 0, false
}

// CFARule returns how the frame's CFA follows from one of its registers.
func (f *Frame) CFARule() (rule.CFA, bool) {
	if f.Module == nil {
		return rule.CFA{}, false
	}
	offset := f.Offset()
	if f.Entry {
		offset = f.Scope.Body
	}
	found, ok := f.Module.Image().Rule(offset)
	return found.CFA, ok && found.CFA.Expression == nil
}

// Vector returns a floating-point or vector register's bytes in the frame, or nil.
func (f *Frame) Vector(register cpu.Register) []byte {
	vectors := &f.arch.Vectors
	whole, offset, size := vectors.Part(register)
	preserved := vectors.IsPreserved(whole)
	if f.FoundBy == unwind.TailCall || f.Index > 0 && !preserved && !f.Scope.TracksClobbers {
		return nil
	}
	for i := f.Index; i > 0; {
		callee, ok := f.RealCallee(i)
		if !ok || f.Index-callee > maxRegisterSearch {
			return nil
		}
		if i = callee; preserved {
			start, savedSize := f.arch.SavedPart(whole)
			if data, settled := f.savedVector(&f.frames[i], whole, start+offset, min(size, savedSize)); settled {
				return data
			}
		}
	}
	if half := f.arch.UpperHalf(f.thread.Vector, whole); half != nil {
		return half
	}
	if data := f.thread.Vector[whole]; len(data) >= offset+size {
		return data[offset:][:size]
	}
	return nil
}

// savedVector returns the part of its caller's register that a callee has saved.
// It is not settled if the callee is known to have left the register alone.
func (f *Frame) savedVector(callee *unwind.Frame, whole cpu.Register, offset, size int) (data []byte, settled bool) {
	if callee.Module == nil {
		return nil, true
	}
	found, ok := callee.Module.Image().Rule(callee.Offset())
	if !ok || f.arch.TablesOmitVectors && f.ScopeOf(callee, f.detail) == &noScope {
		return nil, true
	}
	for _, saved := range found.Saved {
		if holder, at, _ := f.arch.Vectors.Part(saved.Register); holder != whole || at != 0 || saved.How == rule.Unchanged {
			continue
		}
		address := f.arch.Wrap(callee.State.CFA + uint64(saved.Offset) + uint64(offset))
		if saved.How != rule.AtOffset || f.Damaged(address, uint64(size)) {
			return nil, true
		}
		return snapshot.Read(f.snap, address, size), true
	}
	return nil, false
}
