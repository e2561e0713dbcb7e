package logs

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
)

// What each kind of evidence is worth. About one address in 32 follows a call.
const (
	callBits = 5
	// proofBits is the least for what chance hardly brings about: a name, a size, a trampoline or bytes that match, or a call to the frame above.
	proofBits = 10
	// strangeNameBits is taken off for a name that the image does not have. It may be some other word.
	strangeNameBits = 6
	// otherStepBits is taken off if return addresses are not as their producer is expected to print them.
	otherStepBits = 2
)

// evidence is what speaks for a placement. Each address counts once.
type evidence struct {
	bits, calls, proofs int
}

func (e *evidence) prove(bits int) { e.bits, e.proofs = e.bits+bits, e.proofs+1 }

// vouches reports whether the evidence outweighs one frame that cannot be tested.
func (e *evidence) vouches() bool { return e.calls >= 2 || e.proofs > 0 }

// misfit is a frame that speaks against a binary. It is worded only if it is shown.
type misfit struct {
	line int
	at   uint64
	how  string
}

func (m misfit) Error() string { return fmt.Sprintf("0x%x, on line %d, %s", m.at, m.line, m.how) }

// weigh tests the placed mentions against the image's code and symbols, and settles whether they were stepped back.
func (t trial) weigh() (evidence, error) {
	placed := make([]*mention, 0, len(t.mentions))
	usual, mayDiffer := false, false
	for _, m := range t.mentions {
		if m.image != nil {
			placed = append(placed, m)
		}
	}
	for _, m := range t.mentions {
		usual, mayDiffer = usual || m.role == stepped, mayDiffer || m.role == stepped || m.role == unsure
	}
	found, err := t.weighAs(placed, usual)
	if mayDiffer && t.image.ShowsCalls() {
		other, otherErr := t.weighAs(placed, !usual)
		if other.bits -= otherStepBits; otherErr == nil && (err != nil || other.bits > found.bits) {
			found, err, usual = other, nil, !usual
		}
	}
	setStepped(placed, usual)
	if id := placed[0].ID; len(id) > 0 && bytes.Equal(id, t.image.ID) && t.named {
		// The build is then known, and the rest can only choose between readings.
		const identityBits = 32
		if err != nil {
			found.bits = -rareCost
		}
		found.prove(identityBits)
		return found, nil
	}
	return found, err
}

func setStepped(mentions []*mention, isStepped bool) {
	for _, m := range mentions {
		m.isStepped = isStepped && m.role != returned
	}
}

// verdict is what the code just before a mention says of it.
type verdict uint8

// The verdicts. All but the first are for a mention that follows no call.
const (
	fits verdict = iota
	// belowTrampoline may be where a signal came.
	belowTrampoline
	// needsExcuse may be genuine all the same, if the rest of the trace is good enough.
	needsExcuse
	refutes
)

// doubt is a mention that does not simply fit.
type doubt struct {
	*mention
	verdict
}

func (t trial) weighAs(placed []*mention, isStepped bool) (evidence, error) {
	const mostUnexplained = 3
	setStepped(placed, isStepped)
	var found evidence
	var doubts []doubt
	var unexplained int
	var firstUnexplained, firstRefuting *mention
	distinct, sized := distinctPlaces(placed), false
	for _, m := range distinct {
		sized = sized || m.Size.Known
		v := weighCall(m, &found)
		if v != fits {
			doubts = append(doubts, doubt{m, v})
		}
		if v >= needsExcuse {
			unexplained, firstUnexplained = unexplained+1, cmp.Or(firstUnexplained, m)
			if unexplained > mostUnexplained && !sized {
				return found, firstUnexplained.misfit()
			}
		}
		if v == refutes {
			firstRefuting = cmp.Or(firstRefuting, m)
		}
	}
	if firstRefuting != nil {
		return found, firstRefuting.misfit()
	}
	// What follows is slow, and cannot make a trace of numbers that have nothing else for them.
	if t.least >= stray.demand() && found.calls < 2 && t.image.ShowsCalls() && !sized {
		return found, errUnproved
	}
	if i := slices.IndexFunc(distinct, isMidInstruction); i >= 0 {
		return found, distinct[i].misfit()
	}
	if err := weighNames(distinct, &found); err != nil {
		return found, err
	}
	for _, m := range distinct {
		if err := weighBytes(m, &found); err != nil {
			return found, err
		}
		weighCallee(m, &found)
	}
	return found, settle(doubts, found, unexplained)
}

// distinctPlaces returns the first mention at each address.
func distinctPlaces(placed []*mention) []*mention {
	seen := make(map[uint64]bool)
	distinct := make([]*mention, 0, len(placed))
	for _, m := range placed {
		if !seen[m.at] {
			seen[m.at], distinct = true, append(distinct, m)
		}
	}
	return distinct
}

// settle decides whether the evidence excuses the frames that follow no call. If some are not, it
// reports the first that nothing explains, or else the first that only an unseen trampoline would.
func settle(doubts []doubt, found evidence, unexplained int) (problem error) {
	for _, d := range doubts {
		switch m := d.mention; {
		case d.verdict == needsExcuse && !isExcused(m, found, unexplained):
			return m.misfit()
		case problem != nil || !needsUnseenTrampoline(m):
		case isRuledOut(m):
			problem = m.misfit()
		case !found.vouches() && !looksLikeTrampoline(m.previous):
			problem = errUnproved
		}
	}
	return problem
}

// needsUnseenTrampoline reports whether a mention fits only if the frame above is a trampoline, in code that we do not have.
func needsUnseenTrampoline(m *mention) bool {
	if m.role == exact || m.role == unchecked || m.Unreliable || !m.image.ShowsCalls() || !followsTrampoline(m) {
		return false
	}
	_, follows := m.returnAddress()
	return !follows && !isTrampoline(m) && !isTrampoline(m.previous) && !repeatsExact(m)
}

// isMidInstruction reports whether a mention that is taken for an exact pc cannot be one.
func isMidInstruction(m *mention) bool {
	if m.role == unchecked || m.Size.Known || !m.image.isCode(m.at) || m.role != exact && !followsTrampoline(m) {
		return false
	}
	_, follows := m.returnAddress()
	return (!follows || m.role == exact) && len(instructionsMeant(m)) == 0 && !isTrampoline(m)
}

func (m *mention) misfit() misfit {
	if m.role == exact && m.image.isCode(m.at) {
		return misfit{m.line, m.at, "is in the middle of an instruction"}
	}
	if !m.image.isCode(m.at) {
		return misfit{m.line, m.at, "is outside its code"}
	}
	return misfit{m.line, m.at, "follows no call"}
}

func weighBytes(m *mention, found *evidence) error {
	code := m.image.Bytes(m.at)
	n := min(len(code), len(m.code))
	if n == 0 {
		return nil
	}
	// Breakpoints and relocations alter the odd byte in memory.
	if !bytes.Equal(code[:min(n, 2)], m.code[:min(n, 2)]) || differences(code[:n], m.code[:n]) > n/4 {
		return misfit{m.line, m.at, "holds other instructions than the log shows"}
	}
	found.prove(proofBits)
	return nil
}

func differences(a, b []byte) (count int) {
	for i := range a {
		if a[i] != b[i] {
			count++
		}
	}
	return count
}

// weighCall says whether a mention is as its role demands.
func weighCall(m *mention, found *evidence) verdict {
	switch {
	case m.role == unchecked || m.Unreliable:
		return fits
	case !m.image.isCode(m.at) && !m.image.isCode(m.at-1):
		return unexplainedVerdict(m)
	case m.role == exact || !m.image.ShowsCalls():
		return fits
	case isTrampoline(m):
		found.prove(proofBits)
		return fits
	}
	switch _, follows := m.returnAddress(); {
	case follows:
		found.calls++
		found.bits += callBits
		return fits
	case followsTrampoline(m):
		return belowTrampoline
	}
	return unexplainedVerdict(m)
}

// weighCallee adds what a mention's call says of the frame above it.
func weighCallee(m *mention, found *evidence) {
	if m.role == exact || m.role == unchecked || m.Unreliable || m.isTop() {
		return
	}
	switch above := m.previous; leadsAbove(m) {
	case surely:
		start, end, _ := m.image.Extent(above.inside())
		found.prove(m.image.rarity(end - start))
	case never:
		if m.Register == cpus.ReturnAddress && inSameFunction(m, above) {
			found.bits += callBits // The register still holds the return address of an earlier call.
		} else if !followsTrampoline(m) {
			found.bits -= callBits
		}
	}
}

// unexplainedVerdict refutes at once a frame that isExcused would never excuse, which spares the slower tests.
func unexplainedVerdict(m *mention) verdict {
	if m.next == nil || m.next.afterGap || m.isTop() || m.previous.isTop() || m.image.Arch == nil || m.Size.Known || m.isFunctionStart() || isRepeated(m) {
		return needsExcuse
	}
	return refutes
}

// isExcused reports whether a frame that follows no call may be genuine all the same.
func isExcused(m *mention, found evidence, unexplained int) bool {
	vouched := found.vouches()
	isLast := m.next == nil && m.previous != nil
	switch {
	case !m.image.isCode(m.at) && m.Register == cpus.ReturnAddress:
		return true // a compiler may keep data there
	case m.isFunctionStart() && (vouched || m.role == unsure || isLast):
		return true // a thread or coroutine that was made to return to a function's start
	case isLast && found.calls >= 3:
		return true // a walk that ran into damage; the frame stays unnamed
	case m.Size.Known && unexplained <= found.calls/2:
		return true // the kernel rewrites some of its calls, and fakes others
	case m.image.Arch == nil && unexplained == 1 && m.role != exact && (found.calls > 0 || m.role == unsure):
		return true // our knowledge of these CPUs' calls is not complete
	case !m.image.isCode(m.at):
		return m.role == exact && (found.calls > 0 || m.mapping != nil) // a jump into data
	}
	return mayBeFault(m) && len(instructionsMeant(m)) > 0 && (vouched || m.role == unsure && m.isTop() || found.calls > 0 && isRepeated(m))
}
