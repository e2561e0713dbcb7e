package logs

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/logs/facts"
)

// maxFunctionSize bounds the code that is decoded to answer one question.
const maxFunctionSize = 1 << 20

// answer is what the code says to a question.
type answer uint8

const (
	perhaps answer = iota
	surely
	never
)

// isUnaligned reports whether an image's instructions may start at any byte.
func (b *binary) isUnaligned() bool { return b.Arch != nil && b.Arch.Set(cpu.Standard).Alignment == 1 }

// stepsBack lists what a producer may have taken from a return address, the likeliest first.
func (b *binary) stepsBack(r role) []uint64 {
	if b.isUnaligned() || r == unsure {
		return []uint64{1}
	}
	return []uint64{4, 2, 1, 3, 8}
}

// callEnding returns the return address that a stepped-back one stands for, if that follows a call.
func (b *binary) callEnding(at uint64, r role) (uint64, bool) {
	for _, step := range b.stepsBack(r) {
		if b.followsCall(at + step) {
			return at + step, true
		}
	}
	return 0, false
}

// returnAddress returns the one that a placed mention stands for, if that follows a call.
func (m *mention) returnAddress() (uint64, bool) {
	if m.isStepped {
		return m.image.callEnding(m.at, m.role)
	}
	return m.at, m.image.followsCall(m.at)
}

// inside returns an address that is in the mention's function, even if its call never returns.
func (m *mention) inside() uint64 {
	if m.role != exact && !m.isStepped && m.image.followsCall(m.at) {
		return m.at - 1
	}
	return m.at
}

func (m *mention) isFunctionStart() bool {
	start, _, known := m.image.Extent(m.at)
	return known && start == m.at
}

func inSameFunction(a, b *mention) bool {
	start, end, ok := a.image.Extent(a.inside())
	return ok && a.image == b.image && b.inside()-start < end-start
}

// instructionsMeant lists the instructions at which a mention may stand if it is no return address.
// Some producers step back even from such a one.
func instructionsMeant(m *mention) []uint64 {
	places := []uint64{m.at}
	if m.isStepped {
		places = append(places, m.at+m.image.stepsBack(m.role)[0])
	}
	return slices.DeleteFunc(places, func(at uint64) bool { return !m.image.startsInstruction(at) })
}

// startsInstruction is false only where an address is shown to be in the middle of one.
func (b *binary) startsInstruction(target uint64) bool {
	if b.Arch == nil || !b.ShowsCalls() {
		return true
	}
	if !b.isUnaligned() {
		return b.Arch.HasModes() || target%b.Arch.Set(cpu.Standard).Alignment == 0
	}
	start, _, ok := b.Extent(target)
	if !ok || target-start > maxFunctionSize {
		return true
	}
	s := b.instructions[start]
	if s == nil {
		s = &sweep{next: start}
		b.instructions[start] = s
	}
	for s.next <= target {
		in, ok := b.Arch.Decode(b.Bytes(s.next), cpu.Place{Address: s.next})
		if !ok {
			return true
		}
		s.starts = append(s.starts, uint32(s.next-start))
		s.next = in.End()
	}
	_, found := slices.BinarySearch(s.starts, uint32(target-start))
	return found
}

// sweep is how far a function has been decoded, with the offset of each instruction.
type sweep struct {
	starts []uint32
	next   uint64
}

// call returns the call that a mention follows, if the CPU is one whose instructions we read.
func (m *mention) call() (cpu.Call, bool) {
	if m.image.Arch == nil {
		return cpu.Call{}, false
	}
	returns, follows := m.returnAddress()
	if calls := m.image.callsBefore(returns); follows && len(calls) > 0 {
		return calls[0], true
	}
	return cpu.Call{}, false
}

// callee is what a function does with control.
type callee struct {
	cpu.Place
	end      uint64
	branches []cpu.Call
}

func (c *callee) jumps() bool { return slices.ContainsFunc(c.branches, isJump) }

func isJump(branch cpu.Call) bool { return branch.Jump }

// callee returns the function of its own image that a mention calls directly, or nil.
func (m *mention) callee() *callee {
	call, ok := m.call()
	if !ok || call.Kind != cpu.Direct || m.image.InPLT(call.Target.Address) {
		return nil
	}
	found, seen := m.image.callees[call.Target]
	if start, end, ok := m.image.Extent(call.Target.Address); !seen && ok && start == call.Target.Address && end-start <= maxFunctionSize {
		found = &callee{call.Target, end, m.image.Code().Branches(call.Target, end)}
		m.image.callees[call.Target] = found
	}
	return found
}

// leadsAbove says whether a mention's call goes to the function of the frame above it.
func leadsAbove(m *mention) answer {
	c, above := m.callee(), m.previous
	switch {
	case c == nil || above == nil || above.Unreliable || m.Number != facts.Unnumbered && above.Number != facts.Unnumbered && m.Number > above.Number+1:
		return perhaps
	case above.image == m.image && above.inside()-c.Address < c.end-c.Address:
		return surely
	case c.jumps() || above.image == nil && above.Module == "":
		return perhaps
	}
	return never
}

// cannotBeCalledBy reports whether the caller below an exact frame rules it out. A walk by frame pointers
// misses the innermost function's caller, so one function may lie between the two.
func cannotBeCalledBy(m, caller *mention) bool {
	if caller == nil || caller.image != m.image || caller.afterGap || caller.Register != cpus.NoRegister || caller.at == m.at || caller.role == exact || caller.Unreliable ||
		leadsAbove(caller) != never || takesTrace(caller) {
		return false
	}
	start, end, ok := m.image.Extent(m.at)
	return ok && !slices.ContainsFunc(caller.callee().branches, func(branch cpu.Call) bool {
		if branch.Kind != cpu.Direct || branch.Target.Address-start < end-start || m.image.InPLT(branch.Target.Address) && m.image.isExported(start) {
			return true
		}
		_, to, ok := m.image.Extent(branch.Target.Address)
		return !m.image.InPLT(branch.Target.Address) && (!ok || slices.ContainsFunc(m.image.Code().Branches(branch.Target, to), isJump))
	})
}

// takesTrace reports whether a mention calls the likes of backtrace or _Unwind_Backtrace.
func takesTrace(m *mention) bool {
	call, ok := m.call()
	if !ok || call.Kind == cpu.Indirect {
		return false
	}
	name, imported := m.image.Import(call.Target.Address)
	if function, ok := m.image.Symbols().At(call.Target.Address); ok && !imported {
		name = function.Name
	}
	return facts.ContainsAny(strings.ToLower(strings.ReplaceAll(name, "_", "")), "backtrace", "stacktrace", "callstack", "dumpstack", "unwind")
}
