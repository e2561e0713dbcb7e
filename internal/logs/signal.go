package logs

import (
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
)

// maxHandlerDepth is how many frames a signal handler may plausibly put above its trampoline.
const maxHandlerDepth = 8

// isTrampoline reports whether a site is where a signal handler returns to.
func isTrampoline(s *site) bool {
	if s.image == nil || !s.image.ShowsCalls() {
		return namesTrampoline(s.name)
	}
	at := s.at
	if s.role == stepped {
		at += stepsBack(s)[0]
	}
	if s.image.Arch == nil {
		return false
	}
	_, ok := s.image.Arch.Linux.SignalReturn(s.image.Bytes(s.image.Arch.PlaceOf(at).Address), 0)
	return ok
}

func namesTrampoline(name string) bool {
	return strings.HasSuffix(name, "sigreturn") || strings.HasSuffix(name, "sa_restorer") || name == "__restore_rt" || name == "__restore"
}

// isInterrupted reports whether a site is the exact pc at which a signal came.
// callless says that it follows no call, which leaves less room for doubt.
func isInterrupted(s *site, callless bool) bool {
	above := s.previous
	switch {
	case above == nil || s.certain:
		return false
	case isTrampoline(above):
		return true
	case above.address.known && above.address == s.address && above.role == exact:
		return true
	}
	return isUnseenSystemCode(above) && (callless || looksLikeTrampoline(above))
}

// isUnseenSystemCode reports whether a site could be a trampoline in code that we do not have.
func isUnseenSystemCode(s *site) bool {
	if s.image != nil && s.image.ShowsCalls() {
		return false
	}
	return s.module == "" && s.image == nil || mayHoldTrampoline(s.module)
}

// looksLikeTrampoline guesses from the log alone. A trampoline is aligned, as a
// return address seldom is, and is the first such frame below a few of the handler's.
func looksLikeTrampoline(s *site) bool {
	address := s.address.value
	if !s.address.known {
		address = s.offset.value
	}
	if s.name != "" && !strings.HasPrefix(s.name, "killpg") && !strings.Contains(s.name, "sigaction") {
		return false
	}
	if address%16 != 0 && !module.IsVDSO(s.module) {
		return false
	}
	depth := 0
	for above := s.previous; above != nil; above = above.previous {
		aligned := above.address.value%16 == 0
		if depth++; depth > maxHandlerDepth || isTrampoline(above) || isUnseenSystemCode(above) && (aligned || above.module != "") {
			return false
		}
	}
	return true
}

// mayBeFault reports whether a site stands where handlers put the faulting pc:
// first, having left out their own frames, or second, in place of the trampoline.
func mayBeFault(s *site) bool {
	isFirst := func(s *site) bool { return s.previous == nil || s.afterGap }
	// A walk by frame pointers, as on old 32-bit systems, skips the faulting function, so its pc appears only once.
	isSecond := !isFirst(s) && isFirst(s.previous) && (isRepeated(s) || s.role == raw && s.image.PointerSize == 4)
	if s.certain || !isFirst(s) && !isSecond {
		return false
	}
	for below, depth := s.next, 0; below != nil && !below.afterGap && depth < maxHandlerDepth; below, depth = below.next, depth+1 {
		if isTrampoline(below) && (below.next == nil || below.next.address != s.address) {
			return false
		}
	}
	return true
}

// isRepeated reports whether a neighbour has the same address, as when a handler writes the faulting pc over the trampoline.
func isRepeated(s *site) bool {
	same := func(other *site) bool { return other != nil && s.address.known && other.address == s.address }
	return same(s.previous) || same(s.next)
}

// isWrittenTwice reports whether a site is one of such a pair although it follows
// a call. Were it a return address, that call would have to be to its own function.
func isWrittenTwice(s *site) bool {
	if s.previous != nil && s.previous.image == s.image && s.previous.address == s.address {
		s = s.previous
	}
	if !isRepeated(s) || !mayBeFault(s) || s.next == nil || s.next.address != s.address || s.next.next != nil && s.next.next.address == s.address {
		return false
	}
	calls := s.image.Code().CallsBefore(cpu.Place{Address: s.at})
	return len(calls) > 0 && calls[0].Kind == cpu.Direct && !callsFrameAbove(s.next, s.at)
}

// lookupAddress returns the address whose line is a placed site's, or false if it is no frame.
func lookupAddress(s *site) (uint64, bool) {
	if s.role == exact || s.role == stepped && !s.image.ShowsCalls() || isTrampoline(s) {
		return s.at, true
	}
	inCall, follows := s.image.CallSite(s.at)
	if s.role == stepped {
		_, follows = returnAddressOf(s)
		if !follows && isInterrupted(s, true) {
			return s.at + stepsBack(s)[0], true
		}
		return s.at, true
	}
	switch shown := s.image.ShowsCalls(); {
	case isInterrupted(s, shown && !follows), follows && isWrittenTwice(s):
		return s.at, true
	case follows:
		return inCall, true
	case !shown && s.role == unsure && s.previous == nil:
		return s.at, true
	case !shown || s.image.Arch == nil || s.certain && isCode(s.image, inCall):
		return inCall, true
	}
	start, _, known := s.image.Extent(s.at)
	return s.at, mayBeFault(s) || isRepeated(s) || known && start == s.at
}
