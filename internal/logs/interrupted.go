package logs

import (
	"cmp"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/module"
)

// This file tells the exact pc at which a signal came from a return address. Few producers mark it.

// maxHandlerDepth is how many frames a signal handler may plausibly put above its trampoline.
const maxHandlerDepth = 8

// wasInterrupted says whether a mention that follows a call is, all the same, the exact pc at which a signal came.
func wasInterrupted(m *mention) answer {
	above := m.previous
	switch {
	case m.Register == cpus.ReturnAddress:
		return never
	case above != nil && isTrampoline(above), repeatsExact(m), isWrittenTwice(m):
		return surely
	case leadsAbove(m) == surely:
		return never
	case above != nil && callsHarmless(m) && m.canFault():
		return surely
	case m.certain:
		return never
	case m.isTop():
		return wasFirstInterrupted(m)
	case !isUnseenSystemCode(above):
		return never
	}
	callee, canFault := m.callee(), m.canFault()
	if looksLikeTrampoline(above) {
		isCrash := above.Module != "" || m.trace.isOfFault()
		switch {
		// A function that stays in the image cannot be the one that the frame above is in.
		case callee != nil && !callee.jumps(), isCrash && canFault:
			return surely
		case isCrash || canFault:
			return perhaps
		}
	} else if callee != nil && len(callee.branches) == 0 && canFault {
		return surely
	}
	return never
}

// wasFirstInterrupted is wasInterrupted for a trace's first frame. Handlers may start at the fault, or at their own call.
func wasFirstInterrupted(m *mention) answer {
	switch canFault := m.canFault(); {
	case takesTrace(m):
		return never
	case callsHarmless(m) && (canFault || m.role == unsure):
		return surely
	case !canFault || handlerBelow(m) == surely:
		return never
	case m.trace.isOfFault() && m.previous == nil && m.image.Arch != nil && handlerBelow(m) == never:
		return surely
	case m.role == returned && !m.trace.isOfFault():
		return never
	}
	return perhaps
}

// isTrampoline reports whether a mention is where a signal handler returns to.
func isTrampoline(m *mention) bool {
	if m.image == nil || !m.image.ShowsCalls() {
		return namesTrampoline(m.Name)
	}
	if m.image.Arch == nil {
		return false
	}
	at := m.at
	if m.isStepped {
		at += m.image.stepsBack(m.role)[0]
	}
	startsOne := func(at uint64) bool {
		_, ok := m.image.Arch.Linux.SignalReturn(m.image.Bytes(m.image.Arch.PlaceOf(at).Address), 0)
		return ok
	}
	return startsOne(at) || m.isStepped && startsOne(m.at)
}

func namesTrampoline(name string) bool {
	return strings.HasSuffix(name, "sigreturn") || strings.HasSuffix(name, "sa_restorer") || name == "__restore_rt" || name == "__restore"
}

// followsTrampoline reports whether the frame above is a trampoline, or could be one in code that we do not have.
func followsTrampoline(m *mention) bool {
	above := m.previous
	return above != nil && !m.certain && m.Register == cpus.NoRegister && (isTrampoline(above) || repeatsExact(m) || isUnseenSystemCode(above))
}

func repeatsExact(m *mention) bool {
	above := m.previous
	return above != nil && above.Address.Known && above.Address == m.Address && above.role == exact
}

func isUnseenSystemCode(m *mention) bool {
	if m.image != nil && m.image.ShowsCalls() {
		return false
	}
	return m.Module == "" && m.image == nil || mayHoldTrampoline(m.Module)
}

// looksLikeTrampoline guesses from the log alone. A trampoline is aligned, as a
// return address seldom is, and is the first such frame below a few of the handler's.
func looksLikeTrampoline(m *mention) bool {
	isAligned := func(m *mention) bool {
		const alignment = 16
		place := cmp.Or(m.Address, m.Offset)
		if below := m.next; below != nil && below.image != nil && below.isStepped && place.Value%2 != 0 {
			place.Value++
		}
		return place.Known && place.Value%alignment == 0
	}
	// The exports nearest to glibc's trampoline stand in for its name.
	isNear := strings.HasPrefix(m.Name, "killpg") || strings.Contains(m.Name, "sigaction") || strings.HasPrefix(m.Name, "funlockfile")
	if m.Name != "" && !isNear || !isAligned(m) && !module.IsVDSO(m.Module) && !isNear {
		return false
	}
	depth := 0
	for above := m.previous; above != nil; above = above.previous {
		if depth++; depth > maxHandlerDepth || isTrampoline(above) || isUnseenSystemCode(above) && (isAligned(above) || above.Module != "") {
			return false
		}
	}
	return true
}

// handlerBelow says whether a trampoline a little further down makes a mention a handler's frame, or a pc that is given ahead of those.
func handlerBelow(m *mention) answer {
	found := never
	for below, depth := m.next, 0; below != nil && !below.afterGap && depth < maxHandlerDepth; below, depth = below.next, depth+1 {
		if isTrampoline(below) {
			return surely
		}
		if isUnseenSystemCode(below) && below.next != nil && looksLikeTrampoline(below) {
			found = perhaps
		}
	}
	return found
}

// isRuledOut reports whether a mention cannot be an exact pc, since the frame below is its caller's, and that calls something else.
func isRuledOut(m *mention) bool { return handlerBelow(m) == never && cannotBeCalledBy(m, m.next) }

// mayBeFault reports whether a mention stands where handlers put the faulting pc:
// first, having left out their own frames, or second, in place of the trampoline.
func mayBeFault(m *mention) bool {
	// A walk by frame pointers, as on old 32-bit systems, skips the faulting function, so its pc appears only once.
	isSecond := !m.isTop() && m.previous.isTop() && (isRepeated(m) || m.role == returned && m.image.PointerSize == 4)
	if m.certain || m.Register != cpus.NoRegister && m.role == returned || !m.isTop() && !isSecond {
		return false
	}
	for below, depth := m.next, 0; below != nil && !below.afterGap && depth < maxHandlerDepth; below, depth = below.next, depth+1 {
		if isTrampoline(below) && (below.next == nil || below.next.Address != m.Address) {
			return false
		}
	}
	return true
}

// isRepeated reports whether a neighbour has the same address, as when a handler writes the faulting pc over the trampoline.
func isRepeated(m *mention) bool {
	same := func(other *mention) bool { return other != nil && m.Address.Known && other.Address == m.Address }
	return same(m.previous) || same(m.next)
}

// isWrittenTwice reports whether a mention is one of such a pair although it follows
// a call. Were it a return address, that call would have to be to its own function.
func isWrittenTwice(m *mention) bool {
	if m.previous != nil && m.previous.image == m.image && m.previous.Address == m.Address {
		m = m.previous
	}
	second := m.next
	if !isRepeated(m) || !mayBeFault(m) || second == nil || second.Address != m.Address || second.image == nil || second.next != nil && second.next.Address == m.Address {
		return false
	}
	call, ok := m.call()
	return ok && call.Kind == cpu.Direct && leadsAbove(second) != surely
}
