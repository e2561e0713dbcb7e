package logs

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/symbol"
)

// lookUp returns the chain of calls at a placed mention. Where it may stand at either of two addresses, that is what they share.
func lookUp(m *mention) []symbol.Frame {
	var chain []symbol.Frame
	addresses := addressesMeant(m)
	for i, at := range addresses {
		if other := m.image.chainAt(at); i == 0 {
			chain = other
		} else {
			chain = shared(chain, other)
		}
	}
	if last := len(chain) - 1; last >= 0 && chain[last].Caveat != nil {
		return append(slices.Clone(chain[:last]), weighCaveat(m, addresses[0], chain[last]))
	}
	return chain
}

// weighCaveat lifts the caveat from a mention's function, or the name with it, where the log has the evidence.
func weighCaveat(m *mention, at uint64, function symbol.Frame) symbol.Frame {
	past := function.Caveat.PastSymbol
	if past == 0 {
		function.Caveat = nil
		return m.image.Symbols().Unfold(at, function, callerOf(m))
	}
	switch start, known := loggedStart(m, at-past, at); {
	case known && start == at-past:
		function.Caveat = nil
	case known && start > at-past:
		return symbol.Frame{Object: function.Object}
	default:
		// The distance is that of the address as the log has it, which may be the end of a call.
		function.Caveat = &names.Caveat{PastSymbol: past + m.at - at}
	}
	return function
}

// loggedStart returns where the log says that the function around a mention's address starts, given the nearest symbol.
func loggedStart(m *mention, nearest, at uint64) (uint64, bool) {
	if m.layout != nil {
		for _, bounds := range m.layout.Functions {
			if bounds[0] <= at && at < bounds[1] {
				return bounds[0], true
			}
		}
		for _, callee := range m.layout.Callees {
			if nearest < callee && callee <= at {
				return callee, true
			}
		}
	}
	// An offset with no size may count from the nearest export, so it can only show that a later function has begun.
	start := m.at - m.FromName.Value
	return start, m.FromName.Known && (m.Size.Known || start > nearest+1)
}

// callerOf returns the call that the frame below a mention is in.
func callerOf(m *mention) symbol.Caller {
	// A link register may be left from an earlier call.
	if next := m.next; next != nil && next.image != nil && next.role != exact && next.Register == cpus.NoRegister && !next.afterGap && !next.Unreliable {
		if returns, follows := next.returnAddress(); follows {
			return symbol.Caller{Table: next.image.Symbols(), Return: returns}
		}
	}
	return symbol.Caller{}
}

// shared returns the outer calls that two chains have in common, down to a function in which their lines differ.
func shared(a, b []symbol.Frame) []symbol.Frame {
	var chain []symbol.Frame
	for i, j := len(a)-1, len(b)-1; i >= 0 && j >= 0 && a[i].Function == b[j].Function; i, j = i-1, j-1 {
		call := a[i]
		if call.Column != b[j].Column {
			call.Column = 0
		}
		differs := call.File != b[j].File || call.Line != b[j].Line
		if differs {
			call.Line, call.Column = 0, 0
		}
		if call.File != b[j].File {
			call.File = ""
		}
		if chain = append(chain, call); differs {
			break
		}
	}
	slices.Reverse(chain)
	return chain
}

// addressesMeant returns the address whose line is a placed mention's: two if nothing decides, and none if it is no frame.
func addressesMeant(m *mention) []uint64 {
	asItIs := []uint64{m.at}
	if m.role == unchecked || isTrampoline(m) || m.FromName.Known && m.FromName.Value == 0 {
		return asItIs
	}
	if !m.image.ShowsCalls() {
		return addressesWithoutCode(m)
	}
	returns, follows := m.returnAddress()
	inCall, _ := m.image.CallSite(returns)
	switch {
	case m.role == exact && follows && m.isStepped && !m.image.startsInstruction(m.at):
		return asItIs
	case m.role == exact && follows && m.Number == 0 && takesTrace(m):
		return []uint64{inCall} // A handler has copied a debugger's layout.
	case m.role == exact, !follows && (followsTrampoline(m) || mayBeFault(m) || isRepeated(m)):
		if !m.certain && m.ID == nil && isRuledOut(m) {
			return nil
		}
		if places := instructionsMeant(m); len(places) > 0 && (m.role != exact || places[0] != m.at) {
			return places
		}
		return asItIs
	case follows:
		return [...][]uint64{surely: {returns}, never: {inCall}, perhaps: {returns, inCall}}[wasInterrupted(m)]
	case m.isFunctionStart():
		return asItIs
	case m.image.Arch == nil || m.certain && m.image.isCode(m.at-1):
		return []uint64{m.at - 1}
	}
	return nil
}

// addressesWithoutCode goes by the log alone.
func addressesWithoutCode(m *mention) []uint64 {
	above := m.previous
	switch {
	case m.role == exact, m.isStepped, m.role == unsure && above == nil && handlerBelow(m) != surely,
		!m.certain && above != nil && (isTrampoline(above) || isUnseenSystemCode(above) && looksLikeTrampoline(above) || repeatsExact(m)):
		return []uint64{m.at}
	}
	inCall, _ := m.image.CallSite(m.at)
	return []uint64{inCall}
}
